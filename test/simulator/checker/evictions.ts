import { type Amounts, add, build, fail, isNothing, level, ms, none, sum } from './amounts.ts'
import type { Books, Scope } from './books.ts'
import { allows, fairShare, limitOf, SLACK } from './limits.ts'
import {
  type Ask,
  type Container,
  isLeaving,
  membersOf,
  type Node,
  nameOf,
  pendingOf,
} from './model.ts'
import { affinityAllows, canPack, claimedSizes, roomWithout, suits } from './places.ts'
import { hasRoom, isHeldUp, limitInTheWay } from './waiting.ts'

function settled({ used, claimed, leaving }: Scope): Amounts {
  return add(sum(used, claimed), leaving, -1)
}

function widened(due: Amounts, slack: number): Amounts {
  return build((i) => (due[i] > SLACK ? due[i] + slack : due[i]))
}

/** The ground on which `home` may take `victim`, one of `victims`, for a gain; if there is one. */
function groundFor(
  home: Scope,
  gain: Amounts,
  victim: Container,
  victims: Container[],
): string | undefined {
  const other = victim.ask.app.scopes.get(home.pool)
  const { mode = 'guarantee', observe } = home.rules.preemption
  if (other === home || mode === 'off' || observe || !other.rules.preemption.preemptible)
    return undefined
  const shared = home.path.find((scope) => other.path.includes(scope))
  const [ours, theirs] = [home, other].map(({ path }) => path[path.indexOf(shared) - 1])
  const staysWithin = (scope: Scope, due: Amounts) =>
    !isNothing(due) && level(add(settled(scope), gain), due) <= 1
  const staysAbove = (scope: Scope, due: Amounts) => {
    const lost = victims.filter(({ ask }) => ask.app.scopes.get(home.pool).path.includes(scope))
    const left = lost.reduce(
      (all, { size, node }) => add(all, size, node.pool === home.pool ? -1 : 0),
      settled(scope),
    )
    return isNothing(due) || (level(left, due) >= 1 && level(sum(left, victim.size), due) > 1)
  }
  const isFair = (a: Scope, b: Scope) =>
    staysWithin(a, widened(fairShare(a), SLACK)) && staysAbove(b, widened(fairShare(b), -SLACK))
  if (ours.kind === 'queue') {
    if (staysWithin(ours, ours.guarantee) && staysAbove(theirs, theirs.guarantee))
      return 'a guarantee'
    return mode === 'fair' && isFair(ours, theirs) ? "a queue's fair share" : undefined
  }
  if (mode !== 'fair') return undefined
  const limit = ours.kind === 'user' ? limitOf(theirs, -SLACK) : undefined
  if (limit && staysAbove(theirs, limit)) return 'a user over the limit'
  return home.rules.order !== 'fifo' && isFair(home, other) ? "an app's fair share" : undefined
}

function isOfAge(books: Books, { ask, grantedAtMs }: Container): boolean {
  return (
    books.model.nowMs >= grantedAtMs + ms(ask.app.scopes.get('').rules.preemption.minRuntime, 0)
  )
}

function ripeAtMs(ask: Ask, home: Scope): number {
  return ask.sinceMs + ms(home.rules.preemption.after, 30_000)
}

