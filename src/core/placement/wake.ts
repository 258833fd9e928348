import { elasticBasis, limitOf } from '../queues/limits.ts'
import { backfillCount, metByMs } from '../reservations/backfill.ts'
import type { Account } from '../state/account.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Hold, Node } from '../state/node.ts'
import type { ElasticLeaf, Pool } from '../state/pool.ts'
import { fits, isZero, NOTHING, timesWithin, zeros } from '../state/vector.ts'
import { getOrAdd } from '../structures/support.ts'
import { eventAllowance, isSpent } from './attempt.ts'
import { placesAt } from './constraints.ts'
import { wakeAsk } from './entries.ts'
import { allowanceAt } from './headroom.ts'
import { type Entry, makeReady, reopen, unshut } from './line.ts'
import { writeOffer } from './room.ts'
import { forShapesThatFit, type Shape } from './shapes.ts'

/** Reopens the shapes that the node may now have room for, or may now be reserved for. */
export function wakeForRoom(node: Node, news: Node['news']): void {
  if (!node.isAvailable) return
  const { reservation } = node
  if (news === 'changed') forShapesThatFit(node, node.capacity.amounts, reopen)
  else if (reservation === undefined) forShapesThatFit(node, node.offer, reopen)
  else {
    forShapesThatFit(node, writeOffer(zeros(), node), (shape) => {
      if (shape.isFull && mayPass(shape, reservation)) reopen(shape)
    })
  }
}

/** Could the shape use room on a reserved node, or take the node over? If not, its backlog sleeps. */
function mayPass(shape: Shape, { ask, node }: Hold): boolean {
  const { app } = ask
  const mayOutrank =
    shape.parkedPriority > app.priority ||
    app.asks.size > 1 ||
    fits(ask.size.amounts, shape.size.amounts) ||
    fits(ask.size.amounts, node.justFreed)
  return mayOutrank || fits(shape.size.amounts, node.offer) || backfillCount(shape, node) > 0
}

/** Once a gang's start is known, or is later than was thought, more can backfill all its nodes. */
export function wakeForBackfill(pool: Pool): void {
  const holds = pool.reservingGang?.holds
  const first = holds?.values().next().value
  const [beforeMs, startMs] = [pool.gangWokenForMs, first ? metByMs(first) : Infinity]
  pool.gangWokenForMs = startMs
  if (startMs === Infinity || (beforeMs < Infinity && startMs <= beforeMs)) return
  for (const { node } of holds ?? []) wakeForRoom(node, 'room')
}

/** The node has come, gone or changed racks, and with it the rack of the asks that prefer it. */
export function wakeForRack(cluster: Cluster, node: Node): void {
  for (const pool of cluster.pools.values()) {
    for (const shape of pool.shapes.values()) {
      const { locality } = shape.terms
      if (locality === undefined || !shape.places?.nodes.has(node.id)) continue
      shape.places = placesAt(cluster, locality)
      shape.heldCheckedAt = -1
      reopen(shape)
    }
  }
}

/** Keeps an eye on a leaf's fair share, while it limits a user or may come to cut a reservation. */
export function watchUserLimit(user: Account): void {
  if (user.kind !== 'user' || user.queue.settings.userLimit?.minPercent === undefined) return
  const leaf = user.parent as Account
  const make = (): ElasticLeaf => ({
    demandVersion: leaf.pool.demandVersion,
    waitingUsers: leaf.waitingUsers,
    users: new Set(),
    basis: elasticBasis(leaf),
  })
  getOrAdd(user.pool.elastic, leaf, make).users.add(user)
}

/** Only a user who has nothing else may reserve past the limit. Call it before the user takes more. */
export function noteTaking({ account }: Entry): void {
  const user = account.parent as Account
  if (isZero(user.reserved) || timesWithin(user.reserved, NOTHING, limitOf(user)) > 0) return
  user.pool.haveLimitsMoved = user.pool.needsPass = true
}

/** Brings back what waited for a limit that has room again. */
export function wakeForLimits(pool: Pool): void {
  for (const [leaf, watch] of pool.elastic) {
    if (watch.demandVersion === pool.demandVersion && watch.waitingUsers === leaf.waitingUsers)
      continue
    watch.demandVersion = pool.demandVersion
    watch.waitingUsers = leaf.waitingUsers
    const basis = elasticBasis(leaf)
    if (basis === watch.basis) continue
    watch.basis = basis
    pool.haveLimitsMoved = pool.needsPass = true
    for (const user of watch.users) {
      if (pool.blocked.has(user)) pool.refunded.add(user)
      else if (!user.reserved.some(Boolean)) watch.users.delete(user)
    }
    if (watch.users.size === 0) pool.elastic.delete(leaf)
  }
  if (pool.refunded.size === 0) return
  for (const account of pool.refunded) wakeAccount(account)
  pool.refunded.clear()
  // The masters' share counts an ask's own claim, so its shape's sample does not speak for it.
  for (const { ask } of pool.claims) if (ask.terms.master) wakeAsk(ask)
}

function wakeAccount(account: Account): void {
  const { app, smallest, parked } = account
  const isStillSpent = app ? eventAllowance(app) <= 0 : smallest !== undefined && isSpent(account)
  if (!isStillSpent) unshut(account)
  for (const [shape, entries] of parked ?? []) {
    const sample: Entry | undefined = entries.values().next().value
    if (sample !== undefined && allowanceAt(account, sample, undefined, false) >= shape.members) {
      entries.forEach(makeReady)
    }
    if (entries.size === 0) parked?.delete(shape)
  }
  if (parked?.size === 0) account.parked = undefined
  if (!account.isShut && account.parked === undefined) account.pool.blocked.delete(account)
  // After a new configuration, what stops it may be a limit that nothing watches yet.
  else watchUserLimit(account)
}
