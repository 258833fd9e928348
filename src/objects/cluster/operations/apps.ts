import * as core from '../../../core/index.ts'
import type {
  AppChange,
  AttachReply,
  FinishRequest,
  SubmitReply,
  SubmitRequest,
} from '../../../protocol/apps.ts'
import { LIMITS } from '../../../protocol/limits.ts'
import { Refusal } from '../../../protocol/problems.ts'
import type { List } from '../../../protocol/scalars.ts'
import type { Caller } from '../../../protocol/tokens.ts'
import type { AppQuery, AppState, AppView, DryRun, Explanation } from '../../../protocol/views.ts'
import { audit } from '../audit.ts'
import type { Host } from '../host.ts'
import { administratorOf, refuseUnlessSpeaksFor } from '../ownership.ts'
import { refuseHugeLaunch } from '../storage/launches.ts'
import type { Submission } from '../storage/submit-keys.ts'
import { checksum } from '../storage/text-table.ts'
import { appIn, notFound } from '../target.ts'
import { viewKeyOf } from '../waking.ts'

type Named = { app: string }

export async function submit(
  host: Host,
  caller: Caller,
  input: { request: SubmitRequest; key?: string | undefined },
): Promise<SubmitReply> {
  const { access, store } = host
  const { request } = input
  const owner = access.personOf(caller, request.user)
  const key = input.key && JSON.stringify([caller.user, input.key])
  const fingerprint = key ? checksum(JSON.stringify(request)) : 0
  const repeated = (): Submission | undefined => (key ? store.submitKeys.find(key) : undefined)
  const submitted = (): Submission => {
    host.refuseIfStorageIsFull()
    const endedBefore = statesOfEnded(host, request.job?.after)
    const { id, queue, epoch } = host.run({ type: 'submit', request, owner, endedBefore })
    const submission = { fingerprint, app: id, queue, epoch }
    host.commit()
    if (key) store.submitKeys.store(key, submission, Date.now())
    return submission
  }
  refuseHugeLaunch(request.job?.launch, 'job.launch')
  const added = { apps: 1, pendingAsks: request.job ? (request.job.tasks ?? 1) : 0 }
  // A twin may arrive while the quota is being claimed, so the key is looked up again.
  const submission = repeated() ?? (await access.within(added, () => repeated() ?? submitted()))
  if (submission.fingerprint !== fingerprint) {
    throw new Refusal('keyReused', 'Idempotency-Key: it was sent with another body; use a new key')
  }
  const { app: id, queue, epoch } = submission
  return { id, queue, token: access.appToken({ id, epoch, user: owner.user }, caller) }
}

export function dryRun({ cluster, access }: Host, caller: Caller, request: SubmitRequest): DryRun {
  return core.dryRun(cluster, request, access.personOf(caller, request.user), Date.now())
}

export function listApps({ history }: Host, _: Caller, query: AppQuery): List<AppView> {
  return history.listApps(query)
}

export async function getApp(
  host: Host,
  caller: Caller,
  input: Named & { revision?: number | undefined; waitMs?: number | undefined },
): Promise<AppView> {
  const { app, revision, waitMs = 0 } = input
  const view = viewOf(host, app)
  if (view.revision !== revision || waitMs === 0 || !appIn(host.cluster, app)) return view
  await host.waiters.until(viewKeyOf(app), Math.min(waitMs, LIMITS.watchMs), caller)
  return viewOf(host, app)
}

export function explain({ cluster, history }: Host, _: Caller, { app }: Named): Explanation {
  if (appIn(cluster, app)) return core.explain(cluster, app, Date.now())
  if (history.endedApp(app)) return { asks: [] }
  throw notFound('app', app)
}

export function attach(host: Host, caller: Caller, { app }: Named): AttachReply {
  refuseUnlessSpeaksFor(host, caller, { kind: 'app', id: app })
  const { epoch, seq, cursor, asks } = host.run({ type: 'attach', app })
  host.commit()
  const inMemory = new Set(asks.map(({ id }) => id))
  const shelved = host.store.shelf
    .list(app, LIMITS.itemsPerCall)
    .filter(({ id }) => !inMemory.has(id))
    .map(({ id, count, granted }) => ({ id, count, granted }))
  const user = appIn(host.cluster, app)?.user ?? caller.user
  return {
    token: host.access.appToken({ id: app, epoch, user }, caller),
    seq,
    cursor,
    asks: [...asks, ...shelved],
  }
}

export function finishApp(
  host: Host,
  caller: Caller,
  { app, status }: Named & FinishRequest,
): AppView {
  const repeated = endedAs(host, app, status)
  if (repeated) return repeated
  refuseUnlessSpeaksFor(host, caller, { kind: 'app', id: app })
  return host.run({ type: 'finishApp', app, status })
}

export function killApp(host: Host, caller: Caller, { app }: Named, requestId: string): AppView {
  const repeated = endedAs(host, app, 'killed')
  if (repeated) return repeated
  const view = host.run({ type: 'killApp', app, by: administratorOf(host, caller, app) })
  audit(host, caller, { action: 'killApp', target: app, requestId })
  return view
}

export function changeApp(
  host: Host,
  caller: Caller,
  { app, change }: Named & { change: AppChange },
  requestId: string,
): AppView {
  const view = host.run({ type: 'changeApp', app, change, by: administratorOf(host, caller, app) })
  audit(host, caller, {
    action: 'changeApp',
    target: app,
    detail: JSON.stringify(change),
    requestId,
  })
  return view
}

function viewOf({ cluster, history }: Host, app: string): AppView {
  const view = core.appView(cluster, app) ?? history.endedApp(app)
  if (view) return view
  throw notFound('app', app)
}

/** The view of an app that has left memory in this state, so that its ending is safe to repeat. */
function endedAs({ cluster, history }: Host, app: string, state: AppState): AppView | undefined {
  const view = appIn(cluster, app) ? undefined : history.endedApp(app)
  return view?.state === state ? view : undefined
}

function statesOfEnded(
  { cluster, history }: Host,
  ids: readonly string[] = [],
): Map<string, AppState> {
  const views = ids.flatMap((id) => (appIn(cluster, id) ? [] : (history.endedApp(id) ?? [])))
  return new Map(views.map(({ id, state }) => [id, state]))
}
