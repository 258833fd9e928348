import type { Entry } from '../placement/line.ts'
import { fairShareOf } from '../queues/fair-share.ts'
import { limitOf } from '../queues/limits.ts'
import { type Account, partingOf } from '../state/account.ts'
import { type Amounts, addTo, isZero, largestRatio, NOTHING, plus } from '../state/vector.ts'

/** One ground on which a claimant might take from a victim, and the two accounts compared. */
export interface Ground {
  claimant: Account
  victim: Account
  /** Undefined where the claimant is bounded by its own limit alone. */
  claimantDue: Amounts | undefined
  victimDue: Amounts
  /** A guarantee reclaims only for an ask that lacks a resource that it names. */
  isGuarantee: boolean
}

function fairGround(claimant: Account, victim: Account): Ground {
  const [claimantDue, victimDue] = [fairShareOf(claimant), fairShareOf(victim)]
  return { claimant, victim, claimantDue, victimDue, isGuarantee: false }
}

/** The grounds between an entry and an app's account, at the siblings where their paths part. */
export function groundsBetween({ account }: Entry, victimApp: Account): Ground[] {
  const { mode, order, userLimit } = account.queue.settings
  if (victimApp === account || mode === 'off' || !victimApp.queue.settings.isPreemptible) return []
  const [claimant, victim] = partingOf(account, victimApp)
  const grounds: Ground[] = []
  if (claimant.kind === 'queue') {
    const claimantDue = claimant.bounds.guarantee
    const victimDue = victim.bounds.guarantee ?? NOTHING
    if (claimantDue) grounds.push({ claimant, victim, claimantDue, victimDue, isGuarantee: true })
    if (mode === 'fair') grounds.push(fairGround(claimant, victim))
    return grounds
  }
  if (mode !== 'fair') return []
  const limit = claimant.kind === 'user' ? limitOf(victim) : undefined
  if (limit?.some((amount) => amount < Infinity)) {
    grounds.push({ claimant, victim, claimantDue: undefined, victimDue: limit, isGuarantee: false })
  }
  // Elastic user limits and apps' shares would each undo what the other took.
  const goesByUser = claimant.kind === 'user' && userLimit?.minPercent !== undefined
  if (order === 'fair' && !goesByUser) grounds.push(fairGround(account, victimApp))
  return grounds
}

/** Use, with claimed room counted as used and warned victims as gone. */
export function settledUse(account: Account): number[] {
  return addTo(plus(account.used, account.claimed), account.leaving, -1)
}

/** Would the claimant stay within its due after gaining this much? */
export function mayGain({ claimant, claimantDue }: Ground, gain: Amounts): boolean {
  return claimantDue === undefined || isWithin(claimant, claimantDue, gain)
}

export function isWithin(account: Account, due: Amounts, gain: Amounts): boolean {
  return !isZero(due) && largestRatio(addTo(settledUse(account), gain, 1), due) <= 1
}

/** Would the victim stay at or above its due after losing this much? */
export function mayLose(account: Account, due: Amounts, loss: Amounts): boolean {
  return isZero(due) || largestRatio(addTo(settledUse(account), loss, -1), due) >= 1
}

/**
 * Could the account's guarantee take this size straight back, after a loss that includes it? A queue
 * can be over its fair share in one resource and within its guarantee of another.
 */
export function isGuaranteed(account: Account, size: Amounts, loss: Amounts): boolean {
  const { guarantee = NOTHING } = account.bounds
  return largestRatio(size, guarantee) > 0 && isWithin(account, guarantee, plus(size, loss, -1))
}
