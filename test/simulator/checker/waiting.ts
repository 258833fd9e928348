import { add, isNothing, ms, none, sum } from './amounts.ts'
import type { Books, Scope } from './books.ts'
import { allows, allowsMasters, SLACK } from './limits.ts'
import { type App, type Ask, heldBy, type Model, membersOf, type Node, pendingOf } from './model.ts'
import { affinityAllows, heldUpBy, metByMs, suits, timesInRoom, unheldRoom } from './places.ts'

/** How many of the ask's containers the node has room for, backfill included. */
function roomOn(model: Model, ask: Ask, node: Node): number {
  const free = timesInRoom(ask.size, node)
  if (free === 0 || !suits(model, ask, node)) return 0
  const [hold] = node.holds
  if (hold === undefined) return free
  if (
    ask.runtimeMs < Infinity &&
    node.holds.length === 1 &&
    hold.kind === 'reservation' &&
    hold.ask !== ask
  ) {
    const atMs = metByMs(hold)
    if (atMs < Infinity && model.nowMs + ask.runtimeMs <= atMs) return free
  }
  return timesInRoom(ask.size, unheldRoom(node, ask))
}

/** Is there room in the pool for the ask's next container, or its whole gang? */
export function hasRoom(model: Model, ask: Ask, pool: string): boolean {
  const members = membersOf(ask)
  const planned: Node[] = []
  for (const node of model.nodes) {
    const room = node.pool === pool ? roomOn(model, ask, node) : 0
    if (room === 0) continue
    const count = Math.min(room, members, affinityAllows(model, ask, node, planned))
    for (let i = 0; i < count; i++) planned.push(node)
    const { rack } = node.record.registration
    const together = ask.terms.sameRack
      ? planned.filter(({ record }) => record.registration.rack === rack)
      : planned
    if (together.length >= members) return true
  }
  return false
}

/** The size of the large asks for which the scope may be keeping this one back. */
function keptBack(books: Books, scope: Scope, ask: Ask): number[] {
  const { model } = books
  const kept = none()
  for (const app of model.apps) {
    for (const large of app.asks) {
      if (large.passed === undefined || large === ask || pendingOf(large) === 0) continue
      const isRipe = model.nowMs >= large.passed.atMs + ms(model.config.reservations?.after, 2000)
      if (isRipe && books.homeOf(large).path.at(-1 - large.passed.depth) === scope)
        add(kept, large.size, membersOf(large))
    }
  }
  return kept
}

/** The explain code of a limit that stops the ask's next grant. In doubt, a limit does. */
export function limitInTheWay(
  books: Books,
  ask: Ask,
  place: Scope,
  slack = -SLACK,
): string | undefined {
  const members = membersOf(ask)
  const isHome = place === books.homeOf(ask)
  const traded = isHome ? Math.min(members, heldBy(ask, 'reservation') + heldBy(ask, 'claim')) : 0
  for (const scope of place.path) {
    if (scope.kind === 'user' ? !scope.rules.userLimit : !scope.limit) continue
    const taken = add(add(sum(scope.used, scope.reserved), scope.claimed), ask.size, -traded)
    if (!allows(scope, taken, ask, members, slack))
      return scope.kind === 'user' ? 'userLimit' : 'queueMax'
    const kept = keptBack(books, scope, ask)
    if (!isNothing(kept) && !allows(scope, add(taken, kept), ask, members, slack)) return 'heldBack'
  }
  const leaf = place.path[2]
  if (!ask.terms.master) return undefined
  return allowsMasters(leaf, sum(leaf.masters, ask.size, -traded), ask, members)
    ? undefined
    : 'masterShare'
}

export function isHeldUp(books: Books, ask: Ask, place: Scope): boolean {
  return heldUpBy(ask, (other) => books.placesOf(other).includes(place)) !== undefined
}

export function isPlaceable(books: Books, ask: Ask, place: Scope): boolean {
  return (
    hasRoom(books.model, ask, place.pool) &&
    !isHeldUp(books, ask, place) &&
    !limitInTheWay(books, ask, place)
  )
}

/** Do the limits on running apps, and the apps that it follows, let this one start? */
export function mayStart({ record, scopes }: App): boolean {
  const appsIn = (scope: Scope): App[] => (scope.app ? [scope.app] : scope.children.flatMap(appsIn))
  return (
    !record.job?.after.length &&
    scopes
      .get('')
      .path.slice(2)
      .every((queue) => {
        const { maxRunningApps = Infinity, maxRunningAppsPerUser = Infinity } = queue.config
        if (Math.min(maxRunningApps, maxRunningAppsPerUser) === Infinity) return true
        const running = appsIn(queue).filter(
          (app) => app.record !== record && app.record.state === 'running',
        )
        return (
          running.length < maxRunningApps &&
          running.filter((app) => app.record.user === record.user).length < maxRunningAppsPerUser
        )
      })
  )
}
