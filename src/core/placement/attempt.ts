import { LIMITS } from '../../protocol/limits.ts'
import { allowanceOver, takenBy } from '../queues/limits.ts'
import { reserve } from '../reservations/reserve.ts'
import type { Account } from '../state/account.ts'
import type { App } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { type Amounts, GPU, isZero, timesFit } from '../state/vector.ts'
import { grant, grantGang } from './grant.ts'
import { allowanceOf, limitsInTheWay, noteBlocked } from './headroom.ts'
import type { Entry } from './line.ts'
import { canBeHeld, findLayout, findNode } from './search.ts'
import { markFull } from './shapes.ts'

/** How an attempt ended. `level` is how much of the line the skip speaks for. */
export type Outcome =
  | { kind: 'allocated' | 'reserved' }
  | { kind: 'skipped'; level: 'locality'; reason: 'waitingForPreferred' }
  | { kind: 'skipped'; level: 'ask'; reason: 'noRoom' | 'noSuchNode' }
  | { kind: 'skipped'; level: 'ask' | 'queue'; reason: 'limit'; account: Account }
  | { kind: 'skipped'; level: 'app'; reason: 'eventsUnacknowledged'; account: Account }

const ALLOCATED: Outcome = { kind: 'allocated' }
const RESERVED: Outcome = { kind: 'reserved' }
const NO_ROOM: Outcome = { kind: 'skipped', level: 'ask', reason: 'noRoom' }
const NO_SUCH_NODE: Outcome = { kind: 'skipped', level: 'ask', reason: 'noSuchNode' }
const NOT_LOCAL: Outcome = { kind: 'skipped', level: 'locality', reason: 'waitingForPreferred' }

/** How many more grants the app may have before it must acknowledge some. */
export function eventAllowance(app: App): number {
  return LIMITS.unacknowledgedEvents - app.outbox.events.length
}

/** Tries the ask that is next in line: its app, its limits, free room, then a reservation. */
export function attempt(cluster: Cluster, entry: Entry): Outcome {
  const { ask, shape } = entry
  if (eventAllowance(ask.app) <= 0) {
    return { kind: 'skipped', level: 'app', reason: 'eventsUnacknowledged', account: entry.account }
  }
  const account = limitsInTheWay(cluster, entry)?.[0]
  if (account !== undefined) {
    if (isSpent(account)) return { kind: 'skipped', level: 'queue', reason: 'limit', account }
    noteBlocked(entry, account)
    return { kind: 'skipped', level: 'ask', reason: 'limit', account }
  }
  if (place(cluster, entry)) return ALLOCATED
  markFull(shape)
  if (shape.reach !== 'any') return NOT_LOCAL
  if (!canBeHeld(shape)) return NO_SUCH_NODE
  return reserve(cluster, entry) ? RESERVED : NO_ROOM
}

/** Nothing in line beneath the account fits its limit, or has room held to trade in. */
export function isSpent(account: Account): boolean {
  if (!isZero(account.reserved) || !isZero(account.claimed)) return false
  return allowanceOver(account, takenBy(account), account.smallest as Amounts, false) === 0
}

function place(cluster: Cluster, entry: Entry): boolean {
  const { ask, shape } = entry
  if (shape.terms.gang) {
    const isHolder = ask.holds !== undefined && !entry.isLoan
    const layout =
      shape.isFull && !isHolder ? undefined : findLayout(shape, isHolder ? ask : undefined)
    if (layout !== undefined) grantGang(cluster, entry, layout)
    return layout !== undefined
  }
  const node = shape.isFull ? undefined : findNode(shape)
  if (node === undefined) return false
  let count = 1
  if (ask.pending > 1 && mayGrantInBulk(entry)) {
    const room = timesFit(ask.size.amounts, node.offer)
    const allowed = Math.min(allowanceOf(cluster, entry), eventAllowance(ask.app))
    count = Math.max(1, Math.min(ask.pending, room, allowed))
  }
  grant(cluster, entry, node, count)
  return true
}

/** With nobody else in line, the next attempts would only choose the same node again. */
function mayGrantInBulk({ ask, account, shape }: Entry): boolean {
  if (account.entries.items.length > 1 || ask.holds !== undefined) return false
  for (let at = account.parent; at !== undefined; at = at.parent) {
    if (at.line.items.length > 1) return false
  }
  const { spread, affinity, tags } = shape.terms
  return !spread && affinity === undefined && tags === undefined && shape.size.amounts[GPU] === 0
}
