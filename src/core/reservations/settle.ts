import { eventAllowance } from '../placement/attempt.ts'
import { mayHost } from '../placement/constraints.ts'
import { wakeAsk } from '../placement/entries.ts'
import { grant, grantGang } from '../placement/grant.ts'
import { limitsInTheWay } from '../placement/headroom.ts'
import { compareEntries, type Entry, heldUpBy, nextInLine } from '../placement/line.ts'
import { fitsIn, roomFor } from '../placement/room.ts'
import { claimedRoomOf, couldHave, findLayout, timesHeld } from '../placement/search.ts'
import { watchUserLimit } from '../placement/wake.ts'
import { settleClaims } from '../preemption/claims.ts'
import { allowanceOver, hasLimit, takenBy } from '../queues/limits.ts'
import { isMoreUrgent } from '../queues/order.ts'
import { type Account, pathOf } from '../state/account.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { type Hold, holdsOn, type Node } from '../state/node.ts'
import { noteNews, type Pool } from '../state/pool.ts'
import { addTo, fits, NOTHING } from '../state/vector.ts'
import { roomByMs } from './backfill.ts'
import { dropHold, dropHolds, entryOf } from './holds.ts'
import { isReservable, isWithinBounds, mayReserveAtMs, shortfall } from './reserve.ts'

/** How many reservations, or asks that want one, are looked at when one node changes. */
const LOOKED_AT = 16

/** Meets the holds that wait on the pool as a whole: a gang's, and those that lack only headroom. */
export function settlePoolHolds(cluster: Cluster, pool: Pool): void {
  for (const { holds } of pool.holdingGangs) meet(cluster, holds?.values().next().value as Hold)
  if (pool.claimsAwaitingHeadroom.size === 0) return
  for (const { node } of [...pool.claimsAwaitingHeadroom]) settleHolds(cluster, node, false)
}

/** Grants, or drops, what is held on a node that has changed. */
export function settleHolds(cluster: Cluster, node: Node, wasReleased: boolean): void {
  const { pool } = node
  if (wasReleased && node.reservation !== undefined && isOutranked(cluster, node.reservation)) {
    dropHolds(cluster, [node.reservation])
  }
  node.justFreed = NOTHING
  for (const hold of holdsOn(node)) {
    const isSettled = pool.holdingGangs.has(hold.ask)
    while (hold.count > 0 && !isSettled && meet(cluster, hold));
    if (hold.count > 0 && !isUsable(hold)) dropHolds(cluster, [hold])
  }
  settleClaims(cluster, node)
  if (node.reservation === undefined && pool.awaitingReservation.size > 0) offerNode(cluster, node)
}

function isUsable(hold: Hold): boolean {
  const entry = entryOf(hold)
  const canHold = timesHeld(entry.shape, hold.node) > 0 && mayHost(entry.shape, hold.node)
  return canHold && heldUpBy(entry) === undefined && eventAllowance(hold.ask.app) > 0
}

function meet(cluster: Cluster, hold: Hold): boolean {
  const { ask, node } = hold
  const entry = entryOf(hold)
  const { claimsAwaitingHeadroom } = node.pool
  claimsAwaitingHeadroom.delete(hold)
  const mayFit =
    ask.terms.gang || claimedRoomOf(hold) > 0 || fitsIn(roomFor(node, ask), ask.size.amounts)
  if (!mayFit || !isUsable(hold)) return false
  const layout = ask.terms.gang ? findLayout(entry.shape, ask) : undefined
  if (ask.terms.gang && layout === undefined) return false
  if (hold.kind === 'claim' && !hasHeadroom(entry)) {
    claimsAwaitingHeadroom.add(hold)
    return false
  }
  // An earlier grant of this pass may have moved a limit; then the next pass drops it.
  if (hold.kind === 'reservation' && !isCovered(hold)) return false
  cluster.stepsLeft--
  if (layout === undefined) grant(cluster, entry, node, 1, hold)
  else grantGang(cluster, entry, layout)
  return true
}

function hasHeadroom({ account, ask }: Entry): boolean {
  return pathOf(account).every(
    (at) =>
      !hasLimit(at) ||
      allowanceOver(at, takenBy(at, false), ask.size.amounts, !!ask.terms.gang) >= ask.members,
  )
}

