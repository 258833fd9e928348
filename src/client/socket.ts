import {
  isProblem,
  PING,
  PING_MS,
  PONG,
  type SocketReply,
  socketProtocols,
} from '../protocol/socket.ts'
import { HeddleError, unreachable } from './errors.ts'

/** What the WebSocket of browsers, of Node and of `ws` have in common. */
export interface SocketLike {
  send(text: string): void
  close(): void
  /** Only in `ws`: drops the connection without waiting for a dead peer to agree. */
  terminate?(): void
  addEventListener(type: 'open' | 'close' | 'error', listener: () => void): void
  addEventListener(type: 'message', listener: (event: { data: unknown }) => void): void
}
export type SocketClass = new (url: string, protocols: string[]) => SocketLike

/** How long an upgrade or a pong may take before the connection counts as dead. */
const SILENCE_MS = 10_000

interface Caller {
  resolve(reply: never): void
  reject(error: unknown): void
}

/** One WebSocket, with replies matched to calls. Once closed, it stays closed. */
export class CallSocket {
  /** False if the socket closed before it opened. */
  readonly opened: Promise<boolean>
  isClosed = false
  /** Known once a reply has said how long the caller may stay silent. */
  intervalMs: number | undefined
  readonly #url: string
  readonly #socket: SocketLike
  readonly #callers = new Map<number, Caller>()
  #settleOpened: (isOpen: boolean) => void = () => {}
  #nextId = 0
  #pingTimer: ReturnType<typeof setInterval> | undefined
  #silenceTimer: ReturnType<typeof setTimeout> | undefined

  constructor(Socket: SocketClass, url: string, path: string, token: string) {
    this.#url = url
    this.#socket = new Socket(url.replace(/^http/i, 'ws') + path, socketProtocols(token))
    this.opened = new Promise((resolve) => {
      this.#settleOpened = resolve
    })
    this.#expectAnswer()
    this.#socket.addEventListener('open', () => {
      this.#heard()
      this.#pingEvery(PING_MS)
      this.#settleOpened(true)
    })
    this.#socket.addEventListener('message', ({ data }) => this.#receive(String(data)))
    this.#socket.addEventListener('error', () => this.close())
    this.#socket.addEventListener('close', () => this.close())
  }

  call<Reply>(request: object): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) throw unreachable(this.#url, new Error('the connection closed'))
      const id = this.#nextId++
      this.#callers.set(id, { resolve, reject })
      this.#socket.send(JSON.stringify({ ...request, id }))
    })
  }

  /** Calls that have no reply yet fail as `unreachable`. */
  close(reason = 'the connection closed'): void {
    if (this.isClosed) return
    this.isClosed = true
    this.#heard()
    clearInterval(this.#pingTimer)
    this.#settleOpened(false)
    if (this.#socket.terminate) this.#socket.terminate()
    else this.#socket.close()
    for (const { reject } of this.#callers.values())
      reject(unreachable(this.#url, new Error(reason)))
    this.#callers.clear()
  }

  #receive(text: string): void {
    this.#heard()
    if (text === PONG || this.isClosed) return
    let message: SocketReply<{ intervalMs?: number }>
    try {
      message = JSON.parse(text)
    } catch {
      this.close('a reply was not JSON')
      return
    }
    const { id, ...reply } = message
    if (!isProblem(message) && message.intervalMs && message.intervalMs !== this.intervalMs) {
      this.intervalMs = message.intervalMs
      this.#pingEvery(Math.min(PING_MS, message.intervalMs / 2))
    }
    // A message that the service could not read is refused without its id.
    for (const key of id === undefined ? [...this.#callers.keys()] : [id]) {
      const caller = this.#callers.get(key)
      this.#callers.delete(key)
      if (isProblem(reply)) caller?.reject(new HeddleError(reply))
      else caller?.resolve(reply as never)
    }
  }

  #pingEvery(periodMs: number): void {
    clearInterval(this.#pingTimer)
    this.#pingTimer = setInterval(() => {
      this.#socket.send(PING)
      this.#expectAnswer()
    }, periodMs)
  }

  #expectAnswer(): void {
    this.#silenceTimer ??= setTimeout(() => this.close('no answer in time'), SILENCE_MS)
  }

  #heard(): void {
    clearTimeout(this.#silenceTimer)
    this.#silenceTimer = undefined
  }
}
