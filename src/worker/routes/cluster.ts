import { z } from 'zod'
import { openAnswer } from '../../protocol/answer.ts'
import { ClusterView, ConfigureQuery, LocationQuery } from '../../protocol/cluster.ts'
import { ClusterConfig } from '../../protocol/config.ts'
import { validate } from '../../protocol/json.ts'
import { Refusal } from '../../protocol/problems.ts'
import { listOf } from '../../protocol/scalars.ts'
import { Name } from '../../protocol/tenants.ts'
import {
  CheckReport,
  ClusterSummary,
  ContainerQuery,
  ContainerView,
  Demand,
  QueueQuery,
  QueueView,
} from '../../protocol/views.ts'
import { clusterStub, relay } from '../cluster-stub.ts'
import { jsonResponse } from '../responses.ts'
import { CLUSTER_PATH, type Route, route } from '../route.ts'
import { ensureCluster, removeCluster } from './clusters.ts'

const EXPORT_TYPE = 'application/x-ndjson'

const ClusterParams = z.object({ cluster: Name })

const view = { method: 'get', tag: 'Clusters', allow: 'reader' } as const

const configure = route(
  {
    method: 'put',
    path: CLUSTER_PATH,
    summary: 'Create a cluster, or replace its configuration',
    tag: 'Clusters',
    allow: 'admin',
    query: ConfigureQuery,
    body: ClusterConfig,
    reply: ClusterView,
    status: [200, 201],
  },
  async (c, { params, query: { dryRun, locationHint }, body: config }) => {
    const { cluster: name } = validate(ClusterParams, params)
    // The first call places the object, and a cluster is listed only if its configuration is sound.
    const stub = clusterStub(c, { locationHint })
    const preview = openAnswer(await stub.preview(c.get('caller'), name, JSON.stringify(config)))
    if (dryRun === 'true') return jsonResponse(c, preview)
    const { created } = await ensureCluster(c, name, locationHint)
    const isBodyEmpty = !c.req.raw.body || c.req.header('Content-Length') === '0'
    return relay(c, 'configure', { config, isBodyEmpty }, created ? 201 : 200)
  },
)

const exportCluster = route(
  {
    method: 'get',
    path: `${CLUSTER_PATH}/export`,
    summary: 'Export a whole cluster',
    description: 'It holds the commands and environments of live apps: keep it as a secret.',
    tag: 'Clusters',
    allow: 'admin',
    produces: [EXPORT_TYPE],
  },
  async (c) => {
    const lines = await clusterStub(c).export(c.get('caller'), c.get('requestId'))
    const body = typeof lines === 'string' ? openAnswer(lines) : lines
    return new Response(body, { headers: { 'Content-Type': EXPORT_TYPE } })
  },
)

const restore = route(
  {
    method: 'post',
    path: `${CLUSTER_PATH}/restore`,
    summary: 'Create a cluster from an export',
    description: 'Nodes must register again, and app masters attach: tokens do not carry over.',
    tag: 'Clusters',
    allow: 'admin',
    query: LocationQuery,
    consumes: EXPORT_TYPE,
    reply: ClusterView,
    status: 201,
  },
  async (c, { params, query: { locationHint } }) => {
    const { cluster: name } = validate(ClusterParams, params)
    const body = c.req.raw.body ?? new Blob([]).stream()
    const { created } = await ensureCluster(c, name, locationHint)
    try {
      const answer = await clusterStub(c).restore(c.get('caller'), body, c.get('requestId'))
      return jsonResponse(c, openAnswer(answer), 201)
    } catch (error) {
      // After a conflict the cluster is another caller's, and after a failure it may be whole.
      const isEmpty =
        error instanceof Refusal && error.code !== 'alreadyExists' && error.code !== 'conflict'
      if (created && isEmpty) await removeCluster(c, name)
      throw error
    }
  },
)

export const CLUSTER_ROUTES: Route[] = [
  configure,
  exportCluster,
  restore,
  route(
    {
      ...view,
      path: CLUSTER_PATH,
      summary: 'Show a cluster and its configuration',
      reply: ClusterView,
    },
    (c) => relay(c, 'getCluster'),
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/summary`,
      summary: "Show a cluster's totals",
      reply: ClusterSummary,
    },
    (c) => relay(c, 'getSummary'),
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/demand`,
      summary: 'Show what more machines would start, and which are idle',
      reply: Demand,
    },
    (c) => relay(c, 'getDemand'),
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/check`,
      summary: 'Recompute every total from the containers',
      reply: CheckReport,
    },
    (c) => relay(c, 'check'),
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/queues`,
      summary: 'List queues, depth first from root',
      query: QueueQuery.strict(),
      reply: listOf(QueueView),
    },
    (c, { query }) => relay(c, 'listQueues', query),
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/queues/{path}`,
      summary: 'Show a queue',
      query: QueueQuery.pick({ pool: true }).strict(),
      reply: QueueView,
    },
    (c, { params: { path }, query: { pool } }) => relay(c, 'getQueue', { path, pool }),
  ),
  route(
    {
      ...view,
      allow: 'appReader',
      path: `${CLUSTER_PATH}/containers`,
      summary: 'List live containers',
      query: ContainerQuery.strict(),
      reply: listOf(ContainerView),
    },
    (c, { query }) => relay(c, 'listContainers', query),
  ),
]
