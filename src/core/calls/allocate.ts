import type { AllocateReply, AllocateRequest } from '../../protocol/apps.ts'
import type { AskInput, AskStatus, Launch } from '../../protocol/asks.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import { schedule } from '../placement/pass.ts'
import { refreshPool } from '../queues/bounds.ts'
import { headroomOf } from '../queues/limits.ts'
import { dropHolds } from '../reservations/holds.ts'
import { redeem, resize } from '../resize/resize.ts'
import { appAccount } from '../state/account.ts'
import { type App, type Container, containerNumber, hasEnded, JOB_ASK } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { appWaitLimitMs } from '../state/deadlines.ts'
import type { Rejection, ShelvedAsk } from '../state/facts.ts'
import { digest, mustGet } from '../structures/support.ts'
import { type AskDraft, applyDraft, draftAsks, shelveAsks, statusOf, storeLaunch } from './asks.ts'
import { stopAll } from './container-life.ts'
import { hear } from './liveness.ts'
import { checkAck, refuseIfEnded, requireApp } from './lookup.ts'
import { checkNames } from './sizing.ts'

/** Rejections and ends still add events to an app that gets no grants, so there is a hard stop. */
const MOST_EVENTS_FOR_CHANGES = 5 * LIMITS.unacknowledgedEvents

const NONE: readonly never[] = []

/** Validates the whole call, applies its changes in order, schedules, and answers. */
export function allocate(
  cluster: Cluster,
  appId: string,
  request: AllocateRequest,
  shelved: readonly ShelvedAsk[] = NONE,
): AllocateReply {
  const app = requireApp(cluster, appId)
  if (app.job !== null && !mustGet(app.asks, JOB_ASK).terms.master) {
    throw new Refusal('conflict', `app: ${app.id} is a job, so the service is its app master`)
  }
  const ack = checkAck(app.outbox, request.ack)
  const changes = newChanges(app, request)
  const hasUnheard = app.outbox.newestCursor > (ack ?? app.outbox.ackedCursor)
  if (changes !== undefined || !hasUnheard) refuseIfEnded(app)
  const drafts = changes === undefined ? NONE : validate(cluster, app, request, shelved)

  hear(cluster, app)
  if (ack !== undefined) record(cluster, ['acked', app.number, ack])
  if (changes !== undefined) {
    record(cluster, ['sequenced', app.number, app.seq + 1, changes])
    applyChanges(cluster, app, request, drafts)
  }
  schedule(cluster)
  const reply = replyTo(cluster, app, request.asks ?? NONE, shelved)
  if (drafts.length > 0) shelveAsks(cluster, app)
  return reply
}

/** The digest of the call's changes if they are to be applied; undefined for a poll or a repeat. */
function newChanges(app: App, request: AllocateRequest): number | undefined {
  const { seq, asks, launch, release, resize, redeem, avoidNodes } = request
  const hasOthers = asks?.length || launch?.length || resize?.length || redeem?.length || avoidNodes
  const nextSeq = app.seq + 1
  if (!(hasOthers || release?.length) && (seq === undefined || seq === app.seq)) return undefined
  if (seq === undefined) {
    throw new Refusal('malformed', `seq: a call with changes needs one; the next is ${nextSeq}`)
  }
  const others = hasOthers
    ? JSON.stringify([asks ?? NONE, launch ?? NONE, resize ?? NONE, redeem ?? NONE, avoidNodes])
    : ''
  const changes = digest(others, release ?? NONE)
  if (seq === nextSeq) return changes
  if (seq === app.seq && changes === app.seqDigest) return undefined
  const fault = seq === app.seq && seq > 0 ? 'was used for other changes' : 'is out of order'
  throw new Refusal('wrongSeq', `seq: ${seq} ${fault}; the next is ${nextSeq}`, { nextSeq })
}

function validate(
  cluster: Cluster,
  app: App,
  { asks, resize, ack = 0 }: AllocateRequest,
  shelved: readonly ShelvedAsk[],
): readonly AskDraft[] {
  const { newestCursor, ackedCursor } = app.outbox
  const backlog = newestCursor - Math.max(ack, ackedCursor)
  if (backlog > MOST_EVENTS_FOR_CHANGES) {
    throw new Refusal(
      'conflict',
      `ack: ${backlog} events are unacknowledged; acknowledge some first`,
    )
  }
  if (asks === undefined && resize === undefined) return NONE
  const names = new Set<string>()
  for (const items of [asks, resize]) {
    for (const { resources } of items ?? NONE) for (const name in resources) names.add(name)
  }
  checkNames(cluster, names, 'resources')
  return asks === undefined ? NONE : draftAsks(cluster, app, asks, shelved)
}

