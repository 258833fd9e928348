import type { Demand } from '../../protocol/views.ts'
import { refreshPool } from '../queues/bounds.ts'
import { allowanceOver, hasLimit, masterAllowance, takenBy } from '../queues/limits.ts'
import { type Account, pathOf } from '../state/account.ts'
import { type Ask, hasEnded } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { addTo, type Vector } from '../state/vector.ts'
import { getOrAdd } from '../structures/support.ts'

/** How many of the ask's pending containers its limits allow, after the asks counted before it. */
function withinQuota(ask: Ask, taken: Map<Account, Vector>): number {
  const entry = ask.entries[0]
  if (entry === undefined) return 0
  const { amounts } = ask.size
  const held = ask.reservedCount + ask.claimedCount
  const limited = pathOf(entry.account).filter(hasLimit)
  const takenAt = (account: Account): Vector => getOrAdd(taken, account, () => takenBy(account))
  const allowed = Math.min(
    ask.pending - held,
    masterAllowance(entry.account, ask),
    ...limited.map((account) =>
      allowanceOver(account, takenAt(account), amounts, !!ask.terms.gang),
    ),
  )
  const more = held + allowed < ask.members ? 0 : allowed
  for (const account of limited) addTo(takenAt(account), amounts, more)
  return held + more
}

/** For autoscalers: what more machines would start, what they would not, and which are idle. */
export function demand(cluster: Cluster, nowMs: number): Demand {
  cluster.nowMs = Math.max(cluster.nowMs, nowMs)
  cluster.pools.forEach(refreshPool)
  const machines = new Map<string, Demand['lackingMachines'][number]>()
  const quota = new Map<string, Demand['lackingQuota'][number]>()
  const taken = new Map<Account, Vector>()
  for (const ask of cluster.asks.values()) {
    // No new machine helps an increase, nor a job that waits for another.
    if (ask.pending === 0 || ask.grows || hasEnded(ask.app) || ask.app.job?.after.length) continue
    const { resources, key } = ask.size
    const allowed = withinQuota(ask, taken)
    if (allowed > 0) {
      const { labels } = ask.terms
      const pool = ask.entries[0]?.account.pool.name || undefined
      const shape = pool || labels ? `${key} ${pool} ${JSON.stringify(labels)}` : key
      getOrAdd(machines, shape, () => ({ resources, count: 0, pool, labels })).count += allowed
    }
    if (allowed === ask.pending) continue
    const queue = ask.app.queuePath
    const row = getOrAdd(quota, `${queue} ${key}`, () => ({ queue, resources, count: 0 }))
    row.count += ask.pending - allowed
  }
  const idle = [...cluster.nodes.values()].filter(
    (node) =>
      node.lostAtMs === null &&
      node.containers.length === 0 &&
      !node.reservation &&
      node.claims.length === 0,
  )
  return {
    lackingMachines: [...machines.values()],
    lackingQuota: [...quota.values()],
    idleNodes: idle.map(({ id, idleSinceMs }) => ({ id, since: idleSinceMs })),
  }
}
