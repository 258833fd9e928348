import { z } from 'zod'
import type { ClusterSummary, NodeState, NodeView } from '../../protocol/views.ts'
import { available, someOf, toYarnResources } from './resources.ts'

/** The release whose replies these follow. Clients choose their features by it. */
const HADOOP_VERSION = '3.5.0'

const NODE_STATES: Record<NodeState, string> = {
  running: 'RUNNING',
  draining: 'DECOMMISSIONING',
  drained: 'DECOMMISSIONED',
  lost: 'LOST',
}

export const NodesQuery = z.object({
  states: someOf(['NEW', 'UNHEALTHY', 'REBOOTED', 'SHUTDOWN', ...Object.values(NODE_STATES)]),
})

export function toClusterInfo({ createdAt }: ClusterSummary): object {
  return {
    clusterInfo: {
      id: createdAt,
      startedOn: createdAt,
      state: 'STARTED',
      haState: 'ACTIVE',
      resourceManagerVersion: HADOOP_VERSION,
      resourceManagerBuildVersion: 'Heddle',
      hadoopVersion: HADOOP_VERSION,
      hadoopBuildVersion: 'Heddle',
    },
  }
}

export function toClusterMetrics(summary: ClusterSummary): object {
  const { apps, totals, containers, nodes } = summary
  const amounts = Object.entries({
    reserved: toYarnResources(summary.reserved),
    available: available(summary.capacity, summary.used, summary.reserved),
    allocated: toYarnResources(summary.used),
    pending: toYarnResources(summary.pending),
    total: toYarnResources(summary.capacity),
  }).flatMap(([name, { memory, vCores }]) => [
    [`${name}MB`, memory],
    [`${name}VirtualCores`, vCores],
  ])
  return {
    clusterMetrics: {
      appsSubmitted: totals.appsSubmitted,
      appsCompleted: totals.appsSucceeded,
      appsPending: apps.waiting,
      appsRunning: apps.running,
      appsFailed: totals.appsFailed,
      appsKilled: totals.appsKilled,
      ...Object.fromEntries(amounts),
      containersAllocated: containers.live,
      containersReserved: containers.reserved,
      containersPending: containers.pending,
      totalNodes: nodes.running + nodes.draining + nodes.drained + nodes.lost,
      activeNodes: nodes.running,
      lostNodes: nodes.lost,
      decommissioningNodes: nodes.draining,
      decommissionedNodes: nodes.drained,
      // States that Heddle's nodes do not have.
      unhealthyNodes: 0,
      rebootedNodes: 0,
      shutdownNodes: 0,
    },
  }
}

export function toYarnNode(node: NodeView): { state: string } & Record<string, unknown> {
  const used = toYarnResources(node.used)
  const free = available(node.resources, node.used)
  return {
    id: node.id,
    rack: node.rack ?? '/default-rack',
    state: NODE_STATES[node.state],
    nodeHostName: node.address ?? node.id,
    // Nodes only dial out.
    nodeHTTPAddress: '',
    lastHealthUpdate: node.lastSeenAt,
    version: node.version ?? '',
    healthReport: node.unavailable ?? '',
    numContainers: node.containers,
    usedMemoryMB: used.memory,
    availMemoryMB: free.memory,
    usedVirtualCores: used.vCores,
    availableVirtualCores: free.vCores,
    usedResource: used,
    availableResource: free,
    totalResource: toYarnResources(node.resources),
    nodeLabels: node.pool ? [node.pool] : undefined,
  }
}
