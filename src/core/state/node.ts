import type { NodeFaults, NodeRegistration } from '../../protocol/nodes.ts'
import type { NodeState } from '../../protocol/views.ts'
import type { Room } from '../placement/room.ts'
import type { Shape } from '../placement/shapes.ts'
import type { Forecast } from '../reservations/forecast.ts'
import { Point } from '../structures/fit-tree.ts'
import { Outbox } from '../structures/outbox.ts'
import type { Ask, Container } from './app.ts'
import type { HoldKind, NodeOrder, NodeRecord } from './facts.ts'
import type { Pool } from './pool.ts'
import type { Size } from './sizes.ts'
import type { Timer } from './timers.ts'
import { NOTHING, type Vector, zeros } from './vector.ts'

/**
 * Room on one node kept for `count` containers of one ask. A reservation waits for room to come
 * free by itself; a claim waits for the victims of a preemption.
 */
export interface Hold {
  readonly kind: HoldKind
  readonly ask: Ask
  readonly node: Node
  count: number
}

export const NO_LABELS: ReadonlyMap<string, string> = new Map()

export class Node implements NodeRecord, Room {
  number = 0
  id = ''
  epoch = 0
  registration: NodeRegistration = { resources: {} }
  seenAtMs = 0
  lostAtMs: number | null = null
  drain: NodeRecord['drain'] = null
  faults: NodeFaults | null = null
  isConnected = true
  owesFullReport = false
  strays: string[] = []
  isOverfull = false
  idleSinceMs = 0
  readonly outbox = new Outbox<NodeOrder>()

  // The rest is derived.
  pool: Pool
  capacity: Size
  labels = NO_LABELS
  rack = ''
  deviceIds: readonly string[] = []
  /** Capacity less use; below zero if the node is overfull. */
  free: Vector = zeros()
  gpus: number[] = []
  /** The largest container that an ask with no hold here could have. */
  offer: Vector = zeros()
  isAvailable = false
  isStrained = false
  /** The state under which it is counted; undefined while it is in no pool. */
  countedAs: NodeState | undefined = undefined
  readonly containers: Container[] = []
  reservation: Hold | undefined = undefined
  claims: readonly Hold[] = []
  /** Containers here with a warning. */
  warnedCount = 0
  /** When its reservation can be met; NaN until asked for. */
  reservationMetAtMs = Number.NaN
  forecast: Forecast | undefined = undefined
  /** Increases that wait for room here. */
  pinnedShapes: Set<Shape> | undefined = undefined
  readonly point: Point<Node>
  isHot = false
  /** Why the next pass must look at it. */
  news: 'none' | 'room' | 'release' | 'changed' = 'none'
  /** What has been refunded here, while it was reserved, since the last pass. */
  justFreed = NOTHING
  /** Exact, but kept only in memory; undefined until it calls after a recovery. */
  heardAtMs: number | undefined = undefined
  isChanged = false
  timer: Timer | undefined = undefined

  constructor(record: NodeRecord, pool: Pool, capacity: Size) {
    Object.assign(this, record)
    this.pool = pool
    this.capacity = capacity
    this.point = new Point(this, record.number)
  }
}

export function stateOf(node: Node): NodeState {
  if (node.lostAtMs !== null) return 'lost'
  if (node.drain === null) return 'running'
  return node.containers.length > 0 ? 'draining' : 'drained'
}

/** Why a running node gets no new work. */
export function whyUnavailable(node: Node): string | undefined {
  if (node.faults?.node !== undefined) return node.faults.node
  if (!node.isConnected) return 'its connection has closed'
  if (node.owesFullReport) return 'it was lost, and has not yet reported what it runs'
  if (node.strays.length > 0) return 'it is stopping containers that the cluster does not hold'
  return undefined
}

export function holdsOn(node: Node): readonly Hold[] {
  return node.reservation === undefined ? node.claims : [node.reservation, ...node.claims]
}
