import { z } from 'zod'
import {
  DrainRequest,
  NodeBatch,
  NodeChange,
  NodeCredential,
  NodeRegistration,
} from '../../protocol/nodes.ts'
import { listOf } from '../../protocol/scalars.ts'
import { NodeMap, NodeQuery, NodeView } from '../../protocol/views.ts'
import { callCluster, relay } from '../cluster-stub.ts'
import { CLUSTER_PATH, NODE_PATH, type Route, route } from '../route.ts'

const NODES_PATH = `${CLUSTER_PATH}/nodes`

const tag = 'Nodes'

export const NODE_ROUTES: Route[] = [
  route(
    {
      method: 'put',
      path: NODE_PATH,
      summary: 'Register a node',
      description: 'Registering again keeps its containers and replaces its token.',
      tag,
      allow: 'joiner',
      body: NodeRegistration,
      reply: NodeCredential,
    },
    async (c, { params, body }) => {
      const { items } = await callCluster(c, 'registerNodes', {
        nodes: [{ ...body, id: params.node }],
      })
      return c.json(items[0])
    },
  ),
  route(
    {
      method: 'post',
      path: NODES_PATH,
      summary: 'Register many nodes',
      tag,
      allow: 'joiner',
      body: NodeBatch,
      reply: listOf(NodeCredential),
    },
    (c, { body }) => relay(c, 'registerNodes', body),
  ),
  route(
    {
      method: 'get',
      path: NODES_PATH,
      summary: 'List nodes',
      tag,
      allow: 'reader',
      query: NodeQuery.strict(),
      reply: listOf(NodeView),
    },
    (c, { query }) => relay(c, 'listNodes', query),
  ),
  route(
    {
      method: 'get',
      path: `${CLUSTER_PATH}/node-map`,
      summary: 'Show the state and load of every node',
      tag,
      allow: 'reader',
      reply: NodeMap,
    },
    (c) => relay(c, 'getNodeMap'),
  ),
  route(
    {
      method: 'get',
      path: NODE_PATH,
      summary: 'Show a node',
      tag,
      allow: 'nodeReader',
      reply: NodeView,
    },
    (c, { params: { node } }) => relay(c, 'getNode', { node }),
  ),
  route(
    {
      method: 'patch',
      path: NODE_PATH,
      summary: "Change a node's resources or labels",
      tag,
      allow: 'admin',
      body: NodeChange,
      reply: NodeView,
    },
    (c, { params: { node }, body }) => relay(c, 'changeNode', { node, change: body }),
  ),
  route(
    {
      method: 'post',
      path: `${NODE_PATH}/drain`,
      summary: 'Give a node no more work',
      tag,
      allow: 'node',
      body: DrainRequest,
      reply: NodeView,
    },
    (c, { params: { node }, body }) => relay(c, 'drainNode', { node, ...body }),
  ),
  route(
    {
      method: 'post',
      path: `${NODE_PATH}/restore`,
      summary: 'Take a drained node back into use',
      tag,
      allow: 'admin',
      body: z.strictObject({}),
      reply: NodeView,
    },
    (c, { params: { node } }) => relay(c, 'restoreNode', { node }),
  ),
  route(
    {
      method: 'delete',
      path: NODE_PATH,
      summary: 'Remove a node',
      tag,
      allow: 'admin',
      status: 204,
    },
    (c, { params: { node } }) => relay(c, 'removeNode', { node }, 204),
  ),
]
