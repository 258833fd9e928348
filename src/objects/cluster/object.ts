import { DurableObject } from 'cloudflare:workers'
import { createCluster, handle, summary, validateReconfigure } from '../../core/index.ts'
import { type Answer, refusalAnswer, refusalFor } from '../../protocol/answer.ts'
import type { ClusterView } from '../../protocol/cluster.ts'
import { parseJson } from '../../protocol/json.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import { PING, PONG } from '../../protocol/socket.ts'
import type { Caller } from '../../protocol/tokens.ts'
import type { Membership } from '../access/access.ts'
import type { Policy } from '../access/policy.ts'
import type { SharedQuota } from '../access/shares.ts'
import type { Env } from '../env.ts'
import { streamOf } from '../stream.ts'
import type { SocketOpening } from './attachment.ts'
import { audit } from './audit.ts'
import { exchange } from './exchange.ts'
import { Loader } from './loader.ts'
import { OPERATIONS, type Operation, type OperationName } from './operations/index.ts'
import { refuseUnlessSpeaksFor } from './ownership.ts'
import { closeSocket } from './socket-messages.ts'
import { closeAll } from './sockets.ts'
import { refuseIfReplaced, type Target } from './target.ts'
import { exportCluster } from './transfer/export.ts'
import { discardRest } from './transfer/lines.ts'

/** After a failure inside the alarm, which the runtime would give up on after six retries. */
const ALARM_RETRY_MS = 10_000

/** One cluster. Every change to it is made here, one at a time. */
export class ClusterObject extends DurableObject<Env> {
  readonly #loader = new Loader(this.ctx, this.env)

  /** Allocate or sync over HTTP. */
  exchange(caller: Caller, target: Target, text: string, requestId: string): Promise<Answer> {
    return new Promise((respond) => {
      try {
        const call = { caller, target, requestId, respond }
        exchange(this.#loader.load(), call, parseJson(text), text.length)
      } catch (error) {
        respond(refusalAnswer(refusalFor(error, requestId)))
      }
    })
  }

  /** Any other call. The Worker has validated its input. */
  operate(name: OperationName, caller: Caller, input: string, requestId: string): Promise<Answer> {
    return answering(requestId, async () => {
      this.#loader.access.admit(caller, Date.now())
      const host = name === 'configure' ? this.#loader.loadOrCreate() : this.#loader.load()
      try {
        host.catchUp()
        refuseIfReplaced(host.cluster, caller)
        const reply = await (OPERATIONS[name] as Operation)(
          host,
          caller,
          JSON.parse(input),
          requestId,
        )
        // An operation that waited may have been woken by a commit that then failed.
        host.refuseIfDiscarded()
        return reply
      } finally {
        if (host.journal.isUrgent) host.commit()
      }
    })
  }

  /** The cluster as it would be with this configuration. It need not exist, and nothing is written. */
  preview(caller: Caller, name: string, configText: string): Promise<Answer> {
    return answering(undefined, (): ClusterView => {
      const config = JSON.parse(configText)
      const { access } = this.#loader
      if (access.isEnrolled) access.check(caller, Date.now())
      if (!this.#loader.exists) {
        const cluster = createCluster()
        handle(cluster, { type: 'configure', config }, Date.now())
        return { name, config, summary: summary(cluster) }
      }
      const host = this.#loader.load()
      host.commit()
      validateReconfigure(host.cluster, config)
      return { name, config, summary: summary(host.cluster) }
    })
  }

  /** The whole cluster as a stream of lines, or the answer that refuses it. */
  export(caller: Caller, requestId: string): ReadableStream<Uint8Array> | Answer {
    try {
      this.#loader.access.admit(caller, Date.now())
      const host = this.#loader.load()
      audit(host, caller, { action: 'export', requestId })
      return exportCluster(host, caller)
    } catch (error) {
      return refusalAnswer(refusalFor(error, requestId))
    }
  }

  /** Prometheus's text as a stream, or the answer that refuses it. */
  metrics(caller: Caller, requestId: string): ReadableStream<Uint8Array> | Answer {
    try {
      this.#loader.access.admit(caller, Date.now())
      const host = this.#loader.load()
      host.catchUp()
      if (host.journal.isUrgent) host.commit()
      return streamOf(host.history.metrics())
    } catch (error) {
      return refusalAnswer(refusalFor(error, requestId))
    }
  }

  restore(caller: Caller, body: ReadableStream<Uint8Array>, requestId: string): Promise<Answer> {
    const reader = body.getReader()
    return answering(requestId, async () => {
      this.#loader.access.admit(caller, Date.now())
      const host = await this.#loader.restore(reader)
      audit(host, caller, { action: 'restore', requestId })
      return OPERATIONS.getCluster(host)
    }).finally(() => discardRest(reader))
  }

  /** Opens a socket, or gives the answer that refuses it. */
  override fetch(request: Request): Response {
    try {
      const opening: SocketOpening = JSON.parse(
        decodeURIComponent(request.headers.get('Opening') ?? ''),
      )
      this.#loader.access.admit(opening.caller, Date.now())
      const host = this.#loader.load()
      host.catchUp()
      if (host.journal.isUrgent) host.commit()
      refuseIfReplaced(host.cluster, opening.caller)
      refuseUnlessSpeaksFor(host, opening.caller, opening.target)
      this.ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG))
      return new Response(null, { status: 101, webSocket: host.sockets.open(opening) })
    } catch (error) {
      return new Response(refusalAnswer(refusalFor(error)))
    }
  }

  override webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): void {
    try {
      this.#loader.load().sockets.receive(socket, message)
    } catch (error) {
      closeSocket(socket, refusalFor(error))
    }
  }

  override webSocketClose(socket: WebSocket): void {
    try {
      this.#loader.load({ bySocket: true }).sockets.closed(socket)
    } catch (error) {
      closeSocket(socket, refusalFor(error))
    }
  }

  override webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket)
  }

  override alarm(): void {
    try {
      const host = this.#loader.load()
      host.catchUp()
      host.alarm.forget()
      host.commit()
    } catch (error) {
      const { code } = refusalFor(error)
      if (code === 'internal' || code === 'unavailable') {
        this.ctx.storage.setAlarm(Date.now() + ALARM_RETRY_MS)
      }
    }
  }

  // The tenant's object calls the rest. They work on damaged data too.

  async adoptPolicy(membership: Membership, policy: Policy): Promise<void> {
    this.#loader.access.adopt(membership, policy)
    // With nothing in memory, only a socket could be waiting.
    if (!this.#loader.isLoaded && this.ctx.getWebSockets().length === 0) return
    try {
      await this.#loader.load().endRefusedCallers()
    } catch (error) {
      closeAll(this.ctx, refusalFor(error))
    }
  }

  setShare(quota: SharedQuota, share: number): number {
    return this.#loader.access.shares.set(quota, share)
  }

  async erase(): Promise<void> {
    const refusal = new Refusal('notFound', 'the cluster was deleted')
    await this.ctx.blockConcurrencyWhile(() => this.#loader.erase(refusal))
    closeAll(this.ctx, refusal)
  }
}

async function answering(requestId: string | undefined, work: () => unknown): Promise<Answer> {
  try {
    const text = JSON.stringify((await work()) ?? null)
    if (text.length <= LIMITS.replyLength) return text
    const detail = `the reply would pass ${LIMITS.replyLength} characters: read the paged lists instead`
    throw new Refusal('tooLarge', detail)
  } catch (error) {
    return refusalAnswer(refusalFor(error, requestId))
  }
}
