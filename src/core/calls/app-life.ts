import { formatDuration } from '../../protocol/units.ts'
import { steerJob } from '../jobs/tasks.ts'
import { dropHolds } from '../reservations/holds.ts'
import { cancelIncrease } from '../resize/resize.ts'
import { type App, asksOf, type Container, hasEnded } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { appDueMs, appTimesOutAtMs, launchDueMs, lifetimeEndsAtMs } from '../state/deadlines.ts'
import { stopAll } from './container-life.ts'

type EndState = 'succeeded' | 'failed' | 'killed'

export function dropAppHolds(cluster: Cluster, app: App): void {
  for (const { holds } of asksOf(app)) dropHolds(cluster, holds)
}

/** Ends the app, stops its containers, and lets the jobs that waited for it start or fail. */
export function endApp(cluster: Cluster, first: App, state: EndState, detail: string | null): void {
  // A list, not recursion: a chain of jobs may be thousands long.
  const ends = [{ app: first, state, detail }]
  for (const { app, ...end } of ends) {
    if (hasEnded(app)) continue
    dropAppHolds(cluster, app)
    for (const { grows } of [...(app.increases ?? [])]) cancelIncrease(cluster, grows as Container)
    record(cluster, ['appChanged', app.number, { ...end, endedAtMs: cluster.nowMs }])
    const saidSoItself = end.state !== 'killed' && end.detail === null
    stopAll(cluster, [...app.containers], saidSoItself ? 'released' : 'killed')
    cluster.appsToTend.add(app)
    for (const job of [...(cluster.dependents.get(app.id) ?? [])]) {
      const after = job.job?.after.filter((id) => id !== app.id) ?? []
      if (end.state === 'succeeded') record(cluster, ['jobChanged', job.number, { after }])
      else
        ends.push({
          app: job,
          state: 'failed',
          detail: `${app.id}, which it was to follow, did not succeed`,
        })
    }
  }
}

/** Steers the jobs that have had news, and lets ended apps leave memory. */
export function tendApps(cluster: Cluster): void {
  for (const app of cluster.appsToTend) {
    cluster.appsToTend.delete(app)
    if (!hasEnded(app)) {
      if (app.job !== null) steerJob(cluster, app)
      continue
    }
    const isHeard = app.outbox.events.length === 0 || appDueMs(cluster, app) <= cluster.nowMs
    // An app master that ended its own app is no longer listening.
    const mayBeListening = app.state === 'killed' || app.detail !== null
    if (app.containers.length === 0 && (isHeard || !mayBeListening)) {
      record(cluster, ['appRemoved', app.number])
    }
  }
}

export function onAppTimer(cluster: Cluster, app: App): void {
  const { nowMs, settings, timers } = cluster
  cluster.appsToTend.add(app)
  if (!hasEnded(app) && lifetimeEndsAtMs(app) <= nowMs) {
    const lifetime = formatDuration(app.queue.settings.maxLifetimeMs)
    endApp(cluster, app, 'killed', `it reached its queue's maxLifetime of ${lifetime}`)
  } else if (!hasEnded(app) && appTimesOutAtMs(cluster, app) <= nowMs) {
    const timeout = formatDuration(settings.appTimeoutMs)
    endApp(cluster, app, 'failed', `its app master was silent for ${timeout}`)
  }
  const unlaunched = app.containers.filter(({ state }) => state === 'granted')
  const isDue = (container: Container): boolean => launchDueMs(cluster, container) <= nowMs
  stopAll(cluster, unlaunched.filter(isDue), 'expired')
  // Each ring walks the app's containers, so deadlines that are close together share one.
  const soonestMs = nowMs + Math.floor(settings.launchTimeoutMs / 100)
  for (const container of unlaunched) {
    if (!isDue(container)) timers.ringBy(app, Math.max(soonestMs, launchDueMs(cluster, container)))
  }
  if (appDueMs(cluster, app) > nowMs) timers.ringBy(app, appDueMs(cluster, app))
}
