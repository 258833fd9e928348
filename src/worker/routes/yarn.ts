import { z } from 'zod'
import { type AppChange, QueuePath } from '../../protocol/apps.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { type List, Priority, type Resources } from '../../protocol/scalars.ts'
import type { AppView } from '../../protocol/views.ts'
import {
  AppsQuery,
  fromYarnId,
  matches,
  StatisticsQuery,
  toAppQuery,
  toStatistics,
  toYarnApp,
  toYarnState,
} from '../../yarn/rest/apps.ts'
import { NodesQuery, toClusterInfo, toClusterMetrics, toYarnNode } from '../../yarn/rest/cluster.ts'
import { words } from '../../yarn/rest/resources.ts'
import { toScheduler } from '../../yarn/rest/scheduler.ts'
import { callCluster } from '../cluster-stub.ts'
import { jsonResponse } from '../responses.ts'
import {
  type AppContext,
  CLUSTER_PATH,
  type Route,
  type RouteInput,
  type RouteSpec,
  route,
} from '../route.ts'

const BASE = '/ws/v1/cluster'
const limit = LIMITS.listPageItems

/**
 * Clients of YARN keep only the host and port of an address, so each view is also served at the
 * top, for the cluster that the token names.
 */
function view<const Path extends string, Query = undefined, Body = undefined>(
  path: Path,
  spec: Pick<RouteSpec<Path, Query, Body>, 'summary' | 'query' | 'body' | 'hidden'>,
  reply: (c: AppContext, input: RouteInput<Path, Query, Body>) => Promise<object | string>,
): Route[] {
  const atTop = route<Path, Query, Body>(
    {
      ...spec,
      path,
      method: spec.body ? 'put' : 'get',
      allow: spec.body ? 'submitter' : 'reader',
      tag: 'YARN',
      basic: true,
      reply: z.looseObject({}),
    },
    async (c, input) => {
      const body = await reply(c, input)
      return jsonResponse(c, typeof body === 'string' ? body : JSON.stringify(body))
    },
  )
  return [
    { ...atTop, path: CLUSTER_PATH + path },
    { ...atTop, hidden: true },
  ]
}

async function* itemsOf<T>(
  page: (cursor: string | undefined) => Promise<List<T>>,
): AsyncGenerator<T> {
  let cursor: string | undefined
  do {
    const { items, next } = await page(cursor)
    yield* items
    cursor = next ?? undefined
    // On one machine the cluster shares this thread, which reads no socket between two pages.
    if (cursor !== undefined) await scheduler.wait(0)
  } while (cursor !== undefined)
}

async function clusterInfo(c: AppContext): Promise<object> {
  return toClusterInfo(await callCluster(c, 'getSummary'))
}

async function queueTree(c: AppContext): Promise<object> {
  const { capacity, pools } = await callCluster(c, 'getSummary')
  const defaultPool: Resources = { ...capacity }
  for (const [name, amount] of pools.flatMap((pool) => Object.entries(pool.capacity))) {
    defaultPool[name] = (defaultPool[name] ?? 0) - amount
  }
  const queues = []
  for await (const queue of itemsOf((cursor) => callCluster(c, 'listQueues', { cursor, limit })))
    queues.push(queue)
  return toScheduler(queues, defaultPool)
}

/** YARN's lists have no pages. Items are written as ours arrive, so that no one turn is long. */
function listText(kind: 'app' | 'node', items: string[]): string {
  return items.length > 0 ? `{"${kind}s":{"${kind}":[${items.join()}]}}` : `{"${kind}s":{}}`
}

async function listApps(c: AppContext, query: AppsQuery): Promise<string> {
  const cluster = await callCluster(c, 'getSummary')
  const app: string[] = []
  let seen = 0
  for await (const one of itemsOf((cursor) =>
    callCluster(c, 'listApps', { ...toAppQuery(query), cursor, limit }),
  )) {
    if (matches(one, query)) app.push(JSON.stringify(toYarnApp(one, cluster, Date.now())))
    if (app.length === query.limit || ++seen === LIMITS.yarnListedApps) break
  }
  return listText('app', app)
}

