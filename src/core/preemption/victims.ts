import { allowedByAffinity } from '../placement/constraints.ts'
import type { Entry } from '../placement/line.ts'
import { fitsIn, type Room, writeOffer } from '../placement/room.ts'
import { couldHave, hasRoom, type Layout } from '../placement/search.ts'
import { fairShareOf } from '../queues/fair-share.ts'
import { limitOf, takenBy } from '../queues/limits.ts'
import { type Account, leafOf, pathOf } from '../state/account.ts'
import { type Container, isLeaving } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Hold, Node } from '../state/node.ts'
import { type Amounts, at, largestRatio, limitAt, NOTHING, plus, zeros } from '../state/vector.ts'
import { getOrAdd } from '../structures/support.ts'
import {
  type Ground,
  groundsBetween,
  isGuaranteed,
  isWithin,
  mayGain,
  mayLose,
  settledUse,
} from './entitlement.ts'
import { Trial, takeAll, withItsGang } from './trial.ts'

/** On a larger cluster, the cheapest of this many nodes that would do is taken. */
const NODES_WEIGHED = 32

export interface Plan {
  layout: Layout
  victims: Container[]
}

/** Compared in order: app masters, victims within their own queue's guarantee, work, size. */
type Cost = [masters: number, underGuarantee: number, work: number, size: number]

/** Looks for the victims whose room would fit one ask's next container, or its whole gang. */
export class VictimSearch {
  /** Containers and nodes looked at. */
  work = 0
  /** When a container that was too young to take comes of age. */
  retryAtMs = Infinity
  readonly #cluster: Cluster
  readonly #entry: Entry
  readonly #trial = new Trial()
  readonly #layout: Layout = new Map()
  readonly #grounds = new Map<Account, Ground[]>()
  readonly #gain: Amounts
  #members = 0

  constructor(cluster: Cluster, entry: Entry) {
    this.#cluster = cluster
    this.#entry = entry
    this.#gain = plus(NOTHING, entry.ask.size.amounts, entry.ask.members)
  }

