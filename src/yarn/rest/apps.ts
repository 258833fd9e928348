import { z } from 'zod'
import { QueuePath } from '../../protocol/apps.ts'
import { Refusal } from '../../protocol/problems.ts'
import { Id } from '../../protocol/scalars.ts'
import type { AppQuery, AppState, AppView, ClusterSummary } from '../../protocol/views.ts'
import { percentOf, someOf, toYarnResources, words } from './resources.ts'

const STATES: Record<AppState, [state: string, finalStatus: string]> = {
  waiting: ['ACCEPTED', 'UNDEFINED'],
  running: ['RUNNING', 'UNDEFINED'],
  succeeded: ['FINISHED', 'SUCCEEDED'],
  failed: ['FAILED', 'FAILED'],
  killed: ['KILLED', 'KILLED'],
}
const ALL_STATES = [
  'NEW',
  'NEW_SAVING',
  'SUBMITTED',
  ...Object.values(STATES).map(([state]) => state),
]

/** YARN's type for an app that names none. */
const APP_TYPE = 'YARN'

const time = z.coerce.number().int().min(0).optional()

export const StatisticsQuery = z.object({
  states: someOf(ALL_STATES),
  applicationTypes: Id.optional(),
})

export const AppsQuery = StatisticsQuery.extend({
  state: someOf(ALL_STATES),
  finalStatus: someOf(['UNDEFINED', 'SUCCEEDED', 'FAILED', 'KILLED', 'ENDED']),
  user: Id.optional(),
  queue: QueuePath.optional(),
  name: Id.optional(),
  limit: z.coerce.number().int().min(1).optional(),
  startedTimeBegin: time,
  startedTimeEnd: time,
  finishedTimeBegin: time,
  finishedTimeEnd: time,
  applicationTags: Id.optional(),
})
export type AppsQuery = z.infer<typeof AppsQuery>

export function toYarnState(app: AppView): string {
  return STATES[app.state][0]
}

/** As in YARN, an id holds the cluster's time of birth, so it names no app of another cluster. */
function toYarnId(id: string, { createdAt }: ClusterSummary): string {
  return `application_${createdAt}_${id.replace('app-', '').padStart(4, '0')}`
}

/** Heddle's own ids pass unchanged. */
export function fromYarnId(id: string, { createdAt }: ClusterSummary): string {
  const [, birth, number] = /^application_(\d+)_0*(\d+)$/.exec(id) ?? []
  if (birth === undefined) return id
  if (Number(birth) === createdAt) return `app-${number}`
  throw new Refusal('notFound', `${id} is an app of another cluster`)
}

function wantedStates({ state, states }: AppsQuery): AppState[] {
  const wanted = [...words(state), ...words(states)]
  return (Object.keys(STATES) as AppState[]).filter(
    (one) => wanted.length === 0 || wanted.includes(STATES[one][0]),
  )
}

/** The part of a query that Heddle's own list can answer; `matches` does the rest. */
export function toAppQuery(query: AppsQuery): AppQuery {
  const states = wantedStates(query)
  const isLive = states.every((state) => state === 'waiting' || state === 'running')
  const state = states.length === 1 ? states[0] : isLive ? 'live' : undefined
  return { state, user: query.user, queue: query.queue, search: query.name }
}

export function matches(app: AppView, query: AppsQuery): boolean {
  const allows = (list: string | undefined, word: string): boolean =>
    !list || words(list).includes(word)
  const isWithin = (atMs: number, begin = 0, end = Infinity): boolean =>
    begin <= atMs && atMs <= end
  return (
    wantedStates(query).includes(app.state) &&
    allows(query.finalStatus, STATES[app.state][1]) &&
    allows(query.applicationTypes, APP_TYPE) &&
    // Apps have no tags.
    !query.applicationTags &&
    (query.name ?? app.name) === app.name &&
    isWithin(app.submittedAt, query.startedTimeBegin, query.startedTimeEnd) &&
    isWithin(app.endedAt ?? 0, query.finishedTimeBegin, query.finishedTimeEnd)
  )
}

export function toYarnApp(app: AppView, cluster: ClusterSummary, nowMs: number): object {
  const [state, finalStatus] = STATES[app.state]
  const [used, reserved] = [toYarnResources(app.used), toYarnResources(app.reserved)]
  const { job, endedAt } = app
  const tasksDone = job ? (100 * (job.succeeded + job.failed)) / job.tasks : 0
  return {
    id: toYarnId(app.id, cluster),
    user: app.user,
    name: app.name,
    queue: app.queue,
    state,
    finalStatus,
    progress: endedAt === undefined ? tasksDone : 100,
    trackingUI: 'UNASSIGNED',
    diagnostics: app.detail ?? app.blocker?.detail ?? '',
    clusterId: cluster.createdAt,
    applicationType: APP_TYPE,
    applicationTags: '',
    priority: app.priority,
    startedTime: app.submittedAt,
    launchTime: app.startedAt ?? 0,
    finishedTime: endedAt ?? 0,
    elapsedTime: Math.max(0, (endedAt ?? nowMs) - app.submittedAt),
    allocatedMB: used.memory,
    allocatedVCores: used.vCores,
    reservedMB: reserved.memory,
    reservedVCores: reserved.vCores,
    runningContainers: app.containers,
    clusterUsagePercentage: percentOf(app.used, cluster.capacity),
    unmanagedApplication: job === undefined,
  }
}

export function toStatistics(
  { apps, totals }: ClusterSummary,
  query: z.infer<typeof StatisticsQuery>,
): object {
  const counts: Record<string, number> = {
    ACCEPTED: apps.waiting,
    RUNNING: apps.running,
    FINISHED: totals.appsSucceeded,
    FAILED: totals.appsFailed,
    KILLED: totals.appsKilled,
  }
  const states = query.states ? words(query.states) : ALL_STATES
  const types = query.applicationTypes ? words(query.applicationTypes) : ['*']
  const statItem = [...new Set(types)].flatMap((type) =>
    [...new Set(states)].map((state) => ({
      state,
      type: type.toLowerCase(),
      count: type === '*' || type === APP_TYPE ? (counts[state] ?? 0) : 0,
    })),
  )
  return { appStatInfo: { statItem } }
}
