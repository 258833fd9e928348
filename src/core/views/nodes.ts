import { pageOf } from '../../protocol/page.ts'
import type { List } from '../../protocol/scalars.ts'
import type { NodeMap, NodeQuery, NodeView } from '../../protocol/views.ts'
import { requireNode } from '../calls/lookup.ts'
import type { Cluster } from '../state/cluster.ts'
import { holdsOn, type Node, stateOf, whyUnavailable } from '../state/node.ts'
import { addTo, largestRatio, plus, type Vector, WHOLE_GPU, zeros } from '../state/vector.ts'
import { readCursor } from './cursor.ts'

function usedOn(node: Node): Vector {
  return plus(node.capacity.amounts, node.free, -1)
}

export function describeNode(cluster: Cluster, node: Node): NodeView {
  const { rack, address, version, labels = {} } = node.registration
  const held = holdsOn(node).reduce(
    (sum, { ask, count }) => addTo(sum, ask.size.amounts, count),
    zeros(),
  )
  const state = stateOf(node)
  const devices = node.deviceIds.map((id, i) => {
    const free = node.gpus[i] ?? 0
    return { id, used: free < 0 ? 0 : (WHOLE_GPU - free) / WHOLE_GPU }
  })
  return {
    id: node.id,
    state,
    resources: node.capacity.resources,
    used: cluster.resources.toResources(usedOn(node)),
    reserved: cluster.resources.toResources(held),
    containers: node.containers.length,
    labels,
    rack,
    pool: node.pool.name || undefined,
    address,
    version,
    devices: devices.length > 0 ? devices : undefined,
    faults: node.faults ?? undefined,
    unavailable: state === 'running' ? whyUnavailable(node) : undefined,
    drainDeadline: node.drain?.deadlineMs ?? undefined,
    lastSeenAt: node.heardAtMs ?? node.seenAtMs,
  }
}

export function nodeView(cluster: Cluster, id: string): NodeView {
  return describeNode(cluster, requireNode(cluster, id))
}

/** In the order in which they first joined. */
export function listNodes(cluster: Cluster, query: NodeQuery): List<NodeView> {
  const after = readCursor(query, Number) ?? 0
  return pageOf(
    cluster.nodes.values(),
    query,
    (node) => describeNode(cluster, node),
    (node) => `${node.number}`,
    (node) => node.number > after && (query.state === undefined || node.countedAs === query.state),
  )
}

export function nodeMap(cluster: Cluster): NodeMap {
  const nodes = [...cluster.nodes.values()]
  return {
    ids: nodes.map(({ id }) => id),
    states: nodes.map(stateOf),
    load: nodes.map(
      (node) => Math.ceil(100 * largestRatio(usedOn(node), node.capacity.amounts) - 1e-9) || 0,
    ),
  }
}
