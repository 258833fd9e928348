import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Cluster } from './cluster.ts'

/** Heap bytes for each on workerd, with its share of the indexes, of a socket and of a snapshot. */
const BYTES = {
  node: 1700,
  queue: 1000,
  app: 1500,
  ask: 450,
  shape: 600,
  container: 150,
  idPage: 130,
  event: 80,
}
/** New things are refused this far short of the limit, so that what is there can still run. */
const ADMISSION_SHARE = 0.9

export function estimateBytes(cluster: Cluster): number {
  return (
    cluster.nodes.size * BYTES.node +
    cluster.queues.size * cluster.pools.size * BYTES.queue +
    cluster.apps.size * BYTES.app +
    cluster.asks.size * BYTES.ask +
    cluster.shapeCount * BYTES.shape +
    cluster.containers.size * BYTES.container +
    cluster.containers.pageCount * BYTES.idPage +
    cluster.eventCount * BYTES.event +
    cluster.textBytes
  )
}

/** While this holds, nothing more is granted. */
export function isOutOfMemory(cluster: Cluster): boolean {
  return estimateBytes(cluster) > LIMITS.stateBytes
}

export function checkRoomFor(cluster: Cluster, kind: 'node' | 'app' | 'ask', count: number): void {
  if (count === 0) return
  if (estimateBytes(cluster) + count * BYTES[kind] <= LIMITS.stateBytes * ADMISSION_SHARE) return
  const { nodes, apps, asks, containers } = cluster
  throw new Refusal(
    'clusterFull',
    `${kind}s: the cluster's memory is full, with ${nodes.size} nodes, ${apps.size} apps, ` +
      `${asks.size} asks and ${containers.size} containers; let some end, or use a second cluster`,
  )
}
