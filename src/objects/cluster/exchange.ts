import { z } from 'zod'
import type { CoreSyncReply } from '../../core/commands.ts'
import { appWaitLimitMs, askStatuses, nodeWaitLimitMs } from '../../core/index.ts'
import { type Answer, refusalAnswer, refusalFor } from '../../protocol/answer.ts'
import { type AllocateReply, AllocateRequest } from '../../protocol/apps.ts'
import { validate } from '../../protocol/json.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { SyncRequest } from '../../protocol/nodes.ts'
import type { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'
import { addedPending, allocate } from './allocate.ts'
import type { Host } from './host.ts'
import { refuseUnlessSpeaksFor } from './ownership.ts'
import { refuseHugeLaunch } from './storage/launches.ts'
import { renderSyncReply } from './sync-reply.ts'
import { keyOf, refuseIfReplaced, type Target } from './target.ts'

// Workers allow code to be generated only while the module loads.
const COMPILED_ALLOCATE = z.compile(AllocateRequest)
const COMPILED_SYNC = z.compile(SyncRequest)

/** One allocate or sync call, over HTTP or a socket. */
export interface Call {
  caller: Caller
  target: Target
  requestId?: string
  socket?: WebSocket
  /** Keeps the call until there is an event, or says that it cannot. */
  park?: ((askIds: string[]) => boolean) | undefined
  respond(answer: Answer): void
}

type Reply = AllocateReply | CoreSyncReply

/** Handles a call whose JSON was `length` long. It responds once, and never throws. */
export function exchange(host: Host, call: Call, body: unknown, length: number): void {
  attempt(host, call, () => {
    const { caller, target } = call
    host.access.admit(caller, Date.now())
    host.catchUp()
    if (target.kind === 'node') {
      const request = validate(COMPILED_SYNC, body)
      return run(host, call, request, () => host.run({ type: 'sync', node: target.id, request }))
    }
    const request = validate(COMPILED_ALLOCATE, body)
    if (length * 3 > LIMITS.launchBytes) refuseHugeLaunches(request)
    const work = (): void => run(host, call, request, () => allocate(host, target.id, request))
    if (!request.asks || host.access.quotas.pendingAsks === undefined) return work()
    refuseUnlessSpeaksFor(host, caller, target)
    const pendingAsks = addedPending(host, target.id, request.asks)
    const claim = host.access.within({ pendingAsks }, work)
    if (claim instanceof Promise) claim.catch((error) => refuse(host, call, error))
  })
  host.commitIfAlone(call.target.id)
}

/** Answers a call that has waited, with the events that there are now. */
export function answerWaiting(host: Host, call: Call, askIds: readonly string[]): void {
  attempt(host, call, () => {
    const { caller, target } = call
    host.access.check(caller, Date.now())
    refuseIfReplaced(host.cluster, caller)
    refuseUnlessSpeaksFor(host, caller, target)
    if (target.kind === 'node') {
      return tell(host, call, host.run({ type: 'sync', node: target.id, request: {} }))
    }
    const reply = allocate(host, target.id, {})
    tell(host, call, { ...reply, asks: statusesOf(host, target.id, askIds) })
  })
}

export function refuse(host: Host, call: Call, error: unknown): void {
  const answer = refusalAnswer(refusalFor(error, call.requestId))
  // A refusal may tell of the state too, such as the next `seq`.
  host.journal.whenWritten((failure) => call.respond(failure ? refusalAnswer(failure) : answer))
}

function attempt(host: Host, call: Call, work: () => void): void {
  try {
    work()
  } catch (error) {
    refuse(host, call, error)
  }
}

function run(
  host: Host,
  call: Call,
  { waitMs = 0 }: { waitMs?: number },
  command: () => Reply,
): void {
  const { caller, target, socket } = call
  refuseIfReplaced(host.cluster, caller)
  refuseUnlessSpeaksFor(host, caller, target)
  const reply = command()
  const limitMs = (target.kind === 'app' ? appWaitLimitMs : nodeWaitLimitMs)(host.cluster)
  const isNews = reply.events.length > 0 || ('wantsFull' in reply && reply.wantsFull)
  const askIds = !isNews && 'asks' in reply ? reply.asks.map(({ id }) => id) : []
  if (isNews || !(call.park || Math.min(waitMs, limitMs) > 0)) tell(host, call, reply)
  else if (!call.park) {
    const end = (refusal?: Refusal): void =>
      refusal ? refuse(host, call, refusal) : answerWaiting(host, call, askIds)
    host.waiters.add(keyOf(target), Math.min(waitMs, limitMs), { caller, socket, end })
  } else if (!call.park(askIds)) tell(host, call, reply)
}

function tell(host: Host, call: Call, reply: Reply): void {
  host.journal.whenWritten((failure) => {
    if (failure) call.respond(refusalAnswer(failure))
    else call.respond('asks' in reply ? JSON.stringify(reply) : renderSyncReply(host, reply))
  })
}

function statusesOf(host: Host, app: string, ids: readonly string[]): AllocateReply['asks'] {
  const inMemory = askStatuses(host.cluster, app, ids)
  if (inMemory.length === ids.length) return inMemory
  const found = new Set(inMemory.map(({ id }) => id))
  const shelved = host.store.shelf.find(
    app,
    ids.filter((id) => !found.has(id)),
  )
  return [...inMemory, ...shelved.map(({ id, count, granted }) => ({ id, count, granted }))]
}

function refuseHugeLaunches({ asks = [], launch = [] }: AllocateRequest): void {
  for (const [index, ask] of asks.entries()) refuseHugeLaunch(ask.launch, `asks[${index}].launch`)
  for (const [index, item] of launch.entries()) refuseHugeLaunch(item, `launch[${index}]`)
}
