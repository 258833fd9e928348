import { z } from 'zod'
import { openAnswer } from '../../protocol/answer.ts'
import { ClusterView, ConfigureQuery, LocationQuery } from '../../protocol/cluster.ts'
import { ClusterConfig } from '../../protocol/config.ts'
import { validate } from '../../protocol/json.ts'
import { Refusal } from '../../protocol/problems.ts'
import { listOf, PageQuery } from '../../protocol/scalars.ts'
import { ClusterEntry, Name } from '../../protocol/tenants.ts'
import { clusterStub, relay, streamResponse } from '../cluster-stub.ts'
import { jsonResponse } from '../responses.ts'
import { CLUSTER_PATH, type Route, route } from '../route.ts'
import { callTenant } from '../tenant-stub.ts'

const EXPORT_TYPE = 'application/x-ndjson'

const ClusterParams = z.object({ cluster: Name })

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
    const { created } = await callTenant(c, 'ensureCluster', { name, locationHint })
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
    return streamResponse(lines, EXPORT_TYPE)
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
    const { created } = await callTenant(c, 'ensureCluster', { name, locationHint })
    try {
      const answer = await clusterStub(c).restore(c.get('caller'), body, c.get('requestId'))
      return jsonResponse(c, openAnswer(answer), 201)
    } catch (error) {
      // After a conflict the cluster is another caller's, and after a failure it may be whole.
      const isEmpty =
        error instanceof Refusal && error.code !== 'alreadyExists' && error.code !== 'conflict'
      if (created && isEmpty) await callTenant(c, 'deleteCluster', name)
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
      method: 'get',
      path: '/v1/clusters',
      summary: 'List the clusters that the token may reach',
      tag: 'Clusters',
      allow: 'member',
      query: PageQuery.strict(),
      reply: listOf(ClusterEntry),
    },
    async (c, { query }) => c.json(await callTenant(c, 'listClusters', query)),
  ),
  route(
    {
      method: 'delete',
      path: CLUSTER_PATH,
      summary: 'Delete a cluster, with its data and logs',
      tag: 'Clusters',
      allow: 'admin',
      status: 204,
    },
    async (c, { params }) => {
      await callTenant(c, 'deleteCluster', params.cluster)
      return c.body(null, 204)
    },
  ),
]
