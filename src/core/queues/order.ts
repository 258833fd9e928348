import { type Account, partingOf, userWeight } from '../state/account.ts'
import type { Ask } from '../state/app.ts'
import { largestRatio } from '../state/vector.ts'
import { pastShare } from './past-use.ts'

/** An account's standing among its siblings. It is copied, so no order reads a moving value. */
export interface Rank {
  priority: number
  tier: number
  level: number
  ordinal: number
}

const UNDER_GUARANTEE = 0
const BY_WEIGHT = 1
const WEIGHTLESS = 2

/** Higher priority first; then those under their guarantee; then the least served; then by age. */
export function compareRanks(a: Rank, b: Rank): number {
  return b.priority - a.priority || a.tier - b.tier || a.level - b.level || a.ordinal - b.ordinal
}

/** Writes the account's present standing into `rank`. A user stands where `firstApp` does. */
export function rankInto(rank: Rank, account: Account, firstApp: Rank | undefined): void {
  const { app, pool, used } = account
  if (app !== undefined) {
    rank.priority = app.priority
    rank.level = isFair(account) ? largestRatio(used, pool.capacity) : 0
    rank.ordinal = account.ordinal
  } else if (account.kind === 'user') {
    const first = firstApp as Rank
    const hasMemory = pool.halfLifeMs > 0 && isFair(account)
    rank.priority = first.priority
    rank.level = hasMemory ? served(account) / userWeight(account.queue, account.name) : first.level
    rank.ordinal = first.ordinal
  } else {
    const { guarantee } = account.bounds
    const ofGuarantee = guarantee === undefined ? 1 : largestRatio(used, guarantee)
    rank.tier = ofGuarantee < 1 ? UNDER_GUARANTEE : account.weight > 0 ? BY_WEIGHT : WEIGHTLESS
    rank.level = ofGuarantee < 1 ? ofGuarantee : served(account) / (account.weight || 1)
    rank.ordinal = account.ordinal
  }
}

function isFair({ queue }: Account): boolean {
  return queue.settings.order === 'fair'
}

function served(account: Account): number {
  const { pool } = account
  const share = largestRatio(account.used, pool.capacity)
  return pool.halfLifeMs > 0 ? share + pastShare(account) : share
}

function rankOf(account: Account, appAccount: Account): Rank {
  const rank = { priority: 0, tier: 0, level: 0, ordinal: 0 }
  rankInto(rank, account, account.kind === 'user' ? rankOf(appAccount, appAccount) : undefined)
  return rank
}

/** Priorities are compared within a queue: between apps, or between the asks of one app. */
export function isMoreUrgent(a: Ask, b: Ask): boolean {
  if (a.app === b.app) return a.priority > b.priority
  return a.app.queue === b.app.queue && a.app.priority > b.app.priority
}

/** The order of two different apps of one pool, whether or not they are in line now. */
export function compareApps(a: Account, b: Account): number {
  const [left, right] = partingOf(a, b)
  return compareRanks(rankOf(left, a), rankOf(right, b))
}
