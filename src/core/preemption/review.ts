import { eventAllowance } from '../placement/attempt.ts'
import { compareEntries, type Entry, heldUpBy } from '../placement/line.ts'
import { canBeHeld } from '../placement/search.ts'
import { refreshPool } from '../queues/bounds.ts'
import { fairShareOf } from '../queues/fair-share.ts'
import { limitOf, masterAllowance } from '../queues/limits.ts'
import { type Account, childrenOf, pathOf } from '../state/account.ts'
import { asksOf } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Pool } from '../state/pool.ts'
import { type Amounts, isZero, largestRatio, NOTHING, plus } from '../state/vector.ts'
import { claim } from './claims.ts'
import { isWithin } from './entitlement.ts'
import { type Plan, VictimSearch } from './victims.ts'

/** A review stops after this much work, and rests unless it is in the midst of making claims. */
const WORK_PER_REVIEW = 100_000
const WORK_PER_REST_MS = 500

/** Could some sibling on the entry's path owe it room? Cheap, and never wrongly false. */
function mayHaveGround(entry: Entry): boolean {
  const { ask } = entry
  const gain = plus(NOTHING, ask.size.amounts, ask.members)
  const isFair = entry.account.queue.settings.mode === 'fair'
  const owes = (account: Account, dueOf: (account: Account) => Amounts): boolean =>
    isWithin(account, dueOf(account), gain) &&
    childrenOf(account.parent as Account).some((sibling) => {
      const holds = plus(sibling.used, sibling.reserved)
      if (sibling === account || isZero(holds)) return false
      return isZero(dueOf(sibling)) || largestRatio(holds, dueOf(sibling)) > 1
    })
  return pathOf(entry.account).some((account) => {
    if (account.kind === 'app') return isFair && isWithin(account, fairShareOf(account), gain)
    if (account.kind === 'user') return isFair && limitOf(account) !== undefined
    if (account.parent === undefined) return false
    const byGuarantee = owes(account, ({ bounds }) => bounds.guarantee ?? NOTHING)
    return byGuarantee || (isFair && owes(account, fairShareOf))
  })
}

/** May this entry preempt at all, time aside? */
function mayPreempt(entry: Entry): boolean {
  const { ask, account, shape } = entry
  if (account.queue.settings.mode === 'off' || ask.claimedCount >= ask.pending) return false
  if (shape.reach !== 'any' || heldUpBy(entry) || eventAllowance(ask.app) <= 0) return false
  if (ask.reservedCount === 0 && masterAllowance(account, ask) < ask.members) return false
  return mayHaveGround(entry) && canBeHeld(shape)
}

/** Whom the entry would preempt now, were its wait over. Nothing changes. */
export function planFor(cluster: Cluster, entry: Entry): Plan | undefined {
  return mayPreempt(entry) ? new VictimSearch(cluster, entry).plan() : undefined
}

/** The pending entries of the leaves that are not past all that they could reclaim. */
function claimants(account: Account, isOwed: boolean, found: Entry[]): number {
  if (account.pendingCount === 0) return 1
  const { guarantee } = account.bounds
  const isOwedHere = isOwed || (guarantee !== undefined && isWithin(account, guarantee, NOTHING))
  const { mode, isObserving } = account.queue.settings
  const isLeaf = account.queue.children.size === 0
  if (isLeaf && (isObserving || mode === 'off' || (mode === 'guarantee' && !isOwedHere))) return 1
  const { app, pool } = account
  if (app === undefined) {
    return childrenOf(account).reduce(
      (work, child) => work + claimants(child, isOwedHere, found),
      1,
    )
  }
  const asks = asksOf(app)
  for (const { entries } of asks) if (entries[0]?.account.pool === pool) found.push(entries[0])
  return asks.length
}

/**
 * Finds victims for the asks that have waited long enough. It runs after the line has been
 * served, and rests in proportion to its work, so that it never takes much of the cluster's time.
 */
export function reviewPreemption(cluster: Cluster, pool: Pool): void {
  if (pool.root.pendingCount > 0) refreshPool(pool)
  if (pool.root.pendingCount === 0 || !pool.mayPreempt) {
    pool.needsReview = false
    return
  }
  if (cluster.nowMs < pool.reviewNotBeforeMs) {
    cluster.timers.ringBy(pool, pool.reviewNotBeforeMs)
    return
  }
  pool.needsReview = false
  const waiting: Entry[] = []
  let work = claimants(pool.root, false, waiting)
  const ripe = waiting.filter((entry) => {
    const ripeAtMs = entry.ask.pendingSinceMs + entry.account.queue.settings.preemptAfterMs
    if (ripeAtMs > cluster.nowMs) cluster.timers.ringBy(pool, ripeAtMs)
    return ripeAtMs <= cluster.nowMs && entry.failedInRound !== pool.reviewRound
  })
  const failed = new Set<string>()
  const factsBefore = cluster.facts.length
  for (const entry of ripe.sort(compareEntries)) {
    if (work > WORK_PER_REVIEW) break
    const kind = `${entry.account.name} ${entry.shape.key}`
    if (!failed.has(kind)) work += claimAll(cluster, entry, WORK_PER_REVIEW - work)
    else entry.failedInRound = pool.reviewRound
    if (entry.failedInRound === pool.reviewRound && entry.ask.holds === undefined) failed.add(kind)
  }
  const isCut = work > WORK_PER_REVIEW
  if (!isCut) pool.reviewRound++
  const isMakingWay = isCut && cluster.facts.length > factsBefore
  pool.reviewNotBeforeMs = cluster.nowMs + (isMakingWay ? 1 : Math.floor(work / WORK_PER_REST_MS))
  if (isCut) cluster.timers.ringBy(pool, pool.reviewNotBeforeMs)
}

/** Claims room for as many of the entry's containers as it is owed. Returns the work done. */
function claimAll(cluster: Cluster, entry: Entry, mostWork: number): number {
  const { pool } = entry.account
  let work = 1
  while (work <= mostWork) {
    const search = mayPreempt(entry) ? new VictimSearch(cluster, entry) : undefined
    const plan = search?.plan()
    work += search?.work ?? 0
    if (plan === undefined) {
      cluster.timers.ringBy(pool, search?.retryAtMs ?? Infinity)
      entry.failedInRound = pool.reviewRound
      break
    }
    claim(cluster, entry, plan)
  }
  return work
}