function applyChanges(
  cluster: Cluster,
  app: App,
  request: AllocateRequest,
  drafts: readonly AskDraft[],
): void {
  if (request.release !== undefined) release(cluster, app, request.release)
  if (request.avoidNodes !== undefined) avoid(cluster, app, request.avoidNodes)
  for (const draft of drafts) reject(cluster, app, applyDraft(cluster, app, draft))
  if (request.launch !== undefined) {
    const launchIds = new Map<string, number>()
    for (const { container: id, ...spec } of request.launch) {
      actOn(cluster, app, id, (container) => launch(cluster, container, spec, launchIds))
    }
  }
  for (const { container: id, version, resources } of request.resize ?? NONE) {
    actOn(cluster, app, id, (container) => resize(cluster, container, version, resources))
  }
  for (const token of request.redeem ?? NONE) reject(cluster, app, redeem(cluster, app, token))
}

function reject(cluster: Cluster, app: App, rejection: Rejection | undefined): void {
  if (rejection !== undefined) record(cluster, ['rejected', app.number, rejection])
}

function actOn(
  cluster: Cluster,
  app: App,
  id: string,
  act: (container: Container) => Rejection | undefined,
): void {
  const container = ownContainer(cluster, app, id)
  const rejection = container === undefined ? unknownContainer(id) : act(container)
  reject(cluster, app, rejection && { ...rejection, container: id })
}

function ownContainer(cluster: Cluster, app: App, id: string): Container | undefined {
  const container = cluster.containers.get(containerNumber(id))
  return container?.ask.app === app && !container.ask.isJobs ? container : undefined
}

function unknownContainer(container: string): Rejection {
  return { code: 'unknownContainer', detail: 'this app has no such live container', container }
}

function hasFinished({ counters, containers }: Cluster, number: number): boolean {
  return number > 0 && number < counters.nextContainer && !containers.has(number)
}

function release(cluster: Cluster, app: App, ids: string[]): void {
  const containers: Container[] = []
  for (const id of ids) {
    const container = ownContainer(cluster, app, id)
    if (container !== undefined) containers.push(container)
    else if (!hasFinished(cluster, containerNumber(id))) reject(cluster, app, unknownContainer(id))
  }
  stopAll(cluster, containers, 'released')
}

function avoid(cluster: Cluster, app: App, avoidNodes: string[]): void {
  if (JSON.stringify(avoidNodes) === JSON.stringify(app.avoidNodes)) return
  const avoided = new Set(avoidNodes)
  for (const { holds = [] } of app.asks.values()) {
    dropHolds(
      cluster,
      [...holds].filter(({ node }) => avoided.has(node.id)),
    )
  }
  record(cluster, ['appChanged', app.number, { avoidNodes }])
}

/** Launches that are alike within a call are stored once. */
function launch(
  cluster: Cluster,
  container: Container,
  spec: Launch,
  launchIds: Map<string, number>,
): Rejection | undefined {
  if (container.state === 'stopping') {
    return { code: 'containerEnding', detail: 'the container is stopping' }
  }
  if (container.state !== 'granted') {
    return { code: 'alreadyLaunched', detail: 'a container is launched only once' }
  }
  const text = JSON.stringify(spec)
  const id = launchIds.get(text) ?? storeLaunch(cluster, container.ask.app, spec)
  launchIds.set(text, id)
  record(cluster, ['launched', container.id, id])
  return undefined
}

function replyTo(
  cluster: Cluster,
  app: App,
  named: readonly AskInput[],
  shelved: readonly ShelvedAsk[],
): AllocateReply {
  const events = app.outbox.page()
  const asks: AskStatus[] = []
  for (const { id } of named) {
    const ask = app.asks.get(id) ?? shelved.find((stored) => stored.id === id)
    if (ask !== undefined) asks.push(statusOf(ask))
  }
  const pool = mustGet(cluster.pools, app.queue.settings.pool)
  refreshPool(pool)
  return {
    seq: app.seq,
    cursor: events.at(-1)?.cursor ?? app.outbox.ackedCursor,
    events,
    asks,
    headroom: hasEnded(app) ? {} : cluster.resources.toResources(headroomOf(appAccount(app, pool))),
    intervalMs: appWaitLimitMs(cluster),
  }
}
