import papa from 'papaparse'
import {
  AuditEntry,
  AuditQuery,
  ContainerTimeline,
  EventPage,
  EventQuery,
  SampleQuery,
  Samples,
  UsageQuery,
  UsageReport,
  WorkQuery,
  WorkRecord,
} from '../../protocol/history.ts'
import { listOf, NumberedPageQuery } from '../../protocol/scalars.ts'
import { callCluster, clusterStub, relay, streamResponse } from '../cluster-stub.ts'
import { APP_PATH, CLUSTER_PATH, type Route, route } from '../route.ts'

const view = { method: 'get', tag: 'History', allow: 'reader' } as const

/** A spreadsheet would run a cell that starts so. */
const FORMULA = /^\s*[=+\-@\t\r]/

function usageCsv({ by, items }: UsageReport): string {
  const columns = by.flatMap((name) => (name === 'app' ? (['app', 'name'] as const) : [name]))
  const named = items.flatMap(({ hours }) => Object.keys(hours)).sort()
  const resources = [...new Set(['cpu', 'memory', 'gpu', ...named])]
  const titles = resources.map((name) => (name === 'memory' ? 'memory_mib_hours' : `${name}_hours`))
  const rows = items.map((line) => {
    const hours = new Map(Object.entries(line.hours))
    return [...columns.map((name) => line[name]), ...resources.map((name) => hours.get(name) ?? 0)]
  })
  return `${papa.unparse([[...columns, ...titles], ...rows], { escapeFormulae: FORMULA })}\r\n`
}

export const HISTORY_ROUTES: Route[] = [
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/events`,
      summary: "Read or follow the cluster's events",
      description:
        'Without a cursor, the latest events. To follow, pass each reply\'s "next" as the cursor, with "waitMs". Cursor 0 gives all that is kept.',
      query: EventQuery.strict(),
      reply: EventPage,
    },
    (c, { query }) => relay(c, 'listEvents', query),
  ),
  route(
    {
      ...view,
      allow: 'appReader',
      path: `${APP_PATH}/timeline`,
      summary: "List an app's containers, each with its changes",
      query: NumberedPageQuery.strict(),
      reply: listOf(ContainerTimeline),
    },
    (c, { params: { app }, query }) => relay(c, 'getTimeline', { app, query }),
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/history`,
      summary: 'List past work, to replay it',
      description:
        'Containers that ended and asks that were withdrawn at or after "since", oldest first; then the containers that still run, and the asks that still wait.',
      query: WorkQuery.strict(),
      reply: listOf(WorkRecord),
    },
    (c, { query }) => relay(c, 'listWork', query),
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/usage`,
      summary: 'Report resource-hours',
      description:
        'By queue and user, unless "by" is given. Days are UTC, and running work counts.',
      query: UsageQuery.strict(),
      reply: UsageReport,
      produces: ['text/csv'],
    },
    async (c, { query }) => {
      if (query.format !== 'csv') return relay(c, 'getUsage', query)
      const headers = { 'Content-Type': 'text/csv; charset=utf-8' }
      return new Response(usageCsv(await callCluster(c, 'getUsage', query)), { headers })
    },
  ),
  route(
    {
      ...view,
      path: `${CLUSTER_PATH}/samples`,
      summary: 'Show use, backlog and waits over time',
      query: SampleQuery.strict(),
      reply: Samples,
    },
    (c, { query }) => relay(c, 'getSamples', query),
  ),
  route(
    {
      ...view,
      allow: 'admin',
      path: `${CLUSTER_PATH}/audit`,
      summary: 'List who changed what in the cluster',
      query: AuditQuery.strict(),
      reply: listOf(AuditEntry),
    },
    (c, { query }) => relay(c, 'listAudit', query),
  ),
  route(
    {
      ...view,
      basic: true,
      path: `${CLUSTER_PATH}/metrics`,
      summary: 'Give metrics to Prometheus',
      produces: ['text/plain'],
    },
    async (c) => {
      const lines = await clusterStub(c).metrics(c.get('caller'), c.get('requestId'))
      return streamResponse(lines, 'text/plain; version=0.0.4; charset=utf-8')
    },
  ),
]
