import type { Entry } from '../placement/line.ts'
import { copyRoom, fitsIn, giveBack, type Room, take } from '../placement/room.ts'
import { allowanceOver, hasLimit, takenBy } from '../queues/limits.ts'
import { type Account, pathOf } from '../state/account.ts'
import { type Container, isLeaving } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Node } from '../state/node.ts'
import { type Amounts, addTo, NOTHING, plus, type Vector } from '../state/vector.ts'

/** The container and, if it is in a gang, the members not yet stopping: they are preempted whole. */
export function withItsGang(cluster: Cluster, container: Container): Container[] {
  const { gang } = container
  if (gang === undefined) return [container]
  const members = gang.peers.flatMap((_, rank) => cluster.containers.get(gang.first + rank) ?? [])
  return members.filter((member) => member === container || member.state !== 'stopping')
}

/**
 * The cluster as it would be if some containers' fates were reversed: further victims taken, or
 * warned ones spared. Nothing real changes, so no order is disturbed while victims are chosen.
 */
export class Trial {
  readonly reversed = new Set<Container>()
  readonly #losses = new Map<Account, Vector>()

  toggle(containers: readonly Container[]): void {
    for (const container of containers) {
      const sign = this.isGone(container) ? -1 : 1
      if (!this.reversed.delete(container)) this.reversed.add(container)
      for (let at: Account | undefined = container.account; at !== undefined; at = at.parent) {
        this.#losses.set(at, plus(this.lossOf(at), container.size.amounts, sign))
      }
    }
  }

  isGone(container: Container): boolean {
    return isLeaving(container) !== this.reversed.has(container)
  }

  /** What the account loses beyond those already leaving. */
  lossOf(account: Account): Amounts {
    return this.#losses.get(account) ?? NOTHING
  }

  /** The node's room once all have left and its claims are met; undefined if they cannot be. */
  roomAfter(node: Node): Room | undefined {
    const room = copyRoom(node)
    for (const container of node.containers) if (this.isGone(container)) giveBack(room, container)
    for (const { ask, count } of node.claims) {
      if (!takeAll(room, ask.size.amounts, count)) return undefined
    }
    return room
  }

  /**
   * The limits that would stop `count` more for the entry once all have left. `credit` is how
   * many of its containers are charged already, by holds that these would replace.
   */
  limitsPassed({ account, ask }: Entry, count: number, credit: number): Account[] {
    return pathOf(account).filter((at) => {
      if (!hasLimit(at)) return false
      const taken = addTo(addTo(takenBy(at), at.leaving, -1), this.lossOf(at), -1)
      addTo(taken, ask.size.amounts, -credit)
      return allowanceOver(at, taken, ask.size.amounts, !!ask.terms.gang) < count
    })
  }
}

export function takeAll(room: Room, size: Amounts, count: number): boolean {
  for (let taken = 0; taken < count; taken++) {
    if (!fitsIn(room, size)) return false
    take(room, size)
  }
  return true
}
