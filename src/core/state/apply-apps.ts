import type { AppEvent } from '../../protocol/apps.ts'
import { endPassing, reenter, wakeAsk } from '../placement/entries.ts'
import { reorder } from '../placement/line.ts'
import { forgetPastUse } from '../queues/past-use.ts'
import { countApp, ensureQueue, pruneQueue } from '../queues/tree.ts'
import { assert, getOrAdd, mustGet } from '../structures/support.ts'
import { describeApp } from '../views/apps.ts'
import { appAccount, closeAccount } from './account.ts'
import { App, asksOf, type Container, hasEnded } from './app.ts'
import { noteReordered, removeAsk } from './apply-asks.ts'
import type { Cluster } from './cluster.ts'
import { appDueMs } from './deadlines.ts'
import type { AppFact, AppRecord, JobRecord } from './facts.ts'
import { charge, noteRefund } from './ledger.ts'

const TOTAL_OF = { succeeded: 'appsSucceeded', failed: 'appsFailed', killed: 'appsKilled' } as const

export function noteChanged(cluster: Cluster, app: App): void {
  app.revision++
  if (!app.isChanged) cluster.changedApps.push(app)
  app.isChanged = true
}

/** Gives the event its cursor and keeps it for the app master. A job's tasks have none to tell. */
export function tellApp(cluster: Cluster, app: App, event: AppEvent, about?: Container): void {
  if (!about?.ask.isJobs) {
    event.cursor = app.outbox.nextCursor()
    app.outbox.events.push(event)
    cluster.eventCount++
  }
  cluster.observer?.appEvent(app, event, cluster.nowMs, about)
}

export function applyAppFact(cluster: Cluster, fact: AppFact): void {
  if (fact[0] === 'submitted') {
    const app = addApp(cluster, fact[1])
    cluster.counters.totals.appsSubmitted++
    cluster.observer?.appChanged(app, 'submitted', cluster.nowMs, app.queuePath)
    return
  }
  const app = mustGet(cluster.apps, fact[1])
  switch (fact[0]) {
    case 'sequenced':
      app.seq = fact[2]
      app.seqDigest = fact[3]
      app.revision++
      break
    case 'acked':
      cluster.eventCount -= app.outbox.acknowledge(fact[2])
      app.accounts.forEach(noteRefund)
      if (hasEnded(app)) cluster.appsToTend.add(app)
      break
    case 'rejected':
      tellApp(cluster, app, { cursor: 0, type: 'rejected', ...fact[2] })
      noteChanged(cluster, app)
      break
    case 'appChanged':
      changeApp(cluster, app, fact[2])
      break
    case 'appRemoved':
      removeApp(cluster, app)
      break
    case 'jobChanged':
      linkDependent(cluster, app, false)
      app.job = { ...(app.job as JobRecord), ...fact[2] }
      linkDependent(cluster, app, true)
      if (fact[2].after?.length === 0) cluster.mayAdmit = true
      noteChanged(cluster, app)
      break
    case 'retryAdded': {
      const { readyAtMs } = fact[2]
      const place = app.retries.findLastIndex((retry) => retry.readyAtMs <= readyAtMs) + 1
      app.retries.splice(place, 0, fact[2])
      if (readyAtMs > cluster.nowMs) cluster.timers.ringBy(app, readyAtMs)
      break
    }
    case 'retryTaken':
      app.retries.shift()
  }
}

function linkDependent(cluster: Cluster, app: App, isLinked: boolean): void {
  for (const id of app.job?.after ?? []) {
    const dependents = getOrAdd(cluster.dependents, id, () => new Set<App>())
    if (isLinked) dependents.add(app)
    else if (dependents.delete(app) && dependents.size === 0) cluster.dependents.delete(id)
  }
}

function textBytesOf({ name, user, avoidNodes }: App): number {
  return name.length + user.length + avoidNodes.reduce((sum, id) => sum + 50 + id.length, 0)
}

function enrol(cluster: Cluster, app: App, sign: 1 | -1): void {
  countApp(app, sign)
  cluster.textBytes += sign * textBytesOf(app)
  if (sign > 0 && app.state === 'waiting') cluster.waitingApps.add(app)
  else cluster.waitingApps.delete(app)
}

export function addApp(cluster: Cluster, record: AppRecord): App {
  const { counters } = cluster
  const app = new App(record, ensureQueue(cluster, record.queuePath))
  counters.nextApp = Math.max(counters.nextApp, app.number + 1)
  counters.nextEpoch = Math.max(counters.nextEpoch, app.epoch + 1)
  cluster.apps.set(app.number, app)
  enrol(cluster, app, 1)
  linkDependent(cluster, app, true)
  cluster.timers.ringBy(app, appDueMs(cluster, app))
  return app
}

function changeApp(cluster: Cluster, app: App, change: Partial<AppRecord>): void {
  const { counters } = cluster
  const from = app.queue
  const isMove = change.queuePath !== undefined
  const reshapes = isMove || change.avoidNodes !== undefined || change.state !== undefined
  reenter(cluster, reshapes ? asksOf(app) : [], () => {
    enrol(cluster, app, -1)
    Object.assign(app, change)
    if (isMove) moveCharges(cluster, app)
    enrol(cluster, app, 1)
  })
  if (isMove) pruneQueue(cluster, from)
  if (change.priority !== undefined) asksOf(app).forEach(wakeAsk)
  for (const account of app.accounts) {
    reorder(account)
    account.pool.demandVersion++
    account.pool.haveLimitsMoved ||= isMove
    noteReordered(account.pool)
  }
  counters.nextEpoch = Math.max(counters.nextEpoch, app.epoch + 1)
  cluster.timers.ringBy(app, appDueMs(cluster, app))
  noteChanged(cluster, app)
  const { state } = change
  const isEnd = state !== undefined && state !== 'running' && state !== 'waiting'
  if (isEnd) counters.totals[TOTAL_OF[state]]++
  if (isEnd || isMove) cluster.mayAdmit ||= cluster.waitingApps.size > 0
  const isReplaced = isMove || change.priority !== undefined
  const described = isEnd ? 'ended' : state ? 'admitted' : isReplaced ? 'moved' : undefined
  if (described) cluster.observer?.appChanged(app, described, cluster.nowMs, from.path)
}

function moveCharges(cluster: Cluster, app: App): void {
  asksOf(app).forEach(endPassing)
  for (const container of app.containers) charge(cluster, container, -1)
  app.accounts.forEach(closeAccount)
  app.accounts = []
  app.queue = ensureQueue(cluster, app.queuePath)
  for (const container of app.containers) {
    container.account = appAccount(app, container.node.pool)
    charge(cluster, container, 1)
  }
}

function removeApp(cluster: Cluster, app: App): void {
  assert(hasEnded(app) && app.containers.length === 0, 'a removed app has ended and is empty')
  cluster.observer?.appRemoved(describeApp(cluster, app), cluster.nowMs)
  for (const ask of asksOf(app)) removeAsk(cluster, ask)
  app.accounts.forEach(closeAccount)
  enrol(cluster, app, -1)
  linkDependent(cluster, app, false)
  pruneQueue(cluster, app.queue)
  cluster.apps.delete(app.number)
  cluster.unwritten.delete(app)
  cluster.appsToTend.delete(app)
  cluster.timers.cancel(app)
  cluster.eventCount -= app.outbox.events.length
  noteChanged(cluster, app)
  if (cluster.settings.halfLifeMs === 0 || app.number % 256 > 0) return
  for (const pool of cluster.pools.values()) forgetPastUse(pool, cluster.nowMs)
}
