import { NodeIndex } from '../placement/node-index.ts'
import type { Shape } from '../placement/shapes.ts'
import type { PastUse } from '../queues/past-use.ts'
import type { Queue } from '../queues/queue.ts'
import { FitTree } from '../structures/fit-tree.ts'
import { Rota } from '../structures/rota.ts'
import { Account } from './account.ts'
import type { Ask, Container } from './app.ts'
import type { Hold, Node } from './node.ts'
import type { ResourceTable, Size } from './sizes.ts'
import type { Timer } from './timers.ts'
import { type Vector, zeros } from './vector.ts'

/** A leaf whose user limits follow its fair share, and the users that those limits hold. */
export interface ElasticLeaf {
  users: Set<Account>
  /** What the limits were made from when they were last looked at. */
  basis: string
  /** While these two stand, so does the basis. */
  demandVersion: number
  waitingUsers: number
}

/** A set of nodes that the queue tree shares out on its own. Most clusters have just one. */
export class Pool {
  readonly name: string
  readonly resources: ResourceTable
  readonly root: Account
  isShared = false

  // Its machines.
  readonly capacity: Vector = zeros()
  readonly nodes = new Rota<Node>()
  readonly index: NodeIndex
  readonly racks = new Map<string, Set<Node>>()
  readonly capacities = new Map<string, { size: Size; count: number }>()
  /** Rises whenever a node joins, leaves or changes. */
  nodesVersion = 0
  /** Nodes whose use may pass the capacity that they add: overfull or lost. */
  strainedNodes = 0
  /** Containers with a `maxRuntime`; with none, nothing can be backfilled. */
  timedCount = 0
  /** All that is held by containers with GPUs. */
  readonly gpuWork: Vector = zeros()

  // What waits.
  readonly shapes = new Map<string, Shape>()
  /** Shapes with asks in line, not known to be full. */
  openShapes: Shape[] = []
  /** Shapes that have been full, by negated size: a search finds those that fit a node. */
  readonly shapeTree = new FitTree<Shape>()
  shapesMade = 0
  /** Accounts that are shut or have parked entries. */
  readonly blocked = new Set<Account>()
  /** Asks that smaller ones have been passing at a limit. */
  readonly passedAsks = new Set<Ask>()
  /** Accounts that may be keeping asks back for a larger one. */
  readonly holdingBack = new Set<Account>()
  readonly elastic = new Map<Account, ElasticLeaf>()
  readonly reservations = new Rota<Hold>()
  readonly claims = new Set<Hold>()
  /** Claims that have their room, and wait for a victim elsewhere to free a limit. */
  readonly claimsAwaitingHeadroom = new Set<Hold>()
  /** Asks that would have reserved a node if they could. */
  readonly awaitingReservation = new Rota<Ask>()
  /** Rises whenever some node may have become free to reserve. */
  reservableVersion = 0
  /** Gangs with holds of either kind: room freed anywhere may make one whole. */
  readonly holdingGangs = new Set<Ask>()
  reservingGang: Ask | undefined = undefined
  /** When that gang can start, and the `demandVersion` for which that was worked out. */
  gangMetAtMs = 0
  gangMetCheckedAt = -1
  /** Its start as it was when the asks that could backfill were last woken. */
  gangWokenForMs = Infinity

  // What moved since the last pass.
  needsPass = false
  nodesWithNews: Node[] = []
  /** Nodes on which a container has ended: a reservation may move to one. */
  readonly released = new Set<Node>()
  readonly refunded = new Set<Account>()
  /** Bounds and ranks must be worked out again. */
  isStale = true
  haveLimitsMoved = false
  demandVersion = 0

  // Fairness with memory.
  halfLifeMs = 0
  readonly pastUse = new Map<string, PastUse>()
  rankedAtMs = 0

  // Preemption.
  mayPreempt = false
  needsReview = false
  reviewNotBeforeMs = 0
  reviewRound = 0
  readonly reprieved = new WeakSet<Container>()
  timer: Timer | undefined = undefined

  constructor(name: string, rootQueue: Queue, resources: ResourceTable) {
    this.name = name
    this.resources = resources
    this.root = new Account('queue', 'root', this, rootQueue)
    this.index = new NodeIndex(this.nodes)
  }
}

export function markStale(pool: Pool): void {
  pool.isStale = pool.needsPass = pool.needsReview = pool.haveLimitsMoved = true
  pool.demandVersion++
}

const NEWS_RANK = { none: 0, room: 1, release: 2, changed: 3 }

/** Has the next pass look at the node. */
export function noteNews(node: Node, news: Exclude<Node['news'], 'none'>): void {
  const { pool } = node
  if (node.news === 'none') pool.nodesWithNews.push(node)
  if (node.news !== news && NEWS_RANK[news] > NEWS_RANK[node.news]) node.news = news
  pool.needsPass = pool.needsReview = true
}
