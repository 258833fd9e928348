import {
  type Amounts,
  add,
  build,
  isNothing,
  level,
  none,
  read,
  sum,
  timesIn,
  WIDTH,
  whole,
} from './amounts.ts'
import type { Scope } from './books.ts'
import type { Ask } from './model.ts'

/** Two ways of dividing may round a share apart by this many MiB or thousandths. */
export const SLACK = 3

function demandOf(scope: Scope): Amounts {
  const isParent = scope.children[0]?.kind === 'queue'
  const wanted = isParent
    ? scope.children.reduce((all, child) => add(all, demandOf(child)), none())
    : sum(scope.used, scope.pending)
  const usable = build((i) => (scope.capacity[i] > 0 && scope.max[i] > 0 ? wanted[i] : 0))
  return add(none(), usable, 1 / Math.max(1, level(usable, scope.max)))
}

interface Taker {
  scope: Scope
  demand: Amounts
  /** Of its demand. */
  part: number
  dominant: number
}

/** Raises all parts together, by weight, until each has its demand or lacks a resource. */
function pour(takers: Taker[], left: Amounts, weightOf: (scope: Scope) => number): void {
  const rateOf = ({ scope, dominant }: Taker) => weightOf(scope) / dominant
  let open = takers.filter((taker) => taker.part < 1 && rateOf(taker) > 0)
  for (let height = 0; open.length > 0; ) {
    const rising = open.filter((taker) => taker.part / rateOf(taker) <= height + 1e-12)
    const speed = rising.reduce((all, taker) => add(all, taker.demand, rateOf(taker)), none())
    let rise = Infinity
    for (const taker of open)
      rise = Math.min(rise, (rising.includes(taker) ? 1 : taker.part) / rateOf(taker) - height)
    for (let i = 0; i < WIDTH; i++)
      if (speed[i] > 0) rise = Math.min(rise, Math.max(0, left[i]) / speed[i])
    height += rise
    add(left, speed, -rise)
    for (const taker of rising) taker.part += rise * rateOf(taker)
    open = open.filter(
      ({ part, demand }) =>
        part < 1 - 1e-10 && demand.every((amount, i) => amount === 0 || left[i] > 1e-7),
    )
  }
}

/** Takes each scope's share out of `left`. */
function divide(scopes: Scope[], left: Amounts): void {
  const takers = scopes.map((scope): Taker => {
    const demand = demandOf(scope)
    const ofGuarantee = level(demand, scope.guarantee)
    const part = isNothing(demand) ? 1 : ofGuarantee > 0 ? Math.min(1, 1 / ofGuarantee) : 0
    return { scope, demand, part, dominant: level(demand, scope.capacity) }
  })
  const promised = takers.reduce((all, { demand, part }) => add(all, demand, part), none())
  const overshoot = Math.max(1, level(promised, left))
  for (const taker of takers) if (taker.dominant > 0) taker.part /= overshoot
  add(left, promised, -1 / overshoot)
  const weightOf = ({ kind, config }: Scope) => (kind === 'app' ? 1 : (config.weight ?? 1))
  pour(takers, left, weightOf)
  pour(takers, left, (scope) => Number(weightOf(scope) === 0))
  for (const { scope, demand, part } of takers) scope.share = build((i) => whole(demand[i] * part))
}

/** Of a queue or an app. */
export function fairShare(scope: Scope): Amounts {
  if (scope.parent === undefined) return scope.capacity
  if (scope.share !== undefined) return scope.share
  if (scope.kind === 'queue') divide(scope.parent.children, fairShare(scope.parent).slice())
  else {
    const apps = scope.path[2].children.flatMap(({ children }) => children)
    const left = fairShare(scope.path[2]).slice()
    const priorities = new Set(apps.map(({ app }) => app.record.priority))
    for (const priority of [...priorities].sort((a, b) => b - a)) {
      divide(
        apps.filter(({ app }) => app.record.priority === priority),
        left,
      )
    }
  }
  return scope.share
}

/** A queue's maximum or a user's limit. `slack` widens what comes from a fair share. */
export function limitOf(scope: Scope, slack: number): Amounts | undefined {
  if (scope.kind !== 'user' || scope.rules.userLimit === undefined) return scope.limit
  const { factor, minPercent, max = {}, weights } = scope.rules.userLimit
  const leaf = scope.parent
  const weightOf = ({ name }: Scope) => weights?.[name] ?? 1
  const limit = read(max, Infinity)
  const cap = (base: Amounts, times: number, more: number) => {
    for (let i = 0; i < WIDTH; i++)
      if (base[i] > 0) limit[i] = Math.min(limit[i], whole(base[i] * times) + more)
  }
  if (factor !== undefined) cap(leaf.guarantee, factor * weightOf(scope), 0)
  const rivals = leaf.children.filter((user) => user !== scope && !isNothing(user.pending))
  if (minPercent === undefined || rivals.length === 0) return limit
  const allWeight = rivals.reduce((all, user) => all + weightOf(user), weightOf(scope))
  const part = weightOf(scope) * Math.max(minPercent / 100, 1 / allWeight)
  if (part < 1) cap(fairShare(leaf), part, slack)
  return limit
}

/** May the scope, having `taken`, add this many of the ask's containers? */
export function allows(
  scope: Scope,
  taken: Amounts,
  ask: Ask,
  count: number,
  slack: number,
): boolean {
  const limit = limitOf(scope, slack)
  if (limit === undefined || timesIn(ask.size, sum(limit, taken, -1)) >= count) return true
  const isFirst = scope.kind === 'user' && count === 1 && !ask.terms.gang && isNothing(taken)
  return isFirst && timesIn(ask.size, read(scope.rules.userLimit.max ?? {}, Infinity)) > 0
}

/** May app masters in the leaf, having `taken`, add this many? The first always may. */
export function allowsMasters(leaf: Scope, taken: Amounts, ask: Ask, count: number): boolean {
  const percent =
    leaf.rules.maxMasterPercent ??
    (ask.app.record.job && ask.id === 'tasks' && !ask.grows ? 50 : 100)
  if (!ask.terms.master || percent === 100 || isNothing(taken)) return true
  const room = build(
    (i) =>
      whole(
        ((leaf.capacity[i] === 0 ? Infinity : Math.min(leaf.capacity[i], leaf.max[i])) * percent) /
          100,
      ) - taken[i],
  )
  return timesIn(ask.size, room) >= count
}