  plan(): Plan | undefined {
    const { shape } = this.#entry
    // With room free, it waits only for a limit that those already leaving will lift.
    if (!shape.terms.gang && this.#limitsPassed().length === 0 && hasRoom(shape)) return undefined
    const racks = shape.terms.sameRack ? [...shape.pool.racks.values()] : [shape.pool.nodes]
    for (const nodes of racks) {
      while (this.#members < shape.members && this.#placeMember(nodes));
      const victims = [...this.#trial.reversed]
      if (this.#members === shape.members) return { layout: this.#layout, victims }
      this.#trial.toggle(victims)
      this.#layout.clear()
      this.#members = 0
    }
    return undefined
  }

  #placeMember(among: ReadonlySet<Node>): boolean {
    let best: { node: Node; victims: Container[]; cost: Cost } | undefined
    let weighed = 0
    for (const node of this.#nodesInTurn(among)) {
      const victims = this.#victimsOn(node)
      if (victims === undefined) continue
      const cost = this.#costOf(victims)
      const difference = best?.cost.map((part, i) => (cost[i] as number) - part).find(Boolean)
      if (best === undefined || (difference ?? 0) < 0) best = { node, victims, cost }
      if (++weighed === NODES_WEIGHED || victims.length === 0) break
    }
    if (best === undefined) return false
    this.#trial.toggle(best.victims)
    this.#layout.set(best.node, (this.#layout.get(best.node) ?? 0) + 1)
    this.#members++
    return true
  }

  /** Each search goes on where the last one stopped, so none walks the same nodes in vain. */
  #nodesInTurn(among: ReadonlySet<Node>): Iterable<Node> {
    const { pool, pinned } = this.#entry.shape
    if (pinned !== undefined) return [pinned]
    return among === pool.nodes && among.size > NODES_WEIGHED ? pool.nodes.inTurn() : among
  }

  /** The fewest victims that this node would cost; undefined if it will not do. */
  #victimsOn(node: Node): Container[] | undefined {
    this.work += 1 + node.containers.length
    if (!this.#mayClaim(node)) return undefined
    const candidates = node.containers.filter((container) => this.#isCandidate(container))
    const isGang = !!this.#entry.shape.terms.gang
    if (this.#isEnough(node)) {
      return isGang || this.#hasGroundOn(node) ? [] : undefined
    }
    if (candidates.length === 0) return undefined
    const lacked = this.#lacked(node)
    const picked: Container[][] = []
    let isEnough = false
    for (const container of this.#inOrderOfTaking(candidates)) {
      if (this.#trial.isGone(container) || !this.#helps(container, node)) continue
      const unit = withItsGang(this.#cluster, container).filter((c) => !this.#trial.isGone(c))
      this.#trial.toggle(unit)
      if (!this.#mayTake(container, lacked)) this.#trial.toggle(unit)
      else {
        picked.push(unit)
        isEnough = this.#isEnough(node)
        if (isEnough) break
      }
    }
    const needed = !isEnough
      ? picked
      : picked.reverse().filter((unit) => this.#isNeeded(unit, node))
    const victims = needed.flat()
    // A later victim may have brought an earlier one's queue down to its due.
    const isOwed = isEnough && victims.every((each) => this.#mayTake(each, lacked))
    this.#trial.toggle(victims)
    return isOwed ? victims : undefined
  }

  /** Puts the unit back if the ask fits without it. */
  #isNeeded(unit: Container[], node: Node): boolean {
    this.#trial.toggle(unit)
    if (this.#isEnough(node)) return false
    this.#trial.toggle(unit)
    return true
  }

  #mayClaim(node: Node): boolean {
    const { shape } = this.#entry
    if (!couldHave(shape, node)) return false
    if (node.reservation !== undefined && this.#isProtected(node.reservation)) return false
    if (shape.terms.affinity === undefined) return true
    const here = this.#layout.get(node) ?? 0
    const claimed = [...(this.#entry.ask.holds ?? [])].filter(({ kind }) => kind === 'claim')
    const others = [...this.#layout, ...claimed.map(({ node, count }) => [node, count] as const)]
    const sum = (isThere: (other: Node) => boolean): number =>
      others.reduce((total, [other, count]) => total + (isThere(other) ? count : 0), 0)
    const inRack = sum((other) => other.rack === node.rack && other !== node)
    return (
      allowedByAffinity(shape, node, inRack) >
      Math.max(
        here,
        sum((other) => other === node),
      )
    )
  }

  /** A reservation stands if its queue, with the reservation counted, is within its due. */
  #isProtected({ ask }: Hold): boolean {
    const { account } = ask.entries[0] as Entry
    if (account.queue === this.#entry.account.queue) return false
    const grounds = this.#groundsAgainst(account)
    const isDue = ({ victim, victimDue }: Ground): boolean =>
      isWithin(victim, victimDue, ask.size.amounts)
    return grounds.every(isDue)
  }

  #groundsAgainst(account: Account): Ground[] {
    return getOrAdd(this.#grounds, account, () =>
      groundsBetween(this.#entry, account).filter((ground) => mayGain(ground, this.#gain)),
    )
  }

  /** Room that costs no new victim may still be held only against those that it could preempt. */
  #hasGroundOn(node: Node): boolean {
    const leaving = node.containers.filter(isLeaving)
    const reserver = node.reservation?.ask.entries[0]?.account
    const needed = this.#gain.map((amount) => amount > 0)
    const displaces = reserver !== undefined && this.#groundsAgainst(reserver).length > 0
    return displaces || leaving.some((container) => this.#mayTake(container, needed))
  }

  #isCandidate(container: Container): boolean {
    const { account, grantedAtMs, state } = container
    if (state === 'stopping' || this.#trial.isGone(container)) return false
    // It would be of no use to evict what the ask must be near.
    const { tags } = container.ask.terms
    if (this.#entry.ask.terms.affinity?.some(({ tag, min }) => min && tags?.includes(tag)))
      return false
    const isOver = ({ victim, victimDue }: Ground): boolean =>
      mayLose(victim, victimDue, container.size.amounts)
    if (!this.#groundsAgainst(account).some(isOver)) return false
    const safeUntilMs = grantedAtMs + account.queue.settings.minRuntimeMs
    if (safeUntilMs > this.#cluster.nowMs) this.retryAtMs = Math.min(this.retryAtMs, safeUntilMs)
    return safeUntilMs <= this.#cluster.nowMs
  }

  /** App masters last; the queues and then the apps furthest over their share first; the newest. */
  #inOrderOfTaking(containers: Container[]): Container[] {
    const overs = new Map<Account, number>()
    const over = (account: Account): number =>
      getOrAdd(overs, account, () => {
        const due = account.app ? account.pool.capacity : fairShareOf(account)
        return largestRatio(settledUse(account), due) || Infinity
      })
    return containers.sort(
      (a, b) =>
        Number(!!a.ask.terms.master) - Number(!!b.ask.terms.master) ||
        Number(isUnderGuarantee(a)) - Number(isUnderGuarantee(b)) ||
        over(leafOf(b.account)) - over(leafOf(a.account)) ||
        a.ask.app.priority - b.ask.app.priority ||
        over(b.account) - over(a.account) ||
        b.id - a.id,
    )
  }

  #roomLeft(node: Node): Room | undefined {
    this.work += node.containers.length
    const room = this.#trial.roomAfter(node)
    const planned = this.#layout.get(node) ?? 0
    return room && takeAll(room, this.#entry.ask.size.amounts, planned) ? room : undefined
  }

  #limitsPassed(): Account[] {
    const count = this.#members + 1
    const { reservedCount, terms } = this.#entry.ask
    const credit = terms.gang ? reservedCount : Math.min(1, reservedCount)
    return this.#trial.limitsPassed(this.#entry, count, credit)
  }

  #isEnough(node: Node): boolean {
    const room = this.#roomLeft(node)
    const fitsHere = room !== undefined && fitsIn(room, this.#entry.ask.size.amounts)
    return fitsHere && this.#limitsPassed().length === 0
  }

  /** For each resource, whether the ask lacks it on this node or under a limit. */
  #lacked(node: Node): boolean[] {
    const offer = writeOffer(zeros(), this.#roomLeft(node) ?? { free: zeros(), gpus: [] })
    const limits = this.#limitsPassed()
    const lacksHeadroom = (account: Account, i: number): boolean =>
      at(takenBy(account), i) + at(this.#gain, i) > limitAt(limitOf(account), i)
    return this.#entry.ask.size.amounts.map(
      (amount, i) =>
        amount > 0 && (amount > at(offer, i) || limits.some((each) => lacksHeadroom(each, i))),
    )
  }

  #helps(container: Container, node: Node): boolean {
    const room = this.#roomLeft(node)
    if (room !== undefined && fitsIn(room, this.#entry.ask.size.amounts)) {
      const path = pathOf(container.account)
      if (!this.#limitsPassed().some((account) => path.includes(account))) return false
    }
    return this.#lacked(node).some((isLacked, i) => isLacked && at(container.size.amounts, i) > 0)
  }

  /** With the container already taken in the trial, does some ground still hold? */
  #mayTake({ account, size }: Container, lacked: boolean[]): boolean {
    const namesLack = (due: Amounts = NOTHING): boolean =>
      lacked.some((isLacked, i) => isLacked && at(due, i) > 0)
    return this.#groundsAgainst(account).some(({ victim, victimDue, claimantDue, isGuarantee }) => {
      const loss = this.#trial.lossOf(victim)
      if (!mayLose(victim, victimDue, loss)) return false
      // One that is exactly at its due in some other resource could take this straight back.
      if (isWithin(victim, victimDue, plus(size.amounts, loss, -1))) return false
      if (isGuarantee) return namesLack(claimantDue)
      return !namesLack(victim.bounds.guarantee) || !isGuaranteed(victim, size.amounts, loss)
    })
  }

  #costOf(victims: Container[]): Cost {
    const cost: Cost = [0, 0, 0, 0]
    for (const victim of victims) {
      const size = largestRatio(victim.size.amounts, victim.account.pool.capacity)
      cost[0] += Number(!!victim.ask.terms.master)
      cost[1] += Number(isUnderGuarantee(victim))
      cost[2] += size * (this.#cluster.nowMs - victim.grantedAtMs)
      cost[3] += size
    }
    return cost
  }
}

/** Losing it would take its own leaf below its guarantee, though its branch is above. */
function isUnderGuarantee({ account, size }: Container): boolean {
  const leaf = leafOf(account)
  return !mayLose(leaf, leaf.bounds.guarantee ?? NOTHING, size.amounts)
}
