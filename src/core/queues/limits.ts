import { CONFIG_DEFAULTS } from '../../protocol/config.ts'
import { type Account, childrenOf, leafOf, userWeight } from '../state/account.ts'
import type { Ask } from '../state/app.ts'
import {
  type Amounts,
  addTo,
  at,
  isZero,
  limitAt,
  plus,
  roundDown,
  timesWithin,
  type Vector,
} from '../state/vector.ts'
import { fairShareOf } from './fair-share.ts'

/** The three parts of a user's limit; each is undefined where it does not apply. */
export interface UserLimit {
  max: Amounts | undefined
  byFactor: Amounts | undefined
  byShare: Amounts | undefined
}

function scaled(amounts: Amounts, factor: number): Amounts {
  return amounts.map((amount) => (amount > 0 ? roundDown(amount * factor) : Infinity))
}

/** The summed weight of the leaf's users that have something pending. */
function waitingWeight(leaf: Account): number {
  const { queue } = leaf
  let weight = leaf.waitingUsers
  const weights = queue.settings.userLimit?.weights
  if (weights === undefined) return weight
  for (const [user, own] of Object.entries(weights)) {
    if (leaf.children?.get(user)?.pendingCount) weight += own - 1
  }
  return weight
}

export function userLimitParts(user: Account): UserLimit {
  const leaf = user.parent as Account
  const { factor, minPercent } = leaf.queue.settings.userLimit ?? {}
  const { guarantee, userMax } = leaf.bounds
  const weight = userWeight(leaf.queue, user.name)
  const isWaiting = user.pendingCount > 0
  let byShare: Amounts | undefined
  if (minPercent !== undefined && leaf.waitingUsers > (isWaiting ? 1 : 0)) {
    const equalPart = 1 / (waitingWeight(leaf) + (isWaiting ? 0 : weight))
    const part = weight * Math.max(minPercent / 100, equalPart)
    // All of the queue's share is no limit: the queue may borrow, and so may its user.
    if (part < 1) byShare = scaled(fairShareOf(leaf), part)
  }
  return {
    max: userMax,
    byFactor: factor && guarantee ? scaled(guarantee, factor * weight) : undefined,
    byShare,
  }
}

function least(a: Amounts | undefined, b: Amounts | undefined): Amounts | undefined {
  if (a === undefined || b === undefined) return a ?? b
  return (a.length < b.length ? b : a).map((_, i) => Math.min(limitAt(a, i), limitAt(b, i)))
}

/** A queue's maximum or a user's limit; undefined if it has none. */
export function limitOf(account: Account): Amounts | undefined {
  if (account.kind !== 'user') return account.bounds.limit
  if (account.queue.settings.userLimit === undefined) return undefined
  const { max, byFactor, byShare } = userLimitParts(account)
  return least(max, least(byFactor, byShare))
}

/** What counts against a limit. A claim's own grant leaves claims out: its victims paid for it. */
export function takenBy(account: Account, countsClaims = true): Vector {
  const taken = plus(account.used, account.reserved)
  return countsClaims ? addTo(taken, account.claimed, 1) : taken
}

/** How many containers of this size the account's own limit allows on top of `taken`. */
export function allowanceOver(
  account: Account,
  taken: Amounts,
  size: Amounts,
  isGang: boolean,
): number {
  const allowance = timesWithin(size, taken, limitOf(account))
  if (allowance > 0 || account.kind !== 'user' || isGang || !isZero(taken)) return allowance
  // A user who has nothing may pass the limit by one container, but never `max`.
  return Math.min(1, timesWithin(size, taken, userLimitParts(account).max))
}

export function hasLimit(account: Account): boolean {
  if (account.kind !== 'user') return account.bounds.limit !== undefined
  return account.queue.settings.userLimit !== undefined
}

/** What app masters may hold of a leaf. Those run as jobs can deadlock it, so have a default. */
export function masterLimit(leaf: Account, ask: Ask): Amounts | undefined {
  if (!ask.terms.master) return undefined
  const percent =
    leaf.queue.settings.maxMasterPercent ?? (ask.isJobs ? CONFIG_DEFAULTS.maxMasterPercent : 100)
  if (percent === 100) return undefined
  return leaf.pool.capacity.map((amount, i) =>
    amount === 0
      ? Infinity
      : roundDown((Math.min(amount, limitAt(leaf.bounds.max, i)) * percent) / 100),
  )
}

/** The first app master in a leaf is always allowed. */
export function masterAllowance(appAccount: Account, ask: Ask): number {
  const leaf = leafOf(appAccount)
  const allowance = timesWithin(ask.size.amounts, leaf.masters, masterLimit(leaf, ask))
  return isZero(leaf.masters) ? Math.max(ask.members, allowance) : allowance
}

/** What an app could still be granted: the least room under its limits and in its pool. */
export function headroomOf(appAccount: Account): Amounts {
  const { capacity, root } = appAccount.pool
  const headroom = addTo(plus(capacity, root.used, -1), root.reserved, -1)
  for (let account = appAccount.parent; account !== undefined; account = account.parent) {
    const limit = limitOf(account)
    if (limit === undefined) continue
    const taken = takenBy(account)
    for (let i = 0; i < headroom.length; i++) {
      headroom[i] = Math.min(at(headroom, i), limitAt(limit, i) - at(taken, i))
    }
  }
  for (let i = 0; i < headroom.length; i++) headroom[i] = Math.max(0, at(headroom, i))
  return headroom
}

/** Changes exactly when the elastic limits of the leaf's users do. */
export function elasticBasis(leaf: Account): string {
  return `${waitingWeight(leaf)} ${leaf.waitingUsers} ${fairShareOf(leaf).join()}`
}

export function usersOf(queueAccount: Account): Account[] {
  return childrenOf(queueAccount).filter((child) => child.kind === 'user')
}
