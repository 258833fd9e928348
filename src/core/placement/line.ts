import { compareApps, rankInto } from '../queues/order.ts'
import type { Account } from '../state/account.ts'
import type { Ask } from '../state/app.ts'
import type { Pool } from '../state/pool.ts'
import { type Amounts, combine, fits } from '../state/vector.ts'
import { getOrAdd } from '../structures/support.ts'
import { askOrderOf } from './ask-order/index.ts'
import { listAsOpen, type Shape } from './shapes.ts'

// The line is a heap at each account, of the children that have an ask ready. Following the first
// of each from the root leads to the next ask to try. An entry that was blocked is parked: it is
// out of line until the thing that it waits for moves.

/** A pending ask's place in one pool's line. */
export class Entry {
  readonly ask: Ask
  readonly account: Account
  /** It borrows a shared pool, where it never reserves or preempts. */
  readonly isLoan: boolean
  shape: Shape
  slot = -1
  parkedIn: Set<Entry> | undefined = undefined
  /** How many containers the ledger has as pending for it. */
  chargedCount = 0
  /** The round of preemption in which no victims were found for it. */
  failedInRound = -1

  constructor(ask: Ask, account: Account, shape: Shape, isLoan: boolean) {
    this.ask = ask
    this.account = account
    this.shape = shape
    this.isLoan = isLoan
  }
}

export function nextInLine(pool: Pool): Entry | undefined {
  let account: Account | undefined = pool.root
  if (account.isShut) return undefined
  while (account !== undefined && account.app === undefined) account = account.line.first
  return account?.entries.first
}

export function compareEntries(a: Entry, b: Entry): number {
  if (a.account !== b.account) return compareApps(a.account, b.account)
  return askOrderOf(a.ask.app).compare(a.ask, b.ask)
}

/** The more urgent ask that this one must wait for, in an app with a strict order. */
export function heldUpBy(entry: Entry): Entry | undefined {
  const first = entry.account.entries.first
  return first !== entry && askOrderOf(entry.ask.app).holdsUpTheRest ? first : undefined
}

function hasAskReady(account: Account): boolean {
  if (account.app === undefined) return account.line.items.length > 0
  const first = account.entries.first
  return first !== undefined && first.parkedIn === undefined
}

function lowerSmallest(from: Account | undefined, size: Amounts): void {
  for (let at = from; at !== undefined; at = at.parent) {
    if (at.smallest !== undefined && fits(at.smallest, size)) continue
    at.smallest = at.smallest === undefined ? size : combine(at.smallest, size, Math.min)
    // It was shut for larger asks, such as the one that a strict app had put first.
    at.isShut = false
  }
}

/** Puts the account, and those above it, where they now belong in line. */
export function reorder(from: Account): void {
  for (let account = from; account.parent !== undefined; account = account.parent) {
    const { parent } = account
    if (!account.isShut && hasAskReady(account)) {
      if (account.slot < 0) lowerSmallest(parent, account.smallest as Amounts)
      rankInto(account, account, account.line.first)
      parent.line.place(account)
    } else if (account.slot >= 0) {
      parent.line.remove(account)
      if (parent.line.items.length === 0) parent.smallest = undefined
    }
  }
}

/** Works out every rank again, after a change that moves them all. */
export function rerankLine(pool: Pool): void {
  const rerank = (account: Account): void => {
    for (const child of account.line.items) {
      rerank(child)
      rankInto(child, child, child.line.first)
    }
    account.line.rebuild()
  }
  for (const account of pool.blocked) if (account.isShut) rerank(account)
  rerank(pool.root)
}

/** Puts a new or parked entry in line. */
export function makeReady(entry: Entry): void {
  const { account, shape } = entry
  entry.parkedIn?.delete(entry)
  entry.parkedIn = undefined
  shape.readyCount++
  listAsOpen(shape)
  account.entries.place(entry)
  lowerSmallest(account, shape.size.amounts)
  // It may be smaller than all that these were shut for.
  for (let at = account.parent; at !== undefined; at = at.parent) at.isShut = false
  reorder(account)
  account.pool.needsPass = true
}

export function wake(entry: Entry | undefined): void {
  if (entry?.parkedIn !== undefined) makeReady(entry)
}

function takeFromLine(entry: Entry): void {
  const { account } = entry
  account.entries.remove(entry)
  if (account.entries.items.length === 0) account.smallest = undefined
}

export function leaveLine(entry: Entry): void {
  if (entry.parkedIn === undefined) entry.shape.readyCount--
  else entry.parkedIn.delete(entry)
  takeFromLine(entry)
  reorder(entry.account)
  // What stood behind it may be next now.
  entry.account.pool.needsPass = true
}

function park(entry: Entry, among: Set<Entry>): void {
  entry.parkedIn = among.add(entry)
  entry.shape.readyCount--
  if (!askOrderOf(entry.ask.app).holdsUpTheRest) takeFromLine(entry)
  reorder(entry.account)
}

export function parkForRoom(entry: Entry): void {
  const { shape, ask } = entry
  shape.parked ??= new Set()
  shape.parkedPriority = Math.max(shape.parkedPriority, ask.app.priority)
  park(entry, shape.parked)
}

export function parkForLimit(entry: Entry, account: Account): void {
  account.parked ??= new Map()
  account.pool.blocked.add(account)
  park(
    entry,
    getOrAdd(account.parked, entry.shape, () => new Set()),
  )
}

/** Takes a whole account out of line. */
export function shut(account: Account): void {
  account.isShut = true
  account.pool.blocked.add(account)
  reorder(account)
}

export function unshut(account: Account): void {
  if (!account.isShut) return
  for (let at: Account | undefined = account; at !== undefined; at = at.parent) at.isShut = false
  reorder(account)
  account.pool.needsPass = true
}

/** Some node may now have room for the shape. */
export function reopen(shape: Shape): void {
  if (!shape.isFull) return
  shape.isFull = false
  shape.parkedPriority = -Infinity
  shape.pool.needsPass = true
  listAsOpen(shape)
  shape.parked?.forEach(makeReady)
}
