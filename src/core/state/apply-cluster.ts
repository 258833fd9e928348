import type { ClusterConfig } from '../../protocol/config.ts'
import { endPassing, reenter } from '../placement/entries.ts'
import { accruePastUse } from '../queues/past-use.ts'
import { rootConfig } from '../queues/queue.ts'
import { clusterSettings } from '../queues/settings.ts'
import { configureQueue } from '../queues/tree.ts'
import { canonical, getOrAdd, mustGet, own } from '../structures/support.ts'
import { poolFor, rebuildNode } from './apply-nodes.ts'
import type { Cluster } from './cluster.ts'
import type { ClusterFact } from './facts.ts'
import { Pool } from './pool.ts'

export function applyClusterFact(cluster: Cluster, fact: ClusterFact): void {
  const { counters } = cluster
  switch (fact[0]) {
    case 'configured':
      counters.createdAtMs ||= cluster.nowMs
      configure(cluster, fact[1])
      break
    case 'counters':
      Object.assign(counters, fact[1], { totals: { ...(fact[1].totals ?? counters.totals) } })
      break
    case 'resumed':
      counters.resumedAtMs = cluster.nowMs
      break
    case 'seen':
      writeSeen(cluster.nodes, fact[1])
      writeSeen(cluster.apps, fact[2])
  }
}

function writeSeen(callers: Map<number, { seenAtMs: number }>, pairs: number[]): void {
  for (let i = 0; i < pairs.length; i += 2) {
    mustGet(callers, pairs[i] as number).seenAtMs = pairs[i + 1] as number
  }
}

/** Whether the change may put asks in other pools or widen their reach. */
export function movesAsks(before: ClusterConfig, after: ClusterConfig): boolean {
  const hasPools = before.pools !== undefined || after.pools !== undefined
  return hasPools || canonical(before.locality ?? {}) !== canonical(after.locality ?? {})
}

function configure(cluster: Cluster, config: ClusterConfig): void {
  const before = cluster.settings.config
  const asks = [...cluster.asks.values()]
  for (const ask of asks) endPassing(ask)
  reenter(cluster, movesAsks(before, config) ? asks : [], () => {
    cluster.settings = clusterSettings(config)
    openPools(cluster)
    configureQueue(cluster, cluster.root, rootConfig(config))
    closePools(cluster)
  })
  cluster.mayAdmit = cluster.waitingApps.size > 0
  const haveTimeoutsChanged = canonical(before.timeouts ?? {}) !== canonical(config.timeouts ?? {})
  if (haveTimeoutsChanged) for (const node of cluster.nodes.values()) cluster.timers.ringBy(node, 0)
  for (const app of cluster.apps.values()) {
    const { maxLifetimeMs } = app.queue.settings
    cluster.timers.ringBy(app, haveTimeoutsChanged ? 0 : app.submittedAtMs + maxLifetimeMs)
    if (cluster.settings.halfLifeMs === 0) continue
    for (const account of app.accounts) {
      if (account.containerCount > 0) accruePastUse(account, cluster.nowMs)
    }
  }
  if (before.reservations?.after === config.reservations?.after) return
  for (const ask of asks) if (ask.entries.length > 0) cluster.timers.ringBy(ask, 0)
}

function openPools(cluster: Cluster): void {
  const { config, halfLifeMs } = cluster.settings
  for (const name of ['', ...Object.keys(config.pools ?? {})]) {
    const pool = getOrAdd(
      cluster.pools,
      name,
      () => new Pool(name, cluster.root, cluster.resources),
    )
    pool.isShared = own(config.pools, name)?.shared ?? false
    pool.halfLifeMs = halfLifeMs
    pool.reviewNotBeforeMs = 0
    pool.reviewRound++
    pool.reservableVersion++
    if (halfLifeMs === 0) pool.pastUse.clear()
  }
}

/** Moves nodes, with their containers' charges, to the pools that are declared now. */
function closePools(cluster: Cluster): void {
  for (const node of cluster.nodes.values()) {
    if (poolFor(cluster, node.registration) !== node.pool) rebuildNode(cluster, node, {})
  }
  for (const [name, pool] of cluster.pools) {
    if (name === '' || own(cluster.settings.config.pools, name) !== undefined) continue
    cluster.pools.delete(name)
    cluster.timers.cancel(pool)
    for (const queue of cluster.queues.values()) queue.accounts.delete(pool)
    for (const app of cluster.apps.values()) {
      app.accounts = app.accounts.filter((account) => account.pool !== pool)
    }
  }
}
