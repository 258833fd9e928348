import { askOrderOf } from '../placement/ask-order/index.ts'
import type { Entry } from '../placement/line.ts'
import type { Shape } from '../placement/shapes.ts'
import { compareRanks, type Rank } from '../queues/order.ts'
import type { Queue } from '../queues/queue.ts'
import { Heap } from '../structures/heap.ts'
import { getOrAdd, mustGet, own } from '../structures/support.ts'
import type { App, Ask } from './app.ts'
import type { Pool } from './pool.ts'
import { type Amounts, NOTHING, type Vector, zeros } from './vector.ts'

/** A queue's guarantee and maximum as amounts of one pool. */
export interface Bounds {
  /** Zero for a resource that it does not name; undefined if it names none. */
  guarantee: Amounts | undefined
  /** As shown: the least along the path. */
  max: Amounts | undefined
  /** As enforced: its own maximum, less the parts that are the whole cluster. */
  limit: Amounts | undefined
  /** `userLimit.max`. */
  userMax: Amounts | undefined
}

export const NO_BOUNDS: Bounds = {
  guarantee: undefined,
  max: undefined,
  limit: undefined,
  userMax: undefined,
}

// Accounts have one class, to keep the hot loops monomorphic, so the unused heap is shared.
const NO_ACCOUNTS = new Heap<Account>(compareRanks)
const NO_ENTRIES = new Heap<Entry>(() => 0)

/**
 * What a queue, a user of a leaf queue, or an app has in one pool. Accounts form one tree, from
 * the root queue down to apps, which both the ledger and the line follow. All of it is derived.
 */
export class Account implements Rank {
  // What each grant touches at every level comes first, so that it shares cache lines.
  priority = 0
  tier = 0
  level = 0
  ordinal = 0
  slot = -1
  readonly kind: 'queue' | 'user' | 'app'
  readonly parent: Account | undefined
  readonly app: App | undefined
  readonly pool: Pool
  readonly line: Heap<Account>
  /** Out of line, because nothing beneath it can be granted. */
  isShut = false
  /** Entries that wait for its limit. */
  parked: Map<Shape, Set<Entry>> | undefined = undefined
  weight = 1
  bounds = NO_BOUNDS
  /** Use and pending within its children's maximums; undefined when out of date. */
  demand: Amounts | undefined = undefined
  containerCount = 0
  pendingCount = 0
  readonly used: Vector = zeros()
  readonly pending: Vector = zeros()

  readonly name: string
  readonly queue: Queue
  readonly depth: number
  children: Map<string, Account> | undefined = undefined

  // The ledger's rare columns share NOTHING until they are first written.
  reserved = NOTHING
  claimed = NOTHING
  leaving = NOTHING
  /** In a leaf: what app masters use or hold. */
  masters = NOTHING
  /** In a leaf: its users with something pending. */
  waitingUsers = 0

  fairShare = NOTHING
  /** The pool's `demandVersion` for which its children's fair shares were worked out. */
  sharedOutAt = -1

  readonly entries: Heap<Entry>
  /** No more, in any resource, than the smallest ask in line beneath it. */
  smallest: Amounts | undefined = undefined
  /** The first ask that its limit stopped, and the one that smaller asks have since passed. */
  firstBlocked: Ask | undefined = undefined
  passedAsk: Ask | undefined = undefined

  constructor(
    kind: Account['kind'],
    name: string,
    pool: Pool,
    queue: Queue,
    parent?: Account,
    app?: App,
  ) {
    this.kind = kind
    this.name = name
    this.pool = pool
    this.queue = queue
    this.app = app
    this.parent = parent
    this.depth = parent === undefined ? 0 : parent.depth + 1
    this.line = app === undefined ? new Heap<Account>(compareRanks) : NO_ACCOUNTS
    this.entries = app === undefined ? NO_ENTRIES : new Heap(askOrderOf(app).compareEntries)
  }
}

export function childrenOf(account: Account): Account[] {
  return [...(account.children?.values() ?? [])]
}

function childOf(parent: Account, name: string, make: () => Account): Account {
  parent.children ??= new Map()
  return getOrAdd(parent.children, name, make)
}

export function openQueueAccount(queue: Queue, pool: Pool): void {
  if (queue.parent === undefined) {
    queue.accounts.set(pool, pool.root)
    return
  }
  const parent = mustGet(queue.parent.accounts, pool)
  const make = (): Account => new Account('queue', queue.name, pool, queue, parent)
  queue.accounts.set(pool, childOf(parent, queue.name, make))
}

export function userWeight(queue: Queue, user: string): number {
  return own(queue.settings.userLimit?.weights, user) ?? 1
}

export function appAccount(app: App, pool: Pool): Account {
  for (const account of app.accounts) if (account.pool === pool) return account
  const { queue } = app
  const leaf = mustGet(queue.accounts, pool)
  const user = childOf(leaf, app.user, () => new Account('user', app.user, pool, queue, leaf))
  const account = childOf(user, app.id, () => new Account('app', app.id, pool, queue, user, app))
  account.ordinal = app.number
  app.accounts = [...app.accounts, account]
  return account
}

/** Forgets an empty account, and its user's if it was the last. */
export function closeAccount(account: Account): void {
  const { parent, pool } = account
  parent?.children?.delete(account.name)
  pool.blocked.delete(account)
  pool.elastic.delete(account)
  if (parent?.kind === 'user' && parent.children?.size === 0) closeAccount(parent)
}

/** The account and those above it, nearest first. */
export function pathOf(account: Account): Account[] {
  const path: Account[] = []
  for (let at: Account | undefined = account; at !== undefined; at = at.parent) path.push(at)
  return path
}

export function leafOf(appAccount: Account): Account {
  return appAccount.parent?.parent as Account
}

/** The two siblings at which the paths to two different apps part. */
export function partingOf(a: Account, b: Account): [Account, Account] {
  let [left, right] = [a, b]
  while (left.depth > right.depth) left = left.parent as Account
  while (right.depth > left.depth) right = right.parent as Account
  while (left.parent !== right.parent) {
    left = left.parent as Account
    right = right.parent as Account
  }
  return [left, right]
}
