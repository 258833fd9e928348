import { pageOf } from '../../protocol/page.ts'
import type { List } from '../../protocol/scalars.ts'
import type { AppQuery, AppView } from '../../protocol/views.ts'
import { statusOf } from '../calls/asks.ts'
import { findApp } from '../calls/lookup.ts'
import { firstBlocker } from '../explain/explain.ts'
import { pendingAsks } from '../placement/entries.ts'
import { isWithinQueue } from '../queues/queue.ts'
import { type App, appNumber, hasEnded } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import type { JobRecord } from '../state/facts.ts'
import { addTo, zeros } from '../state/vector.ts'
import { readCursor } from './cursor.ts'

const ASKS_SHOWN = 100

function describeJob(job: JobRecord): AppView['job'] {
  const { members } = job
  return {
    tasks: job.tasks * members,
    running: job.running * members,
    succeeded: job.succeeded * members,
    failed: job.failed * members,
    lastEnd: job.lastEnd ?? undefined,
    firstFailure: job.firstFailure ?? undefined,
  }
}

export function describeApp(cluster: Cluster, app: App): AppView {
  const table = cluster.resources
  const waiting = hasEnded(app) ? [] : pendingAsks(app)
  const [used, reserved, pending] = [zeros(), zeros(), zeros()]
  for (const account of app.accounts) {
    addTo(used, account.used, 1)
    addTo(reserved, account.reserved, 1)
  }
  for (const ask of waiting) addTo(pending, ask.size.amounts, ask.pending)
  const asks = [...app.asks.values()]
  const shown = [
    ...asks.filter((ask) => ask.pending > 0),
    ...asks.filter((ask) => ask.pending === 0),
  ]
  return {
    id: app.id,
    name: app.name,
    queue: app.queuePath,
    user: app.user,
    priority: app.priority,
    askOrder: app.askOrder,
    state: app.state,
    detail: app.detail ?? undefined,
    submittedAt: app.submittedAtMs,
    startedAt: app.startedAtMs ?? undefined,
    endedAt: app.endedAtMs ?? undefined,
    used: table.toResources(used),
    reserved: table.toResources(reserved),
    pending: table.toResources(pending),
    containers: app.containers.length,
    asks: shown.slice(0, ASKS_SHOWN).map((ask) => ({
      ...statusOf(ask),
      resources: ask.size.resources,
      priority: ask.priority,
    })),
    blocker: firstBlocker(cluster, app, waiting),
    job: app.job === null ? undefined : describeJob(app.job),
    revision: app.revision,
  }
}

/** Undefined once the app has left memory. */
export function appView(cluster: Cluster, id: string): AppView | undefined {
  const app = findApp(cluster, id)
  return app && describeApp(cluster, app)
}

type Listed = Pick<AppView, 'id' | 'name' | 'user' | 'state'>

export function matchesQuery(app: Listed, queuePath: string, query: AppQuery): boolean {
  const { state, user, queue, search } = query
  const isLive = app.state === 'waiting' || app.state === 'running'
  const isInState = state === 'live' ? isLive : (state ?? app.state) === app.state
  if (!isInState || (user ?? app.user) !== app.user) return false
  if (queue !== undefined && !isWithinQueue(queuePath, queue)) return false
  const sought = search?.toLowerCase() ?? ''
  return sought === '' || [app.id, app.name, app.user].some((t) => t.toLowerCase().includes(sought))
}

/** The apps in memory, newest first. */
export function listApps(cluster: Cluster, query: AppQuery): List<AppView> {
  const before = readCursor(query, appNumber) ?? Infinity
  return pageOf(
    [...cluster.apps.values()].reverse(),
    query,
    (app) => describeApp(cluster, app),
    (app) => app.id,
    (app) => app.number < before && matchesQuery(app, app.queuePath, query),
  )
}
