import { type Account, childrenOf, leafOf } from '../state/account.ts'
import {
  type Amounts,
  addTo,
  at,
  largestRatio,
  limitAt,
  NOTHING,
  plus,
  roundDown,
  type Vector,
  zeros,
} from '../state/vector.ts'
import { getOrAdd } from '../structures/support.ts'

/** A sibling in the division. It gets `part` of its demand, between `least` and all of it. */
interface Claimant {
  account: Account
  demand: Amounts
  least: number
  part: number
  /** How fast its part grows as the water rises: weight ÷ dominant share of its demand. */
  rate: number
}

/** A queue's or app's fair share, worked out only when asked for, and only along its path. */
export function fairShareOf(account: Account): Amounts {
  if (account.parent === undefined) return account.pool.capacity
  const parent = account.kind === 'app' ? leafOf(account) : account.parent
  if (parent.sharedOutAt !== account.pool.demandVersion) {
    const whole = fairShareOf(parent)
    if (account.kind === 'app') shareAmongApps(childrenOf(parent).flatMap(childrenOf), whole)
    else share(childrenOf(parent), whole)
    parent.sharedOutAt = account.pool.demandVersion
  }
  return account.fairShare
}

/** Use and pending, cut along its own mix to its maximum, in resources that the pool has. */
function demandOf(account: Account): Amounts {
  if (account.demand !== undefined) return account.demand
  const isParent = account.kind === 'queue' && account.queue.children.size > 0
  const wanted = isParent
    ? childrenOf(account).reduce((sum, child) => addTo(sum, demandOf(child), 1), zeros())
    : plus(account.used, account.pending)
  const present = wanted.map((amount, i) => (at(account.pool.capacity, i) > 0 ? amount : 0))
  const { max } = account.bounds
  // A resource that it may not have at all says nothing of what it can do with the others.
  const allowed = present.map((amount, i) => (limitAt(max, i) > 0 ? amount : 0))
  const scale = Math.min(1, ...allowed.map((amount, i) => (amount ? limitAt(max, i) / amount : 1)))
  const demand = allowed.map((amount) => amount * scale)
  // An app's is not kept, since a change of capacity does not visit apps.
  if (account.kind === 'queue') account.demand = demand
  return demand
}

/** Each priority divides what the more urgent ones leave. */
function shareAmongApps(apps: Account[], whole: Amounts): void {
  const byPriority = new Map<number, Account[]>()
  for (const app of apps) getOrAdd(byPriority, app.app?.priority ?? 0, () => []).push(app)
  let left = whole
  for (const [, peers] of [...byPriority].sort(([a], [b]) => b - a)) left = share(peers, left)
}

/** Weighted max-min on dominant shares. Returns what is left over. */
function share(accounts: Account[], whole: Amounts): Amounts {
  const claimants = accounts.flatMap((account): Claimant[] => {
    account.fairShare = NOTHING
    const demand = demandOf(account)
    const dominant = largestRatio(demand, account.pool.capacity)
    if (dominant === 0) return []
    const ofGuarantee = largestRatio(demand, account.bounds.guarantee ?? NOTHING)
    const least = ofGuarantee > 0 ? Math.min(1, 1 / ofGuarantee) : 0
    return [{ account, demand, least, part: least, rate: account.weight / dominant }]
  })
  // Guarantees that name different resources can together pass the whole in a third.
  const overshoot = largestRatio(total(claimants), whole)
  if (overshoot > 1) for (const each of claimants) each.part = each.least /= overshoot
  const weightless = claimants.filter(({ rate }) => rate === 0)
  const weighted = claimants.filter(({ rate }) => rate > 0)
  fill(weighted, plus(whole, total(weightless), -1))
  for (const each of weightless) {
    each.rate = 1 / largestRatio(each.demand, each.account.pool.capacity)
  }
  fill(weightless, plus(whole, total(weighted), -1))
  for (const { account, demand, part } of claimants) {
    account.fairShare = demand.map((amount) => roundDown(amount * part))
  }
  return plus(whole, total(claimants), -1).map((amount) => Math.max(0, amount))
}

function total(claimants: Claimant[]): Vector {
  return claimants.reduce((sum, { demand, part }) => addTo(sum, demand, part), zeros())
}

function totalAt(claimants: Claimant[], height: number): Vector {
  for (const each of claimants) each.part = Math.min(1, Math.max(each.least, height * each.rate))
  return total(claimants)
}

/** Raises the water until a resource runs out, fixes those that use it, and goes on with the rest. */
function fill(claimants: Claimant[], room: Amounts): void {
  if (claimants.length === 0) return
  const isOver = (sum: Amounts): boolean =>
    sum.some((amount, i) => amount > Math.max(0, at(room, i)) * (1 + 1e-13))
  // Totals are linear between these heights, so the exact one needs no iteration to converge.
  const bends = Float64Array.from(claimants.flatMap((c) => [c.least / c.rate, 1 / c.rate])).sort()
  if (!isOver(totalAt(claimants, Infinity))) return
  let [low, high] = [0, bends.length - 1]
  while (high - low > 1) {
    const middle = (low + high) >> 1
    if (isOver(totalAt(claimants, bends[middle] as number))) high = middle
    else low = middle
  }
  const [lowHeight, highHeight] = [bends[low] as number, bends[high] as number]
  const [below, above] = [totalAt(claimants, lowHeight), totalAt(claimants, highHeight)]
  const ways = above.map((amount, i) => {
    if (amount <= Math.max(0, at(room, i))) return Infinity
    return at(room, i) > at(below, i) ? (at(room, i) - at(below, i)) / (amount - at(below, i)) : 0
  })
  const way = Math.min(...ways)
  if (way === Infinity) return
  totalAt(claimants, lowHeight + way * (highHeight - lowHeight))
  const spent = ways.indexOf(way)
  const fixed = claimants.filter(({ demand }) => at(demand, spent) > 0)
  const rest = claimants.filter(({ demand }) => at(demand, spent) === 0)
  fill(rest, plus(room, total(fixed), -1))
}
