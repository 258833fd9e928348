import type { Account } from '../state/account.ts'
import type { Pool } from '../state/pool.ts'
import { type Amounts, combine, largestRatio, NOTHING } from '../state/vector.ts'
import { getOrAdd } from '../structures/support.ts'

/** A moving average of use, in which the past fades by half each half-life. */
export interface PastUse {
  average: Amounts
  atMs: number
}

/** Ranks are worked out again this many times in a half-life. */
export const RANKINGS_PER_HALF_LIFE = 64
const FORGOTTEN_AFTER_HALF_LIVES = 20

// Kept by name, because it outlives the accounts of users and of queues made on demand.
function keyOf(account: Account): string {
  return account.kind === 'user' ? `${account.queue.path}/${account.name}` : account.queue.path
}

function averageAt(past: PastUse, account: Account, nowMs: number): Amounts {
  const kept = 0.5 ** (Math.max(0, nowMs - past.atMs) / account.pool.halfLifeMs)
  return combine(past.average, account.used, (was, used) => was * kept + used * (1 - kept))
}

/** Brings the averages above an app up to now. Call it before its use changes. */
export function accruePastUse(appAccount: Account, nowMs: number): void {
  for (let at = appAccount.parent; at?.parent !== undefined; at = at.parent) {
    const past = getOrAdd(at.pool.pastUse, keyOf(at), () => ({ average: NOTHING, atMs: nowMs }))
    past.average = averageAt(past, at, nowMs)
    past.atMs = nowMs
  }
}

export function pastShare(account: Account): number {
  const { pool } = account
  const past = pool.pastUse.get(keyOf(account))
  if (past === undefined) return 0
  return largestRatio(averageAt(past, account, pool.rankedAtMs), pool.capacity)
}

/** Drops what has faded away, for queues and users that have gone. */
export function forgetPastUse(pool: Pool, nowMs: number): void {
  const present = new Set<string>()
  const visit = (account: Account): void => {
    present.add(keyOf(account))
    if (account.kind === 'queue') for (const child of account.children?.values() ?? []) visit(child)
  }
  visit(pool.root)
  for (const [key, past] of pool.pastUse) {
    const hasFaded = nowMs - past.atMs > FORGOTTEN_AFTER_HALF_LIVES * pool.halfLifeMs
    if (hasFaded && !present.has(key)) pool.pastUse.delete(key)
  }
}