async function listNodes(c: AppContext, states: string[]): Promise<string> {
  const node: string[] = []
  for await (const one of itemsOf((cursor) => callCluster(c, 'listNodes', { cursor, limit }))) {
    const mapped = toYarnNode(one)
    if (states.length === 0 || states.includes(mapped.state)) node.push(JSON.stringify(mapped))
  }
  return listText('node', node)
}

async function idOf(c: AppContext, yarnId: string): Promise<string> {
  return fromYarnId(yarnId, await callCluster(c, 'getSummary'))
}

async function getApp(c: AppContext, yarnId: string): Promise<AppView> {
  return callCluster(c, 'getApp', { app: await idOf(c, yarnId) })
}

async function changeApp(c: AppContext, yarnId: string, change: AppChange): Promise<AppView> {
  return callCluster(c, 'changeApp', { app: await idOf(c, yarnId), change })
}

/** As in YARN, killing an app that has ended is no error, and tells how it ended. */
async function killApp(c: AppContext, yarnId: string): Promise<AppView> {
  const app = await getApp(c, yarnId)
  return app.endedAt === undefined ? callCluster(c, 'killApp', { app: app.id }) : app
}

const APP = `${BASE}/apps/{id}`
const INFO = { summary: 'Describe the cluster as YARN does' }

export const YARN_ROUTES: Route[] = [
  // Clients try this page first, to find the active ResourceManager.
  view('/cluster', { ...INFO, hidden: true }, clusterInfo),
  view(BASE, { ...INFO, hidden: true }, clusterInfo),
  view(`${BASE}/info`, INFO, clusterInfo),
  view(`${BASE}/metrics`, { summary: "Give YARN's cluster metrics" }, async (c) =>
    toClusterMetrics(await callCluster(c, 'getSummary')),
  ),
  view(`${BASE}/scheduler`, { summary: 'List queues as CapacityScheduler does' }, queueTree),
  view(`${BASE}/apps`, { summary: 'List apps as YARN does', query: AppsQuery }, (c, { query }) =>
    listApps(c, query),
  ),
  view(
    `${BASE}/appstatistics`,
    { summary: 'Count apps by state', query: StatisticsQuery },
    async (c, { query }) => toStatistics(await callCluster(c, 'getSummary'), query),
  ),
  view(APP, { summary: 'Show an app as YARN does' }, async (c, { params }) => {
    const cluster = await callCluster(c, 'getSummary')
    const app = await callCluster(c, 'getApp', { app: fromYarnId(params.id, cluster) })
    return { app: toYarnApp(app, cluster, Date.now()) }
  }),
  view(`${APP}/state`, { summary: "Give an app's state" }, async (c, { params }) => ({
    state: toYarnState(await getApp(c, params.id)),
  })),
  view(
    `${APP}/state`,
    { summary: 'Kill an app', body: z.strictObject({ state: z.literal('KILLED') }) },
    async (c, { params }) => ({
      state: toYarnState(await killApp(c, params.id)),
    }),
  ),
  view(`${APP}/queue`, { summary: "Give an app's queue" }, async (c, { params }) => ({
    queue: (await getApp(c, params.id)).queue,
  })),
  view(
    `${APP}/queue`,
    { summary: 'Move an app', body: z.strictObject({ queue: QueuePath }) },
    async (c, { params, body }) => ({
      queue: (await changeApp(c, params.id, body)).queue,
    }),
  ),
  view(`${APP}/priority`, { summary: "Give an app's priority" }, async (c, { params }) => ({
    priority: (await getApp(c, params.id)).priority,
  })),
  view(
    `${APP}/priority`,
    { summary: "Change an app's priority", body: z.strictObject({ priority: Priority }) },
    async (c, { params, body }) => ({
      priority: (await changeApp(c, params.id, body)).priority,
    }),
  ),
  view(`${BASE}/nodes`, { summary: 'List nodes as YARN does', query: NodesQuery }, (c, { query }) =>
    listNodes(c, words(query.states)),
  ),
  view(`${BASE}/nodes/{node}`, { summary: 'Show a node as YARN does' }, async (c, { params }) => ({
    node: toYarnNode(await callCluster(c, 'getNode', { node: params.node })),
  })),
].flat()
