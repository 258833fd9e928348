import { endPassing, syncEntries, wakeAsk } from '../placement/entries.ts'
import { refreshOffer } from '../placement/room.ts'
import { assert, mustGet } from '../structures/support.ts'
import { appAccount, pathOf } from './account.ts'
import { Ask } from './app.ts'
import type { Cluster } from './cluster.ts'
import type { AskFact, AskRecord, HoldKind } from './facts.ts'
import { noteRefund, shiftHold } from './ledger.ts'
import { type Hold, holdsOn, type Node } from './node.ts'
import type { Pool } from './pool.ts'
import { noteNews } from './pool.ts'

export function applyAskFact(cluster: Cluster, fact: AskFact): void {
  if (fact[0] === 'asked') {
    addAsk(cluster, fact[1])
    return
  }
  const ask = mustGet(cluster.asks, fact[1])
  switch (fact[0]) {
    case 'askChanged':
      if (fact[2] < ask.count) {
        const count = Math.min(ask.pending, ask.count - fact[2])
        cluster.observer?.askWithdrawn?.(ask, count, cluster.nowMs)
      }
      if (ask.pending === 0) ask.pendingSinceMs = ask.progressAtMs = cluster.nowMs
      ask.count = fact[2]
      if (ask.priority !== fact[3]) setPriority(cluster, ask, fact[3])
      syncEntries(cluster, ask)
      if (ask.holds !== undefined) wakeAsk(ask)
      // A gang that has shrunk holds back less.
      if (ask.passed !== undefined) noteRefund(ask.passed.account)
      break
    case 'askShelved':
      ask.app.hasShelvedAsks = true
      removeAsk(cluster, ask)
      break
    case 'increaseEnded':
      removeAsk(cluster, ask)
      break
    case 'passed': {
      const home = ask.entries[0]
      const account = home && pathOf(home.account).find(({ depth }) => depth === fact[2])
      assert(account !== undefined, 'an ask that is passed is pending')
      ask.passed = { account, atMs: fact[3] }
      account.passedAsk = ask
      account.pool.passedAsks.add(ask)
      break
    }
    case 'held':
      changeHold(ask, mustGet(cluster.nodes, fact[2]), fact[3], fact[4])
      endPassing(ask)
      // With a claim, it is no longer kept back for a larger ask.
      if (fact[3] === 'claim') wakeAsk(ask)
      break
    case 'holdDropped':
      changeHold(ask, mustGet(cluster.nodes, fact[2]), fact[3], -fact[4])
      wakeAsk(ask)
  }
}

/** Priorities decide who is next, who may preempt, and who is kept back for a larger ask. */
export function noteReordered(pool: Pool): void {
  pool.needsPass = pool.needsReview = true
  pool.holdingBack.forEach(noteRefund)
}

function setPriority(cluster: Cluster, ask: Ask, priority: number): void {
  const increases = [...(ask.app.increases ?? [])].filter(({ grows }) => grows?.ask === ask)
  for (const each of [ask, ...increases]) {
    each.priority = priority
    syncEntries(cluster, each)
    for (const { account } of each.entries) noteReordered(account.pool)
  }
}

function askTextBytes({ id, terms }: Ask): number {
  return id.length + 4 * JSON.stringify(terms).length
}

function addAsk(cluster: Cluster, record: AskRecord): void {
  const { counters } = cluster
  const app = mustGet(cluster.apps, record.app)
  const grows = record.grows === null ? undefined : mustGet(cluster.containers, record.grows)
  const ask = new Ask(record, app, cluster.resources.size(record.resources), grows)
  counters.nextAsk = Math.max(counters.nextAsk, ask.number + 1)
  counters.nextLaunch = Math.max(counters.nextLaunch, (ask.launch?.id ?? 0) + 1)
  cluster.asks.set(ask.number, ask)
  cluster.textBytes += askTextBytes(ask)
  if (grows === undefined) app.asks.set(ask.id, ask)
  else {
    grows.increase = ask
    app.increases ??= new Set()
    app.increases.add(ask)
  }
  syncEntries(cluster, ask)
}

export function removeAsk(cluster: Cluster, ask: Ask): void {
  assert(ask.holds === undefined && ask.liveCount === 0, 'a removed ask holds nothing')
  ask.count = 0
  syncEntries(cluster, ask)
  cluster.asks.delete(ask.number)
  cluster.textBytes -= askTextBytes(ask)
  if (ask.grows === undefined) ask.app.asks.delete(ask.id)
  else {
    ask.grows.increase = undefined
    ask.app.increases?.delete(ask)
  }
}

function changeHold(ask: Ask, node: Node, kind: HoldKind, count: number): void {
  const known = holdsOn(node).find((hold) => hold.ask === ask && hold.kind === kind)
  const hold = known ?? { kind, ask, node, count: 0 }
  assert(hold.count + count >= 0, 'a hold is dropped only once')
  if (known === undefined) link(hold, true)
  shiftHold(hold, appAccount(ask.app, node.pool), count)
  if (hold.count === 0) link(hold, false)
  refreshOffer(node)
  if (count < 0) node.pool.reservableVersion++
  if (count < 0 || kind === 'claim') noteNews(node, 'room')
}

function link(hold: Hold, isLinked: boolean): void {
  const { ask, node } = hold
  const { pool } = node
  ask.holds ??= new Set()
  for (const holds of [ask.holds, hold.kind === 'claim' ? pool.claims : pool.reservations]) {
    if (isLinked) holds.add(hold)
    else holds.delete(hold)
  }
  if (ask.holds.size === 0) ask.holds = undefined
  if (ask.holds === undefined) pool.holdingGangs.delete(ask)
  else if (ask.terms.gang) pool.holdingGangs.add(ask)
  if (hold.kind === 'claim') {
    node.claims = isLinked ? [...node.claims, hold] : node.claims.filter((other) => other !== hold)
    pool.claimsAwaitingHeadroom.delete(hold)
    return
  }
  assert(!isLinked || node.reservation === undefined, 'a node carries one reservation')
  node.reservation = isLinked ? hold : undefined
  if (!ask.terms.gang) ask.app.reservedNodes += isLinked ? 1 : -1
  else {
    pool.reservingGang = ask.holds && ask
    pool.gangMetCheckedAt = -1
  }
}
