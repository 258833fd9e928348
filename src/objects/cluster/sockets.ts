import {
  type App,
  appWaitLimitMs,
  hearFromApp,
  hearFromNode,
  nodeWaitLimitMs,
  type Steps,
} from '../../core/index.ts'
import { refusalAnswer } from '../../protocol/answer.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import {
  type Attachment,
  attachmentOf,
  pingerOf,
  type SocketOpening,
  setAttachment,
} from './attachment.ts'
import { answerWaiting, type Call, exchange, refuse } from './exchange.ts'
import type { Host } from './host.ts'
import { goneRefusal } from './ownership.ts'
import { closeSocket, readMessage, sendAnswer } from './socket-messages.ts'
import { appIn, epochOf, keyOf, type Target } from './target.ts'

const TAG_LENGTH = 256
/** An attachment holds 16 KiB, at up to two bytes a character, with the caller's claims. */
const PARKED_ASKS_LENGTH = 2048
/** Pings are read at most this often in a timeout, since that means visiting every socket. */
const READINGS_PER_WAIT_LIMIT = 4
const PINGS_PER_TURN = 1000
const SOCKET_WORK = 20

/** The hibernatable sockets of app masters and nodes. */
export class Sockets {
  count: number
  readonly #state: DurableObjectState
  readonly #host: Host
  /** Apps with no parked call, and the epoch that their sockets were last checked against. */
  readonly #unparked = new WeakMap<App, number>()
  #pingsReadAtMs = 0
  #unheard: WebSocket[] = []

  constructor(state: DurableObjectState, host: Host) {
    this.#state = state
    this.#host = host
    this.count = state.getWebSockets().length
  }

  /** Gives the caller's end of a new socket. */
  open({ caller, target }: SocketOpening): WebSocket {
    if (this.count >= LIMITS.sockets) {
      const detail = `the cluster has its limit of ${LIMITS.sockets} sockets: use HTTP`
      throw new Refusal('clusterFull', detail)
    }
    const others = this.#of(target)
    const stalest = others.length >= LIMITS.socketsPerTarget && this.#stalest(others)
    const { 0: client, 1: server } = new WebSocketPair()
    this.#state.acceptWebSocket(server, [tagOf(target)])
    setAttachment(server, { caller, target })
    this.count++
    this.#host.store.meta.set('hasSockets', true)
    if (stalest) this.#close(...stalest, new Refusal('conflict', 'a newer socket took its place'))
    return client
  }

