import type { ClusterConfig } from '../../protocol/config.ts'
import { endPassing, reenter } from '../placement/entries.ts'
import { accruePastUse } from '../queues/past-use.ts'
import { rootConfig } from '../queues/queue.ts'
import { clusterSettings } from '../queues/settings.ts'
import { configureQueue } from '../queues/tree.ts'
import { canonical, getOrAdd, mustGet, own } from '../structures/support.ts'
import { poolFor, rebuildNode } from './apply-nodes.ts'
import type { Cluster } from './cluster.ts'
import { lifetimeEndsAtMs } from './deadlines.ts'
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

function hasPools(...configs: ClusterConfig[]): boolean {
  return configs.some(({ pools }) => pools !== undefined)
}

/** Whether the change may put asks in other pools or widen their reach. */
export function movesAsks(before: ClusterConfig, after: ClusterConfig): boolean {
  return (
    hasPools(before, after) || canonical(before.locality ?? {}) !== canonical(after.locality ?? {})
  )
}

/** Nodes, apps and asks are visited only for the settings that bear on each of them. */
function configure(cluster: Cluster, config: ClusterConfig): void {
  const before = cluster.settings.config
  for (const pool of cluster.pools.values()) pool.passedAsks.forEach(endPassing)
  reenter(cluster, movesAsks(before, config) ? [...cluster.asks.values()] : [], () => {
    cluster.settings = clusterSettings(config)
    openPools(cluster)
    configureQueue(cluster, cluster.root, rootConfig(config))
    if (hasPools(before, config)) closePools(cluster)
  })
  cluster.mayAdmit = cluster.waitingApps.size > 0
  resetTimers(cluster, before)
  if (cluster.settings.halfLifeMs === 0) return
  for (const { accounts } of cluster.apps.values()) {
    for (const account of accounts) {
      if (account.containerCount > 0) accruePastUse(account, cluster.nowMs)
    }
  }
}

function resetTimers(cluster: Cluster, before: ClusterConfig): void {
  const { timers, nodes, apps, asks, queues } = cluster
  const { config } = cluster.settings
  if (canonical(before.timeouts ?? {}) !== canonical(config.timeouts ?? {})) {
    for (const callers of [nodes, apps])
      for (const caller of callers.values()) timers.ringBy(caller, 0)
  } else if ([...queues.values()].some(({ settings }) => settings.maxLifetimeMs < Infinity)) {
    for (const app of apps.values()) timers.ringBy(app, lifetimeEndsAtMs(app))
  }
  if (before.reservations?.after === config.reservations?.after) return
  for (const ask of asks.values()) if (ask.entries.length > 0) timers.ringBy(ask, 0)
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