/**
 * A reservation guards against being starved for its size, and must not otherwise change the order.
 * So an ask ahead in line takes the node over if it is no smaller or has a higher priority, or if
 * it is less served and the room just freed would have met the reservation by itself.
 */
function isOutranked(cluster: Cluster, reservation: Hold): boolean {
  const { ask, node } = reservation
  const first = nextInLine(node.pool)
  if (first === undefined || first.ask === ask || first.isLoan) return false
  const rival = first.ask
  const { queue } = ask.app
  const isUrgent = isMoreUrgent(rival, ask)
  const isNoSmaller = fits(ask.size.amounts, rival.size.amounts) && rival.members >= ask.members
  const goesByShare =
    rival.app !== ask.app && (rival.app.queue !== queue || queue.settings.order === 'fair')
  const wasNotStarved = goesByShare && fits(ask.size.amounts, node.justFreed)
  if (!(isUrgent || isNoSmaller || wasNotStarved)) return false
  if (compareEntries(first, entryOf(reservation)) > 0) return false
  if (!couldHave(first.shape, node) || limitsInTheWay(cluster, first) !== undefined) return false
  if (rival.members === 1 && fitsIn(node, rival.size.amounts)) return isUrgent || !ask.terms.gang
  const wouldReserve = rival.holds === undefined && cluster.nowMs >= mayReserveAtMs(cluster, rival)
  return wouldReserve && !ask.terms.gang
}

/** Wakes an ask that was passed when there was nothing for it to reserve. */
function offerNode(cluster: Cluster, node: Node): void {
  const { pool } = node
  for (const ask of pool.awaitingReservation.inTurn(LOOKED_AT)) {
    const entry = ask.entries[0] as Entry
    const mayReserve = ask.terms.gang ? !pool.reservingGang : isWithinBounds(cluster, pool, ask)
    if (entry.parkedIn === undefined || !mayReserve || !isReservable(entry.shape, node)) continue
    wakeAsk(ask)
    return
  }
}

function isClearlyCloser(to: Node, { ask, node: from }: Hold): boolean {
  const { amounts } = ask.size
  // One that lacks as much as a whole resource is not close. On a full cluster, that is most.
  if (to.pool.timedCount === 0 && shortfall(to, amounts) >= 1) return false
  const [thereMs, hereMs] = [roomByMs(to, amounts, 1), roomByMs(from, amounts, 1)]
  if (thereMs !== hereMs) return thereMs < hereMs
  return shortfall(to, amounts) <= shortfall(from, amounts) / 2
}

/** Moves one reservation to a node that has freed room, if that is clearly closer to fitting it. */
export function moveReservation(cluster: Cluster, to: Node): void {
  if (to.reservation !== undefined) return
  for (const hold of to.pool.reservations.inTurn(LOOKED_AT)) {
    const { ask } = hold
    if (ask.terms.gang || !isClearlyCloser(to, hold) || !isReservable(entryOf(hold).shape, to))
      continue
    dropHold(cluster, hold)
    record(cluster, ['held', ask.number, to.number, 'reservation', 1])
    // It may fit there already.
    noteNews(to, 'room')
    return
  }
}

function isCovered(reservation: Hold): boolean {
  const { ask, account } = entryOf(reservation)
  const count = ask.terms.gang ? ask.reservedCount : 1
  return pathOf(account).every((at) => {
    if (!hasLimit(at)) return true
    const others = addTo(takenBy(at, false), ask.size.amounts, -count)
    return allowanceOver(at, others, ask.size.amounts, !!ask.terms.gang) >= count
  })
}

/** Drops, newest first, the reservations that a lowered limit no longer covers. */
export function dropUncovered(cluster: Cluster, pool: Pool): void {
  pool.haveLimitsMoved = false
  for (const hold of [...pool.reservations].reverse()) {
    if (hold.count === 0) continue
    // After a recovery or a new configuration, nothing else watches this user's limit yet.
    if (isCovered(hold)) watchUserLimit(entryOf(hold).account.parent as Account)
    else dropHolds(cluster, [hold])
  }
  for (const { node } of [...pool.claims]) settleClaims(cluster, node)
}
