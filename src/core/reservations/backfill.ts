import { mayHost } from '../placement/constraints.ts'
import { type Room, timesFitIn, withhold } from '../placement/room.ts'
import type { Shape } from '../placement/shapes.ts'
import type { Hold, Node } from '../state/node.ts'
import { type Amounts, at, GPU, WHOLE_GPU } from '../state/vector.ts'
import { forecastOf } from './forecast.ts'

/** When time limits will have made room on the node for `count` of a size; Infinity if never. */
export function roomByMs(node: Node, size: Amounts, count: number): number {
  if (timesFitIn(node, size) >= count) return 0
  if (node.pool.timedCount === 0) return Infinity
  return forecastOf(node).roomByMs(size, count)
}

function nodeMetByMs({ node, ask, count }: Hold): number {
  if (Number.isNaN(node.reservationMetAtMs)) {
    node.reservationMetAtMs = roomByMs(node, ask.size.amounts, count)
  }
  return node.reservationMetAtMs
}

/** When the reservation is sure to be met. A gang's is met when all its nodes are ready. */
export function metByMs(reservation: Hold): number {
  if (!reservation.ask.terms.gang) return nodeMetByMs(reservation)
  const { pool } = reservation.node
  if (pool.gangMetCheckedAt !== pool.demandVersion) {
    pool.gangMetCheckedAt = pool.demandVersion
    pool.gangMetAtMs = [...(reservation.ask.holds ?? [])].reduce(
      (latestMs, hold) => Math.max(latestMs, nodeMetByMs(hold)),
      0,
    )
  }
  return pool.gangMetAtMs
}

/** What will be left over on the node when its reservation is met. */
function spareRoom({ node, ask, count }: Hold, atMs: number): Room {
  const room = forecastOf(node).roomAt(atMs)
  withhold(room, ask.size.amounts, count)
  return room
}

const NO_NODES: Node[] = []

/** The reserved nodes that might be backfilled. */
export function backfillNodes({ pool, pinned }: Shape): Node[] {
  if (pool.timedCount === 0 || pool.reservations.size === 0 || pinned !== undefined) return NO_NODES
  // Array.from takes a slow path for a subclass of Set.
  const nodes: Node[] = []
  for (const { node } of pool.reservations) nodes.push(node)
  return nodes
}

/** How many containers of the shape can use a reserved node without delaying its reservation. */
export function backfillCount(shape: Shape, node: Node): number {
  const { reservation } = node
  const times = timesFitIn(node, shape.size.amounts)
  if (times === 0 || !reservation || node.claims.length > 0 || !mayHost(shape, node)) return 0
  const metAtMs = metByMs(reservation)
  if (metAtMs === Infinity) return 0
  if (shape.cluster.nowMs + shape.maxRuntimeMs <= metAtMs) return times
  // A part goes to the fullest GPU, which may be the very one that the reservation waits for.
  if (shape.need.gpu % WHOLE_GPU > 0 && at(reservation.ask.size.amounts, GPU) > 0) return 0
  return Math.min(times, timesFitIn(spareRoom(reservation, metAtMs), shape.size.amounts))
}