  receive(socket: WebSocket, message: string | ArrayBuffer): void {
    const attachment = attachmentOf(socket)
    if (!attachment) return
    const { id, untilEvent, body, length, refusal } = readMessage(message)
    const call = this.#callOn(socket, attachment, id)
    if (untilEvent) call.park = (askIds) => this.#park(socket, { id, askIds })
    if (refusal) refuse(this.#host, call, refusal)
    else exchange(this.#host, call, body, length)
  }

  /** The other end has closed the socket, or it has failed. */
  closed(socket: WebSocket): void {
    const attachment = attachmentOf(socket)
    if (attachment)
      this.#release(socket, attachment, new Refusal('unavailable', 'the socket closed'))
    closeSocket(socket)
    if (--this.count > 0) return
    this.count = this.#state.getWebSockets().filter((other) => other !== socket).length
    this.#host.store.meta.set('hasSockets', this.count > 0)
  }

  /** After a change to the target: answers its parked calls, and closes what may not stay open. */
  wake(target: Target, isNews: boolean): void {
    const host = this.#host
    const app = target.kind === 'app' ? appIn(host.cluster, target.id) : undefined
    if (app && this.#unparked.get(app) === app.epoch) return
    if (app && isNews) this.#unparked.set(app, app.epoch)
    for (const [socket, attachment] of this.#of(target)) {
      const isGone = epochOf(host.cluster, target) === undefined
      const refusal = isGone ? goneRefusal(host, target) : host.refusalOf(attachment.caller)
      if (refusal) this.#close(socket, attachment, refusal)
      else if (isNews) this.#answerParked(socket, attachment)
    }
  }

  refuseWaiting(target: Target, refusal: Refusal): void {
    for (const [socket, attachment] of this.#of(target))
      this.#answerParked(socket, attachment, refusal)
  }

  closeAll(refusal: Refusal): void {
    closeAll(this.#state, refusal)
  }

  *closeRefused(): Steps<void> {
    for (const socket of this.#state.getWebSockets()) {
      this.#closeIfRefused(socket)
      yield SOCKET_WORK
    }
  }

  /** A reading must be finished though nothing is due any more, or the next would be its rest. */
  get isReadingPings(): boolean {
    return this.#unheard.length > 0
  }

  /**
   * Tells the core when sockets last sent a ping, which the runtime answered by itself. Call it
   * again until it returns true: only then may a silence be judged.
   */
  hearPings(nowMs: number): boolean {
    const { cluster } = this.#host
    const waitLimitMs = Math.min(nodeWaitLimitMs(cluster), appWaitLimitMs(cluster))
    const isStale = nowMs - this.#pingsReadAtMs >= waitLimitMs / READINGS_PER_WAIT_LIMIT
    if (isStale && !this.isReadingPings && this.count > 0) {
      this.#pingsReadAtMs = nowMs
      this.#unheard = this.#state.getWebSockets()
    }
    for (const socket of this.#unheard.splice(-PINGS_PER_TURN)) {
      const pinger = pingerOf(socket)
      const pingedAtMs = pinger ? this.#pingedAtMs(socket) : 0
      if (!pinger || pingedAtMs === 0) continue
      const hear = pinger.kind === 'app' ? hearFromApp : hearFromNode
      if (pinger.expiresAtMs <= nowMs) this.#closeIfRefused(socket)
      else hear(cluster, pinger.id, pingedAtMs)
    }
    return !this.isReadingPings
  }

  /** 0 if the target has sent no ping on a socket that is open. */
  lastPingAtMs(target: Target): number {
    return Math.max(0, ...this.#socketsOf(target).map((socket) => this.#pingedAtMs(socket)))
  }

  #closeIfRefused(socket: WebSocket): void {
    const attachment = attachmentOf(socket)
    const refusal = attachment && this.#host.refusalOf(attachment.caller)
    if (attachment && refusal) this.#close(socket, attachment, refusal)
  }

  #socketsOf(target: Target): WebSocket[] {
    if (this.count === 0) return []
    const tagged = this.#state.getWebSockets(tagOf(target))
    return tagged.filter((socket) => pingerOf(socket)?.id === target.id)
  }

  #of(target: Target): [WebSocket, Attachment][] {
    return this.#socketsOf(target).map((socket) => [socket, attachmentOf(socket) as Attachment])
  }

  #pingedAtMs(socket: WebSocket): number {
    return this.#state.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? 0
  }

  #stalest(sockets: [WebSocket, Attachment][]): [WebSocket, Attachment] | undefined {
    return sockets.toSorted(([a], [b]) => this.#pingedAtMs(a) - this.#pingedAtMs(b))[0]
  }

  #callOn(socket: WebSocket, { caller, target }: SocketOpening, id: number | undefined): Call {
    return { caller, target, socket, respond: (answer) => sendAnswer(socket, answer, id) }
  }

  #park(socket: WebSocket, parked: NonNullable<Attachment['parked']>): boolean {
    const attachment = attachmentOf(socket)
    if (!attachment || JSON.stringify(parked.askIds).length > PARKED_ASKS_LENGTH) return false
    this.#answerParked(socket, attachment)
    setAttachment(socket, { ...attachment, parked })
    const app = attachment.target.kind === 'app' && appIn(this.#host.cluster, attachment.target.id)
    if (app) this.#unparked.delete(app)
    return true
  }

  #answerParked(socket: WebSocket, { parked, ...opening }: Attachment, refusal?: Refusal): void {
    if (!parked) return
    setAttachment(socket, opening)
    const call = this.#callOn(socket, opening, parked.id)
    if (refusal) refuse(this.#host, call, refusal)
    else answerWaiting(this.#host, call, parked.askIds)
  }

  #close(socket: WebSocket, attachment: Attachment, refusal: Refusal): void {
    this.#answerParked(socket, attachment, refusal)
    this.#release(socket, attachment, refusal)
    this.#host.journal.whenWritten((failure) => closeSocket(socket, failure ?? refusal))
  }

  /** Ends the socket's timed waits and, if it was its target's last line, tells the core. */
  #release(socket: WebSocket, { caller, target }: Attachment, refusal: Refusal): void {
    const host = this.#host
    setAttachment(socket, null)
    host.waiters.refuse((waiter) => (waiter.socket === socket ? refusal : undefined), keyOf(target))
    const epoch = epochOf(host.cluster, target)
    if (epoch === undefined || (caller.subject?.epoch ?? epoch) !== epoch) return
    if (host.waiters.has(keyOf(target)) || this.#socketsOf(target).length > 0) return
    if (target.kind === 'node') host.run({ type: 'disconnectNode', node: target.id })
    // Pings are never stored, so an app is heard once more, to start its timeout from now.
    else answerWaiting(host, { caller, target, respond: () => undefined }, [])
  }
}

/** For a cluster that is gone, or cannot be read. */
export function closeAll(state: DurableObjectState, refusal: Refusal): void {
  for (const socket of state.getWebSockets()) {
    const parked = attachmentOf(socket)?.parked
    if (parked) sendAnswer(socket, refusalAnswer(refusal), parked.id)
    setAttachment(socket, null)
    closeSocket(socket, refusal)
  }
}

/** Ids that are too long for a tag share one, and their attachments tell them apart. */
function tagOf(target: Target): string {
  return encodeURIComponent(keyOf(target).toWellFormed()).slice(0, TAG_LENGTH)
}
