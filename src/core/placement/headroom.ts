import { allowanceOver, hasLimit, masterAllowance, takenBy } from '../queues/limits.ts'
import { isMoreUrgent } from '../queues/order.ts'
import { type Account, leafOf } from '../state/account.ts'
import type { Ask } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { noteRefund } from '../state/ledger.ts'
import type { Pool } from '../state/pool.ts'
import { addTo, NOTHING } from '../state/vector.ts'
import { type Entry, heldUpBy } from './line.ts'
import { couldBePlaced } from './search.ts'

/** The large ask for which this account keeps smaller ones back, this one among them. */
export function holdsBackFor(cluster: Cluster, account: Account, ask: Ask): Ask | undefined {
  const large = account.passedAsk
  if (large?.passed === undefined || large === ask) return undefined
  if (cluster.nowMs < large.passed.atMs + cluster.settings.reserveAfterMs) return undefined
  // Two that were passed at different limits must not each wait for the other.
  if (ask.passed && (ask.passed.atMs - large.passed.atMs || ask.number - large.number) < 0) {
    return undefined
  }
  return !isMoreUrgent(ask, large) && couldFitAlone(large, account) ? large : undefined
}

/** Whether the account's limit is all that stops the ask, so that keeping room there would help. */
function couldFitAlone(ask: Ask, account: Account): boolean {
  const entry = ask.entries[0]
  if (entry === undefined || entry.account.isShut || heldUpBy(entry)) return false
  if (masterAllowance(entry.account, ask) < ask.members || !couldBePlaced(entry.shape)) return false
  for (let at = entry.account.parent; at !== undefined; at = at.parent) {
    const taken = at.depth > account.depth ? takenBy(at) : NOTHING
    if (allowanceOver(at, taken, ask.size.amounts, !!ask.terms.gang) < ask.members) return false
  }
  return true
}

/** How many containers for this entry the one account allows. */
export function allowanceAt(
  account: Account,
  entry: Entry,
  large?: Ask,
  countsClaims = true,
): number {
  const { ask } = entry
  const forMasters =
    ask.terms.master && account === leafOf(entry.account)
      ? masterAllowance(entry.account, ask)
      : Infinity
  if (!hasLimit(account)) return forMasters
  const taken = takenBy(account, countsClaims)
  if (large !== undefined) addTo(taken, large.size.amounts, large.members)
  return Math.min(forMasters, allowanceOver(account, taken, ask.size.amounts, !!ask.terms.gang))
}

/** How many more containers the entry's limits allow it to be granted or to reserve. */
export function allowanceOf(cluster: Cluster, entry: Entry): number {
  let allowance = Infinity
  for (let at = entry.account.parent; at !== undefined; at = at.parent) {
    allowance = Math.min(allowance, allowanceAt(at, entry, holdsBackFor(cluster, at, entry.ask)))
  }
  return allowance
}

/** Every account, nearest first, whose limit stops the entry's next grant. */
export function limitsInTheWay(cluster: Cluster, entry: Entry): Account[] | undefined {
  const { ask } = entry
  // Reservations are charged already: a grant in their place adds nothing.
  const count = ask.members - (entry.isLoan ? 0 : ask.reservedCount)
  if (count <= 0) return undefined
  const hasClaims = ask.claimedCount > 0 && !entry.isLoan
  let accounts: Account[] | undefined
  for (let at = entry.account.parent; at !== undefined; at = at.parent) {
    if (at.kind === 'queue' && at.bounds.limit === undefined && !ask.terms.master) continue
    const allowance = hasClaims
      ? claimAllowance(at, ask)
      : allowanceAt(at, entry, holdsBackFor(cluster, at, ask))
    if (allowance < count) accounts = [...(accounts ?? []), at]
  }
  return accounts
}

/** A grant in place of a claim may use that claim's headroom, but not that of another ask's. */
function claimAllowance(account: Account, ask: Ask): number {
  if (!hasLimit(account)) return Infinity
  const taken = addTo(takenBy(account), ask.size.amounts, -ask.claimedCount)
  return allowanceOver(account, taken, ask.size.amounts, !!ask.terms.gang)
}

export function noteBlocked(entry: Entry, account: Account): void {
  const { ask } = entry
  if (account.passedAsk && couldFitAlone(account.passedAsk, account)) {
    account.pool.holdingBack.add(account)
  }
  const isTaken = account.firstBlocked?.entries[0]?.parkedIn !== undefined
  if (!isTaken && !entry.isLoan && hasLimit(account) && couldFitAlone(ask, account)) {
    account.firstBlocked = ask
  }
}

/** Lets small asks go on where the large one that held them back has come to wait for more. */
export function endNeedlessHoldBacks({ holdingBack }: Pool): void {
  for (const account of holdingBack) {
    if (account.passedAsk !== undefined && couldFitAlone(account.passedAsk, account)) continue
    holdingBack.delete(account)
    noteRefund(account)
  }
}

/** Starts the clock of each large ask that this grant passes at a limit. */
export function notePassing(cluster: Cluster, entry: Entry): void {
  for (let at = entry.account.parent; at !== undefined; at = at.parent) {
    const large = at.firstBlocked
    if (large === undefined) continue
    const blocked = large.entries[0]
    const isStillBlocked =
      large !== entry.ask && blocked && limitsInTheWay(cluster, blocked)?.[0] === at
    if (!isStillBlocked) at.firstBlocked = undefined
    else if (at.passedAsk === undefined && large.passed === undefined) {
      record(cluster, ['passed', large.number, at.depth, cluster.nowMs])
    }
  }
}
