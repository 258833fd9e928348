import type { AppChange, SubmitRequest } from '../../protocol/apps.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { AppState } from '../../protocol/views.ts'
import type { Command, Person, Reply } from '../commands.ts'
import { planJob } from '../jobs/plan.ts'
import { ASK_ORDERS } from '../placement/ask-order/index.ts'
import { runningAppBlockers } from '../queues/admission.ts'
import { refreshPool } from '../queues/bounds.ts'
import { hasLimit, limitOf, takenBy } from '../queues/limits.ts'
import { ancestry } from '../queues/queue.ts'
import { administers, checkEntry, routeApp, routeTo } from '../queues/routing.ts'
import { DEFAULT_QUEUE_SETTINGS, queueSettings } from '../queues/settings.ts'
import { nearestQueue } from '../queues/tree.ts'
import { Account } from '../state/account.ts'
import { type App, hasEnded } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { AppRecord } from '../state/facts.ts'
import { checkRoomFor } from '../state/memory.ts'
import type { Size } from '../state/sizes.ts'
import { isZero, timesWithin } from '../state/vector.ts'
import { mustGet } from '../structures/support.ts'
import { dropAppHolds, endApp } from './app-life.ts'
import { type AskDraft, addAsk, checkDemand, draftAsk, statusOf } from './asks.ts'
import { hear } from './liveness.ts'
import { findApp, refuseIfEnded, requireApp } from './lookup.ts'
import { checkNames, tooLargeFor } from './sizing.ts'

/** A submission that has been checked: the app's record and, for a job, its ask. */
export interface AppDraft {
  app: AppRecord
  ask: AskDraft | undefined
}

export function draftApp(cluster: Cluster, request: SubmitRequest, owner: Person): AppDraft {
  const { name, queue, priority = 0, askOrder = 'flexible' } = request
  if (!ASK_ORDERS.has(askOrder)) {
    throw new Refusal('malformed', `askOrder: expected one of ${[...ASK_ORDERS.keys()].join(', ')}`)
  }
  const steps = routeApp(cluster, { owner, name, queue })
  const app: AppRecord = {
    number: cluster.counters.nextApp,
    name,
    queuePath: checkEntry(cluster, steps, owner),
    user: owner.user,
    priority,
    askOrder,
    epoch: cluster.counters.nextEpoch,
    state: 'waiting',
    detail: null,
    submittedAtMs: cluster.nowMs,
    startedAtMs: null,
    endedAtMs: null,
    seenAtMs: cluster.nowMs,
    seq: 0,
    seqDigest: 0,
    avoidNodes: [],
    hasShelvedAsks: false,
    revision: 0,
    job: null,
  }
  if (request.job === undefined) return { app, ask: undefined }
  const settings = steps.reduce(
    (above, { config }) => queueSettings(config, above),
    DEFAULT_QUEUE_SETTINGS,
  )
  const job = planJob(request.job, settings.defaults)
  checkNames(cluster, Object.keys(job.ask.resources ?? {}), 'job.resources')
  const ask = draftAsk(cluster, job.ask, undefined, 'job')
  const size = ask.size as Size
  const tooLarge = tooLargeFor(cluster, settings, size.amounts)
  if (tooLarge !== undefined) throw new Refusal('malformed', `job.resources: ${tooLarge}`)
  checkDemand(cluster, Math.max(...size.amounts) * (request.job.tasks ?? 1), 'job')
  return { app: { ...app, job: job.record }, ask }
}

