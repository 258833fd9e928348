import { ClusterView } from '../../protocol/cluster.ts'
import { listOf } from '../../protocol/scalars.ts'
import {
  CheckReport,
  ClusterSummary,
  ContainerQuery,
  ContainerView,
  Demand,
  QueueQuery,
  QueueView,
} from '../../protocol/views.ts'
import { relay } from '../cluster-stub.ts'
import { CLUSTER_PATH, type Route, route } from '../route.ts'

const view = { method: 'get', tag: 'Clusters', allow: 'reader' } as const

export const VIEW_ROUTES: Route[] = [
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
