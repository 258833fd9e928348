import { reorder } from '../placement/line.ts'
import { refreshOffer, shiftDevices } from '../placement/room.ts'
import { shiftTags } from '../placement/tags.ts'
import { accruePastUse } from '../queues/past-use.ts'
import { type Account, leafOf } from './account.ts'
import { type Ask, type Container, isLeaving } from './app.ts'
import type { Cluster } from './cluster.ts'
import type { Hold } from './node.ts'
import { type Amounts, addTo, plus } from './vector.ts'

// Every charge and refund goes through this file, and moves a whole path of accounts together.

/** Tells the next pass that a limit here may have room again. */
export function noteRefund(account: Account): void {
  if (!account.isShut && account.parked === undefined) return
  account.pool.refunded.add(account)
  account.pool.needsPass = true
}

function shiftMasters(ask: Ask, account: Account, amounts: Amounts, times: number): void {
  if (!ask.terms.master) return
  const leaf = leafOf(account)
  leaf.masters = plus(leaf.masters, amounts, times)
}

/** Charges (or, with a negative count, refunds) containers that are alike and on one node. */
export function charge(cluster: Cluster, container: Container, count: number): void {
  const { account, ask, node } = container
  const { amounts } = container.size
  const { pool } = account
  if (pool.halfLifeMs > 0) accruePastUse(account, cluster.nowMs)
  for (let at: Account | undefined = account; at !== undefined; at = at.parent) {
    addTo(at.used, amounts, count)
    at.containerCount += count
    at.demand = undefined
    if (count < 0) noteRefund(at)
  }
  pool.demandVersion++
  shiftMasters(ask, account, amounts, count)
  if (isLeaving(container)) shiftLeaving(container, count)
  if (ask.maxRuntimeMs < Infinity) pool.timedCount += count
  if (ask.terms.tags !== undefined) shiftTags(cluster, ask.terms.tags, node, count)
  addTo(node.free, amounts, -count)
  if (node.reservation !== undefined) node.justFreed = plus(node.justFreed, amounts, -count)
  if (container.devices !== undefined) {
    shiftDevices(node, node, container, -count)
    addTo(pool.gpuWork, amounts, count)
  }
  node.forecast?.charge(container, count)
  refreshOffer(node)
  reorder(account)
}

export function shiftLeaving(container: Container, count: number): void {
  for (let at: Account | undefined = container.account; at !== undefined; at = at.parent) {
    at.leaving = plus(at.leaving, container.size.amounts, count)
  }
}

export function shiftPending(account: Account, amounts: Amounts, count: number): void {
  const user = account.parent as Account
  const wasWaiting = user.pendingCount > 0
  for (let at: Account | undefined = account; at !== undefined; at = at.parent) {
    addTo(at.pending, amounts, count)
    at.pendingCount += count
    at.demand = undefined
  }
  const { pool } = account
  pool.demandVersion++
  pool.needsReview = true
  if (pool.elastic.size > 0) pool.needsPass = true
  if (wasWaiting !== user.pendingCount > 0) leafOf(account).waitingUsers += wasWaiting ? -1 : 1
}

export function shiftHold(hold: Hold, account: Account, count: number): void {
  const { ask } = hold
  const column = hold.kind === 'reservation' ? 'reserved' : 'claimed'
  for (let at: Account | undefined = account; at !== undefined; at = at.parent) {
    at[column] = plus(at[column], ask.size.amounts, count)
    if (count < 0) noteRefund(at)
  }
  shiftMasters(ask, account, ask.size.amounts, count)
  if (hold.kind === 'reservation') ask.reservedCount += count
  else ask.claimedCount += count
  hold.count += count
}