export function submit(cluster: Cluster, command: Command<'submit'>): Reply<'submit'> {
  const { app: draft, ask } = draftApp(cluster, command.request, command.owner)
  const earlier = (draft.job?.after ?? []).map((id, index): [string, AppState] => {
    const state = findApp(cluster, id)?.state ?? command.endedBefore?.get(id)
    if (state !== undefined) return [id, state]
    throw new Refusal('malformed', `job.after[${index}]: there is no app ${JSON.stringify(id)}`)
  })
  checkRoomFor(cluster, 'app', 1)
  const after = earlier.filter(([, state]) => state !== 'succeeded').map(([id]) => id)
  // A queue that is yet to be made may have limits of its own, so admission decides there.
  const queue = cluster.queues.get(draft.queuePath)
  const isAdmitted =
    after.length === 0 &&
    queue &&
    runningAppBlockers(cluster, ancestry(queue), draft.user).length === 0
  const job = draft.job && { ...draft.job, after }
  record(cluster, ['submitted', { ...draft, job, state: isAdmitted ? 'running' : 'waiting' }])
  cluster.mayAdmit ||= queue === undefined
  const app = mustGet(cluster.apps, draft.number)
  hear(cluster, app)
  if (ask !== undefined) {
    addAsk(cluster, app, ask)
    cluster.appsToTend.add(app)
  }
  const [unsuccessful] = earlier.find(([, state]) => state === 'failed' || state === 'killed') ?? []
  if (unsuccessful !== undefined) {
    endApp(cluster, app, 'failed', `${unsuccessful}, which it was to follow, did not succeed`)
  }
  return { id: app.id, queue: app.queuePath, epoch: app.epoch }
}

export function attach(cluster: Cluster, id: string): Reply<'attach'> {
  const app = requireApp(cluster, id)
  refuseIfEnded(app)
  hear(cluster, app)
  record(cluster, ['appChanged', app.number, { epoch: cluster.counters.nextEpoch }])
  const asks = [...app.asks.values()].filter((ask) => !ask.isJobs).map(statusOf)
  return { epoch: app.epoch, seq: app.seq, cursor: app.outbox.ackedCursor, asks }
}

function requireAdministered(cluster: Cluster, id: string, by: Person): App {
  const app = requireApp(cluster, id)
  if (administers(by, app)) return app
  throw new Refusal('forbidden', `app: ${id} belongs to ${app.user}; ask them or an administrator`)
}

export function finishApp(cluster: Cluster, { app: id, status }: Command<'finishApp'>): App {
  const app = requireApp(cluster, id)
  if (app.state !== status) refuseIfEnded(app)
  endApp(cluster, app, status, null)
  return app
}

export function killApp(cluster: Cluster, { app: id, by }: Command<'killApp'>): App {
  const app = requireAdministered(cluster, id, by)
  if (!hasEnded(app)) endApp(cluster, app, 'killed', `killed by ${by.user}`)
  return app
}

export function changeApp(cluster: Cluster, id: string, change: AppChange, by: Person): App {
  const app = requireAdministered(cluster, id, by)
  refuseIfEnded(app)
  const steps = change.queue === undefined ? undefined : routeTo(cluster, change.queue)
  if (steps !== undefined && steps.at(-1)?.path !== app.queuePath) {
    const queuePath = checkEntry(cluster, steps, by)
    checkMove(cluster, app, queuePath)
    dropAppHolds(cluster, app)
    record(cluster, ['appChanged', app.number, { queuePath }])
  }
  const { priority = app.priority } = change
  if (priority !== app.priority) record(cluster, ['appChanged', app.number, { priority }])
  return app
}

/** An app takes its use along, so it must fit the limits of each queue that it newly enters. */
function checkMove(cluster: Cluster, app: App, queuePath: string): void {
  const target = nearestQueue(cluster, queuePath)
  const present = ancestry(app.queue)
  const entered = ancestry(target).filter((queue) => !present.includes(queue))
  const [blocker] = app.state === 'running' ? runningAppBlockers(cluster, entered, app.user) : []
  if (blocker) throw new Refusal('queueFull', `queue: ${blocker.detail}; ${blocker.remedy}`)
  for (const { pool, used } of app.accounts.filter((account) => !isZero(account.used))) {
    refreshPool(pool)
    const accounts = entered.map((queue) => mustGet(queue.accounts, pool))
    const leaf = target.path === queuePath ? mustGet(target.accounts, pool) : undefined
    if (leaf !== undefined) {
      accounts.push(
        leaf.children?.get(app.user) ?? new Account('user', app.user, pool, target, leaf),
      )
    }
    const full = accounts.find(
      (at) => hasLimit(at) && timesWithin(used, takenBy(at), limitOf(at)) === 0,
    )
    if (full === undefined) continue
    const limit = full.kind === 'user' ? `the limit of user ${app.user} in` : 'the max of'
    throw new Refusal(
      'queueFull',
      `queue: the app's ${cluster.resources.describe(used)} would pass ${limit} ${full.queue.path}`,
    )
  }
}
