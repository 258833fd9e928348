import * as core from '../../../core/index.ts'
import type {
  DrainRequest,
  NodeBatch,
  NodeChange,
  NodeCredential,
} from '../../../protocol/nodes.ts'
import { Refusal } from '../../../protocol/problems.ts'
import type { List } from '../../../protocol/scalars.ts'
import type { Caller } from '../../../protocol/tokens.ts'
import type { NodeMap, NodeQuery, NodeView } from '../../../protocol/views.ts'
import { audit } from '../audit.ts'
import type { Host } from '../host.ts'

type Named = { node: string }

export async function registerNodes(
  host: Host,
  caller: Caller,
  { nodes }: NodeBatch,
): Promise<List<NodeCredential>> {
  const { cluster, access } = host
  const added = new Set(
    nodes.map(({ id }) => id).filter((id) => core.nodeEpoch(cluster, id) === undefined),
  )
  if (caller.subject && added.size > 0) {
    throw new Refusal(
      'tokenRevoked',
      'the node was removed: register it with a node or admin token',
    )
  }
  const registered = await access.within({ nodes: added.size }, () =>
    host.run({ type: 'registerNodes', nodes }),
  )
  return {
    items: registered.map((node) => ({ id: node.id, token: access.nodeToken(node, caller) })),
    next: null,
  }
}

/** The core hears of pings only when a deadline is due. */
function withLastPing({ sockets }: Host, node: NodeView): NodeView {
  node.lastSeenAt = Math.max(node.lastSeenAt, sockets.lastPingAtMs({ kind: 'node', id: node.id }))
  return node
}

export function listNodes(host: Host, _: Caller, query: NodeQuery): List<NodeView> {
  const { items, next } = core.listNodes(host.cluster, query)
  return { items: items.map((node) => withLastPing(host, node)), next }
}

export function getNode(host: Host, _: Caller, { node }: Named): NodeView {
  return withLastPing(host, core.nodeView(host.cluster, node))
}

export function getNodeMap({ cluster }: Host): NodeMap {
  return core.nodeMap(cluster)
}

export function changeNode(
  host: Host,
  caller: Caller,
  { node, change }: Named & { change: NodeChange },
  requestId: string,
): NodeView {
  const view = host.run({ type: 'changeNode', node, change })
  audit(host, caller, {
    action: 'changeNode',
    target: node,
    detail: JSON.stringify(change),
    requestId,
  })
  return view
}

export function drainNode(
  host: Host,
  caller: Caller,
  { node, timeout }: Named & DrainRequest,
  requestId: string,
): NodeView {
  const view = host.run({ type: 'drainNode', node, timeout })
  audit(host, caller, {
    action: 'drainNode',
    target: node,
    detail: timeout && `timeout ${timeout}`,
    requestId,
  })
  return view
}

export function restoreNode(
  host: Host,
  caller: Caller,
  { node }: Named,
  requestId: string,
): NodeView {
  const view = host.run({ type: 'restoreNode', node })
  audit(host, caller, { action: 'restoreNode', target: node, requestId })
  return view
}

export function removeNode(host: Host, caller: Caller, { node }: Named, requestId: string): void {
  host.run({ type: 'removeNode', node })
  audit(host, caller, { action: 'removeNode', target: node, requestId })
}