/** Judges one decision to preempt, before it is applied. Returns the grounds that it had. */
export function checkClaim(books: Books, ask: Ask, nodes: Node[], victims: Container[]): string[] {
  const { model } = books
  const home = books.homeOf(ask)
  const isGone = (container: Container) => isLeaving(container) || victims.includes(container)
  if (nodes.length !== membersOf(ask)) fail('gang whole', `${nameOf(ask)} claims ${nodes.length}`)
  if (model.nowMs < ripeAtMs(ask, home)) fail('preemption waits', nameOf(ask))
  for (const node of new Set(nodes)) {
    const sizes = [
      ...claimedSizes(node),
      ...nodes.filter((each) => each === node).map(() => ask.size),
    ]
    if (canPack(sizes, roomWithout(node, isGone))) continue
    fail('claimant fits', `${nameOf(ask)} would not fit on ${node.record.id}`)
  }
  for (const scope of home.path) {
    const lost = victims.filter((each) =>
      each.ask.app.scopes.get(each.node.pool).path.includes(scope),
    )
    const taken = lost.reduce(
      (all, { size }) => add(all, size, -1),
      add(settled(scope), scope.reserved),
    )
    if (!allows(scope, taken, ask, nodes.length, SLACK))
      fail('claimant fits', `${nameOf(ask)} would pass the limit of ${scope}`)
  }
  return victims.map((victim) => {
    const gang = model.gangOf(victim)
    // A member that is stuck in its stop frees no room, but cannot be stopped again.
    if (!gang.every((each) => isGone(each) || each.state === 'stopping'))
      fail('gang whole', `c${victim.id} is preempted without its gang`)
    if (!gang.some(({ node }) => nodes.includes(node)))
      fail('victim helps', `c${victim.id} is elsewhere`)
    if (!isOfAge(books, victim)) fail('minimum run time', `c${victim.id}`)
    const ground = groundFor(home, add(none(), ask.size, nodes.length), victim, victims)
    return ground ?? fail('entitled', `${nameOf(ask)} has no ground to take c${victim.id}`)
  })
}

/** An ask with free room evicts only those who are under a limit of its own. */
export function checkVictimsNeeded(books: Books, ask: Ask, victims: Container[]): void {
  const home = books.homeOf(ask)
  if (ask.terms.gang || ask.holds.length > 0 || victims.length === 0) return
  const liftsLimit = ({ ask: { app } }: Container) =>
    app.scopes.get(home.pool).path.some((scope) => home.path.includes(scope) && limitOf(scope, 0))
  if (hasRoom(books.model, ask, home.pool) && !victims.some(liftsLimit))
    fail('victim helps', `${nameOf(ask)} has free room`)
}

export function hasClaimant(books: Books, victim: Container): boolean {
  return books.model
    .gangOf(victim)
    .some(({ node }) => node.holds.some(({ kind }) => kind === 'claim'))
}

/** Held room will be enough, and no warning that could be withdrawn is for nobody. */
export function checkClaimsOn(books: Books, node: Node): void {
  if (
    node.holds.some(({ kind }) => kind === 'claim') &&
    !canPack(claimedSizes(node), roomWithout(node, isLeaving))
  ) {
    fail('claimant fits', `the victims on ${node.record.id} will not meet its claims`)
  }
  for (const victim of node.containers) {
    if (victim.warning?.cause !== 'preemption' || hasClaimant(books, victim)) continue
    const isTooLate = books.model
      .gangOf(victim)
      .some(({ state, warning }) => state === 'stopping' || warning?.isSignalled)
    if (!isTooLate) fail('warning withdrawn', `c${victim.id} is a victim with no claimant`)
  }
}

/** At rest, no ask is left waiting that one victim on one unheld node would give its guarantee. */
export function checkNothingOwed(books: Books, ask: Ask): void {
  const { model } = books
  const home = books.homeOf(ask)
  if (pendingOf(ask) === 0 || ask.terms.gang || model.nowMs < ripeAtMs(ask, home) + 10_000) return
  if (isHeldUp(books, ask, home) || limitInTheWay(books, ask, home)) return
  for (const victim of model.containers) {
    const { node } = victim
    if (victim.gang || node.pool !== home.pool || node.holds.length > 0 || !isOfAge(books, victim))
      continue
    if (!suits(model, ask, node) || affinityAllows(model, ask, node) < 1) continue
    // An ask never evicts what it must be near.
    if (ask.terms.affinity?.some(({ tag, min }) => min && victim.ask.terms.tags?.includes(tag)))
      continue
    if (
      !canPack(
        [ask.size],
        roomWithout(node, (each) => each === victim),
      )
    )
      continue
    const ours = home.path.findLast(
      (scope) => !victim.ask.app.scopes.get(home.pool).path.includes(scope),
    )
    const isLacked = ours?.guarantee.some(
      (due, i) => due > 0 && ask.size[i] > Math.max(0, node.free[i]),
    )
    if (isLacked && groundFor(home, ask.size, victim, [victim]) === 'a guarantee') {
      fail('guarantee reclaimed', `${nameOf(ask)} could have the room of c${victim.id}`)
    }
  }
}
