import type { ClusterConfig } from '../../protocol/config.ts'
import { Refusal } from '../../protocol/problems.ts'
import { reconsider } from '../preemption/claims.ts'
import { refreshPool } from '../queues/bounds.ts'
import { leadsToLeaf, rootConfig, walkConfig } from '../queues/queue.ts'
import { resourcesNamedIn, validateConfig } from '../queues/validate.ts'
import { dropHolds } from '../reservations/holds.ts'
import { type App, hasEnded } from '../state/app.ts'
import { record } from '../state/apply.ts'
import { movesAsks } from '../state/apply-cluster.ts'
import type { Cluster } from '../state/cluster.ts'
import { writeSeen } from './liveness.ts'
import { checkNames } from './sizing.ts'

/** The apps whose queue would be gone, or no longer a leaf. */
function displacedApps(cluster: Cluster, config: ClusterConfig): App[] {
  const root = rootConfig(config)
  const displaced = new Set(
    [...cluster.queues.values()].filter(
      ({ appCount, children, path }) =>
        appCount > 0 && children.size === 0 && !leadsToLeaf(walkConfig(root, path)),
    ),
  )
  if (displaced.size === 0) return []
  return [...cluster.apps.values()].filter(({ queue }) => displaced.has(queue))
}

/** Refuses a configuration that contradicts itself or would remove a queue in use. */
export function validateReconfigure(cluster: Cluster, config: ClusterConfig): void {
  validateConfig(config)
  checkNames(cluster, resourcesNamedIn(config), 'queues')
  const app = displacedApps(cluster, config).find(
    (each) => !hasEnded(each) || each.containers.length > 0,
  )
  if (app === undefined) return
  throw new Refusal(
    'queueInUse',
    `queues: ${app.queuePath} cannot be removed or given children while ${app.id} is in it; stop the queue, and move its apps or let them end`,
  )
}

export function configure(cluster: Cluster, config: ClusterConfig): void {
  validateReconfigure(cluster, config)
  for (const app of displacedApps(cluster, config)) record(cluster, ['appRemoved', app.number])
  if (movesAsks(cluster.settings.config, config)) {
    for (const pool of cluster.pools.values())
      dropHolds(cluster, [...pool.reservations, ...pool.claims])
  }
  // A shorter timeout allows less lag than these have.
  writeSeen(cluster)
  record(cluster, ['configured', config])
  for (const pool of cluster.pools.values()) {
    if (pool.claims.size > 0) refreshPool(pool)
    for (const { node } of [...pool.claims]) {
      for (const container of [...node.containers]) reconsider(cluster, container)
    }
  }
}
