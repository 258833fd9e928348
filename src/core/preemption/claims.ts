import { warn } from '../calls/container-life.ts'
import { limitsInTheWay } from '../placement/headroom.ts'
import type { Entry } from '../placement/line.ts'
import { findLayout } from '../placement/search.ts'
import { hasLimit } from '../queues/limits.ts'
import { dropHold, dropHolds, entryOf, firstHold } from '../reservations/holds.ts'
import { pathOf } from '../state/account.ts'
import type { Container } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { graceMsOf } from '../state/deadlines.ts'
import type { Hold, Node } from '../state/node.ts'
import { NOTHING } from '../state/vector.ts'
import { groundsBetween, mayGain, mayLose } from './entitlement.ts'
import { Trial, withItsGang } from './trial.ts'
import type { Plan } from './victims.ts'

// Victims belong to a node, not to one claim: together they make room for all the claims there.

export function claim(cluster: Cluster, entry: Entry, plan: Plan): void {
  const { ask } = entry
  const { layout, victims } = displaceGang(cluster, entry, plan) ?? plan
  const displaced = [...layout.keys()].flatMap((node) => node.reservation ?? [])
  const replacesOwn = displaced.some((hold) => hold.ask === ask)
  dropHolds(cluster, ask.terms.gang ? [...displaced, ...(ask.holds ?? [])] : displaced)
  const reservation = replacesOwn ? undefined : firstHold(ask, 'reservation')
  if (reservation !== undefined) dropHold(cluster, reservation)
  for (const [node, count] of layout)
    record(cluster, ['held', ask.number, node.number, 'claim', count])
  for (const victim of victims)
    warn(cluster, victim, 'preemption', cluster.nowMs + graceMsOf(victim))
}

/** A gang that loses one reserved node loses them all, and the room on those may need no victim. */
function displaceGang(cluster: Cluster, entry: Entry, { layout, victims }: Plan): Plan | undefined {
  const { ask, shape } = entry
  const gang = shape.pool.reservingGang
  if (gang === undefined || gang === ask || victims.length === 0) return undefined
  if (![...layout.keys()].some((node) => node.reservation?.ask === gang)) return undefined
  const nodes = [...(gang.holds ?? [])].map(({ node }) => node)
  dropHolds(cluster, gang.holds)
  if (limitsInTheWay(cluster, entry) !== undefined) return undefined
  const node = ask.terms.gang ? undefined : nodes.find(shape.accept)
  const free = ask.terms.gang ? findLayout(shape) : node && new Map([[node, 1]])
  return free && { layout: free, victims: [] }
}

function isWithinLimits(trial: Trial, claimed: Hold): boolean {
  const { members } = claimed.ask
  return trial.limitsPassed(entryOf(claimed), members, members).length === 0
}

function isCovered(trial: Trial, node: Node): boolean {
  if (node.claims.length === 0) return true
  return (
    trial.roomAfter(node) !== undefined && node.claims.every((each) => isWithinLimits(trial, each))
  )
}

/** A claim elsewhere may count on the headroom that this node's victim frees. */
function isNeededElsewhere(sparing: Trial, { node, account }: Container): boolean {
  if (node.claims.length === 0 || !pathOf(account).some(hasLimit)) return false
  const asIs = new Trial()
  for (const claimed of node.pool.claims) {
    if (!isWithinLimits(sparing, claimed) && isWithinLimits(asIs, claimed)) return true
  }
  return false
}

/** Once its process has been signalled to wind up, a warning cannot be taken back. */
function maySpare({ detail, state }: Container): boolean {
  const warning = detail?.warning
  return warning?.cause === 'preemption' && !warning.isSignalled && state !== 'stopping'
}

function spare(cluster: Cluster, unit: Container[]): void {
  for (const container of unit) record(cluster, ['spared', container.id])
}

/** Drops the node's claims that its victims would no longer meet, and spares victims not needed. */
export function settleClaims(cluster: Cluster, node: Node): void {
  if (node.claims.length === 0 && node.warnedCount === 0) return
  while (!isCovered(new Trial(), node)) dropHolds(cluster, node.claims.slice(-1))
  const mostValuableFirst = (a: Container, b: Container): number =>
    Number(!!b.ask.terms.master) - Number(!!a.ask.terms.master) || a.id - b.id
  for (const victim of node.containers.filter(maySpare).sort(mostValuableFirst)) {
    const unit = withItsGang(cluster, victim)
    if (!unit.every(maySpare)) continue
    const trial = new Trial()
    trial.toggle(unit)
    const isSpare = (member: Container): boolean =>
      isCovered(trial, member.node) && !isNeededElsewhere(trial, member)
    if (unit.every(isSpare)) spare(cluster, unit)
  }
}

/** Spares a victim if no claim on its node would take it as things now stand. */
export function reconsider(cluster: Cluster, victim: Container): void {
  const unit = withItsGang(cluster, victim)
  if (!unit.every(maySpare)) return
  const isStillDue = (claimed: Hold): boolean =>
    !entryOf(claimed).account.queue.settings.isObserving &&
    groundsBetween(entryOf(claimed), victim.account).some(
      (ground) => mayGain(ground, NOTHING) && mayLose(ground.victim, ground.victimDue, NOTHING),
    )
  if (unit.some(({ node }) => node.claims.some(isStillDue))) return
  spare(cluster, unit)
  for (const { node } of unit) settleClaims(cluster, node)
}

/**
 * At a victim's deadline. Claims that were each sound may together undo one another's grounds, and
 * would then be made and withdrawn for ever, so a container is reprieved only once.
 */
export function reconsiderOnce(cluster: Cluster, victim: Container): void {
  // Its claim may have gone earlier in this tick, or in a pass that was cut.
  for (const { node } of withItsGang(cluster, victim)) {
    if (node.news !== 'none') settleClaims(cluster, node)
  }
  const { reprieved } = victim.node.pool
  if (reprieved.has(victim) || !maySpare(victim)) return
  reprieved.add(victim)
  reconsider(cluster, victim)
}
