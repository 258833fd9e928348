import type { HeddleClient } from './client.ts'
import { isRefusal } from './errors.ts'
import { ANSWER_WITHIN_MS, LONG_POLL_MS } from './retry.ts'
import { CallSocket, type SocketClass } from './socket.ts'

const FIRST_WAIT_MS = 1000
const LONGEST_WITHOUT_SOCKET_MS = 300_000

/**
 * Allocate or sync calls to one path: over a WebSocket where one can be had, and else over HTTP.
 * It does not retry through an outage.
 */
export class Channel<Request extends object, Reply> {
  readonly #client: HeddleClient
  readonly #path: string
  readonly #Socket: SocketClass | undefined
  readonly #closing = new AbortController()
  #socket: CallSocket | undefined
  #failedSockets = 0
  #pollUntilMs = 0

  constructor(client: HeddleClient, path: string) {
    this.#client = client.with({ retryForMs: 0, signal: this.#closing.signal })
    this.#path = path
    this.#Socket = client.http.options.WebSocket ?? globalThis.WebSocket
  }

  /** Answered at once. */
  send(request: Request): Promise<Reply> {
    return this.#call(request, false)
  }

  /** Answered when there is an event, or perhaps sooner with none. */
  wait(request: Request): Promise<Reply> {
    return this.#call(request, true)
  }

  close(): void {
    this.#closing.abort()
    this.#socket?.close()
  }

  async #call(request: Request, waits: boolean): Promise<Reply> {
    this.#closing.signal.throwIfAborted()
    const socket = this.#connect()
    if (socket && (await socket.opened)) {
      try {
        const reply = await (waits ? this.#waitOn(socket, request) : this.#sendOn(socket, request))
        this.#failedSockets = 0
        return reply
      } catch (error) {
        // Some proxies grant the upgrade and then pass nothing on.
        const hasWorked = socket.intervalMs !== undefined
        if (hasWorked || !isRefusal(error, 'unreachable')) throw error
      }
    }
    // A socket does not say why it was refused, and the same call over HTTP does.
    const waitMs = waits && !socket ? LONG_POLL_MS : 0
    const json = { ...request, waitMs }
    const reply = await this.#client.call<Reply>('POST', this.#path, { json, waitMs })
    // The service is up, so something on the way lets no sockets through.
    if (socket) {
      const delayMs = Math.min(LONGEST_WITHOUT_SOCKET_MS, 1000 * 4 ** this.#failedSockets++)
      this.#pollUntilMs = Date.now() + delayMs
    }
    return reply
  }

  #connect(): CallSocket | undefined {
    if (this.#socket && !this.#socket.isClosed) return this.#socket
    const { url, token } = this.#client.http.options
    // Any other token cannot be named in a subprotocol, and HTTP will say what is wrong with it.
    if (!this.#Socket || Date.now() < this.#pollUntilMs || !/^[\w.~-]+$/.test(token))
      return undefined
    this.#socket = new CallSocket(this.#Socket, url, this.#client.clusterPath + this.#path, token)
    return this.#socket
  }

  #waitOn(socket: CallSocket, request: Request): Promise<Reply> {
    // An untimed wait lets the cluster hibernate, but is safe only once pings go often enough.
    const wait = socket.intervalMs === undefined ? { waitMs: FIRST_WAIT_MS } : { untilEvent: true }
    return socket.call({ ...request, ...wait })
  }

  async #sendOn(socket: CallSocket, request: Request): Promise<Reply> {
    const timer = setTimeout(() => socket.close('no answer in time'), ANSWER_WITHIN_MS)
    try {
      return await socket.call<Reply>(request)
    } finally {
      clearTimeout(timer)
    }
  }
}
