import { allowanceOf } from '../placement/headroom.ts'
import { compareEntries, type Entry } from '../placement/line.ts'
import { ANY_UNHELD_NODE } from '../placement/node-index.ts'
import { timesFitIn } from '../placement/room.ts'
import { couldHave, Gathering, type Layout, timesHeld } from '../placement/search.ts'
import type { Shape } from '../placement/shapes.ts'
import { noteTaking, watchUserLimit } from '../placement/wake.ts'
import { isMoreUrgent } from '../queues/order.ts'
import type { Account } from '../state/account.ts'
import type { Ask } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Node } from '../state/node.ts'
import type { Pool } from '../state/pool.ts'
import { type Amounts, at } from '../state/vector.ts'
import { roomByMs } from './backfill.ts'
import { dropHolds } from './holds.ts'

/** Of the emptiest nodes, this many are weighed for a reservation; more if run times are known. */
const CANDIDATES = 64
const TIMED_CANDIDATES = 1024
/** All apps together leave this much of a pool unreserved, unless one app alone may take more. */
const POOL_RESERVED_PERCENT = 50

/** An ask may reserve once it has gone this long without a grant. */
export function mayReserveAtMs(cluster: Cluster, ask: Ask): number {
  return ask.progressAtMs + cluster.settings.reserveAfterMs
}

export function isWithinBounds(cluster: Cluster, pool: Pool, ask: Ask): boolean {
  const percent = cluster.settings.reserveNodesPercent
  const nodesAt = (share: number): number => Math.floor((pool.nodes.size * share) / 100)
  const mostInPool = Math.max(2, nodesAt(Math.max(percent, POOL_RESERVED_PERCENT)))
  const inPool = pool.reservations.size - (pool.reservingGang?.holds?.size ?? 0)
  return ask.app.reservedNodes < Math.max(1, nodesAt(percent)) && inPool < mostInPool
}

/** How far the node is from fitting a size: 0 if it fits, and up to 1 for each resource lacked. */
export function shortfall(node: Node, size: Amounts): number {
  let sum = 0
  for (let i = 0; i < size.length; i++) {
    if (at(size, i) > 0) sum += Math.max(0, 1 - at(node.free, i) / at(size, i))
  }
  return sum
}

export function isReservable(shape: Shape, node: Node): boolean {
  return node.reservation === undefined && node.claims.length === 0 && couldHave(shape, node)
}

/** Reserves a node for an ask that is next in line and fits nowhere, if it may. */
export function reserve(cluster: Cluster, entry: Entry): boolean {
  const { ask, shape } = entry
  const { pool } = shape
  if (entry.isLoan || ask.reservedCount + ask.claimedCount >= ask.pending) return false
  const ripeAtMs = mayReserveAtMs(cluster, ask)
  if (cluster.nowMs < ripeAtMs) {
    cluster.timers.ringBy(ask, ripeAtMs)
    return false
  }
  if (allowanceOf(cluster, entry) < ask.members) return false
  const layout = shape.terms.gang ? planGang(cluster, entry) : planOne(cluster, entry)
  if (layout === undefined) {
    pool.awaitingReservation.add(ask)
    return false
  }
  pool.awaitingReservation.delete(ask)
  noteTaking(entry)
  for (const [node, count] of layout) {
    record(cluster, ['held', ask.number, node.number, 'reservation', count])
  }
  watchUserLimit(entry.account.parent as Account)
  return true
}

/** The node that will have room soonest or, where that is not known, is nearest to it. */
function planOne(cluster: Cluster, { ask, shape }: Entry): Layout | undefined {
  const { pool } = shape
  const { amounts } = shape.size
  if (shape.unreservableAt === pool.reservableVersion) return undefined
  if (!isWithinBounds(cluster, pool, ask)) return undefined
  const most = pool.timedCount > 0 ? TIMED_CANDIDATES : CANDIDATES
  const candidates: { node: Node; byMs: number; lack: number }[] = []
  const consider = (node: Node): boolean => {
    if (!isReservable(shape, node)) return false
    const byMs = roomByMs(node, amounts, 1)
    return candidates.push({ node, byMs, lack: shortfall(node, amounts) }) === most
  }
  if (shape.pinned !== undefined) consider(shape.pinned)
  else pool.index.scan(ANY_UNHELD_NODE, 'emptiest', consider)
  cluster.stepsLeft -= candidates.length / 4
  const [best] = candidates.sort(
    (a, b) => a.byMs - b.byMs || a.lack - b.lack || a.node.number - b.node.number,
  )
  if (best === undefined) shape.unreservableAt = pool.reservableVersion
  return best && new Map([[best.node, 1]])
}

/** Only one gang reserves, so two can never each hold a part of what both need. */
function planGang(cluster: Cluster, entry: Entry): Layout | undefined {
  const { shape, ask } = entry
  const { pool } = shape
  const rival = pool.reservingGang
  if (rival !== undefined && !isMoreUrgent(ask, rival)) return undefined
  if (ask.claimedCount > 0) return undefined
  // A gang needs all its nodes at once, so it takes those reserved by asks that come after it.
  const mayTake = ({ reservation, claims }: Node): boolean => {
    if (claims.length > 0 || reservation === undefined) return claims.length === 0
    const holder = reservation.ask
    return holder === rival || compareEntries(entry, holder.entries[0] as Entry) < 0
  }
  const layout = soonestLayout(shape, [...pool.nodes].filter(mayTake))
  if (layout === undefined) return undefined
  dropHolds(cluster, rival?.holds)
  dropHolds(
    cluster,
    [...layout.keys()].flatMap((node) => node.reservation ?? []),
  )
  return layout
}

/** The places for a gang that will all be free soonest, as far as that is known. */
export function soonestLayout(shape: Shape, nodes: Node[]): Layout | undefined {
  const { amounts } = shape.size
  const places = nodes.flatMap((node) => {
    const freeNow = timesFitIn(node, amounts)
    const most = Math.min(timesHeld(shape, node), shape.members)
    return Array.from({ length: most }, (_, before) => ({
      node,
      count: before + 1,
      byMs: before < freeNow ? 0 : roomByMs(node, amounts, before + 1),
      lack: shortfall(
        node,
        amounts.map((amount) => amount * (before + 1)),
      ),
    }))
  })
  places.sort((a, b) => a.byMs - b.byMs || a.lack - b.lack)
  const gather = (from: typeof places): { used: number; layout: Layout | undefined } => {
    const gathering = new Gathering(shape)
    const used = 1 + from.findIndex(({ node, count }) => gathering.add(node, count))
    return { used, layout: gathering.layout }
  }
  const { used, layout } = gather(places)
  const startMs = places[used - 1]?.byMs ?? Infinity
  if (startMs === Infinity) return layout
  // Of all that is free by then, it takes what frees last, and leaves the rest for other work.
  const inTime = places.filter(({ byMs }) => byMs <= startMs)
  return gather(inTime.reverse()).layout ?? layout
}
