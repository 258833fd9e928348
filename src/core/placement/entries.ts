import { appAccount } from '../state/account.ts'
import { type App, type Ask, asksOf } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { noteRefund, shiftPending } from '../state/ledger.ts'
import type { Pool } from '../state/pool.ts'
import { mustGet, own } from '../structures/support.ts'
import { reachOf } from './constraints.ts'
import { Entry, leaveLine, makeReady, reorder, wake } from './line.ts'
import { acquireShape, releaseShape } from './shapes.ts'

const NO_ENTRIES: readonly Entry[] = []

/** The pool that the ask's `pool` label names, or else its queue's. */
export function homePool(cluster: Cluster, ask: Ask): Pool {
  if (ask.grows !== undefined) return ask.grows.node.pool
  const named = [own(ask.terms.labels, 'pool') ?? []].flat()
  const pool = named.map((name) => cluster.pools.get(name)).find((pool) => pool !== undefined)
  return pool ?? mustGet(cluster.pools, ask.app.queue.settings.pool)
}

/** An app master is not put where it would be the first to lose its room. */
export function poolsOf(cluster: Cluster, ask: Ask): Pool[] {
  if (cluster.pools.size === 1) return [mustGet(cluster.pools, '')]
  const home = homePool(cluster, ask)
  if (home.name !== '' || ask.grows !== undefined || ask.terms.master) return [home]
  return [home, ...[...cluster.pools.values()].filter((pool) => pool.isShared)]
}

/** Brings the line and the pending totals into step with the ask's count, grants and priority. */
export function syncEntries(cluster: Cluster, ask: Ask): void {
  const pending = ask.app.state === 'running' ? ask.pending : 0
  const home = ask.entries[0]
  if (home !== undefined && (pending === 0 || home.shape.members !== ask.members)) withdraw(ask)
  if (pending === 0) {
    endPassing(ask)
    cluster.timers.cancel(ask)
    return
  }
  if (ask.entries.length === 0) enter(cluster, ask)
  for (const entry of ask.entries) {
    if (!entry.isLoan) chargePending(entry, pending)
    if (entry.slot >= 0 && entry.account.entries.items.length > 1) {
      entry.account.entries.place(entry)
      reorder(entry.account)
    }
  }
}

function chargePending(entry: Entry, count: number): void {
  if (count === entry.chargedCount) return
  shiftPending(entry.account, entry.ask.size.amounts, count - entry.chargedCount)
  entry.chargedCount = count
}

function enter(cluster: Cluster, ask: Ask): void {
  const { reach, untilMs } = reachOf(cluster, ask)
  cluster.timers.ringBy(ask, untilMs)
  ask.entries = poolsOf(cluster, ask).map((pool, index) => {
    const shape = acquireShape(cluster, pool, ask, reach)
    const entry = new Entry(ask, appAccount(ask.app, pool), shape, index > 0)
    makeReady(entry)
    return entry
  })
}

function withdraw(ask: Ask): void {
  for (const entry of ask.entries) {
    chargePending(entry, 0)
    leaveLine(entry)
    releaseShape(entry.shape)
    entry.account.pool.awaitingReservation.delete(ask)
  }
  ask.entries = NO_ENTRIES
}

/** Takes asks out of line while `change` alters what their entries are made from. */
export function reenter(cluster: Cluster, asks: Ask[], change?: () => void): void {
  for (const ask of asks) withdraw(ask)
  change?.()
  for (const ask of asks) syncEntries(cluster, ask)
}

export function wakeAsk(ask: Ask): void {
  ask.entries.forEach(wake)
}

/** The ask no longer holds smaller ones back at a limit. */
export function endPassing(ask: Ask): void {
  if (ask.passed === undefined) return
  const { account } = ask.passed
  ask.passed = account.passedAsk = undefined
  account.pool.passedAsks.delete(ask)
  noteRefund(account)
}

export function pendingAsks(app: App): Ask[] {
  return asksOf(app).filter((ask) => ask.pending > 0)
}
