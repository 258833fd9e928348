import { type Cluster, summary } from '../../core/index.ts'
import type { Amounts } from '../access/shares.ts'

/** What the cluster counts against its tenant's quotas. */
export function usageOf(cluster: Cluster): Amounts {
  const { nodes, apps, containers } = summary(cluster)
  return {
    nodes: nodes.running + nodes.draining + nodes.drained + nodes.lost,
    apps: apps.waiting + apps.running,
    pendingAsks: containers.pending,
  }
}
