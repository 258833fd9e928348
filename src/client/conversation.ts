import type { Channel } from './channel.ts'
import type { HeddleError } from './errors.ts'
import { retrying } from './retry.ts'

/** An app master or a node, as the loop of its calls sees it. */
export interface Speaker<Request, Reply> {
  /** The next call that has something to say, if any. It is repeated until it is answered. */
  nextCall(): Request | undefined
  /** A call that only acknowledges; undefined while events wait to be handled. */
  nextWait(): Request | undefined
  /** Replies overlap, so an event may be heard more than once. */
  hear(reply: Reply, request: Request): void
  onRetry?: ((error: HeddleError) => void) | undefined
}

/** A caller that has just spoken is likely to speak again, and then hears its events anyway. */
const LINGER_MS = 10
/** However long a reply allows, since the cluster's timeout may be shortened meanwhile. */
const LONGEST_SILENCE_MS = 1000

/** Sends changes one call at a time and keeps a call waiting for events, through any outage. */
export class Conversation<Request extends object, Reply extends { intervalMs: number }> {
  readonly #channel: Channel<Request, Reply>
  readonly #speaker: Speaker<Request, Reply>
  readonly #closing = new AbortController()
  #isWaiting = false
  #spokeAtMs = 0
  #intervalMs: number | undefined
  #resume: (() => void) | undefined

  constructor(channel: Channel<Request, Reply>, speaker: Speaker<Request, Reply>) {
    this.#channel = channel
    this.#speaker = speaker
  }

  /** Resolves at `close`, and rejects at the first refusal that a retry cannot mend. */
  async run(): Promise<void> {
    const { signal } = this.#closing
    while (!signal.aborted) {
      const request = this.#speaker.nextCall()
      if (request) {
        await this.#exchange(request, 'send')
        this.#spokeAtMs = performance.now()
      } else await this.#listen()
    }
    if (signal.reason !== 'closed') throw signal.reason
  }

  /** Tells the loop that the speaker has something to say, or has handled its events. */
  wake(): void {
    this.#resume?.()
  }

  close(reason: unknown = 'closed'): void {
    this.#closing.abort(reason)
    this.#channel.close()
    this.wake()
  }

  async #listen(): Promise<void> {
    if (this.#isWaiting) return void (await this.#sleep())
    const lingerMs = this.#spokeAtMs + LINGER_MS - performance.now()
    if (lingerMs > 0) return void (await this.#sleep(lingerMs))
    const request = this.#speaker.nextWait()
    if (!request) {
      // A slow handler must not get its caller timed out.
      const sleptThrough = await this.#sleep(
        Math.min(this.#intervalMs ?? Infinity, LONGEST_SILENCE_MS) / 2,
      )
      if (sleptThrough) await this.#exchange({} as Request, 'send')
      return
    }
    this.#isWaiting = true
    void this.#exchange(request, 'wait').then(() => {
      this.#isWaiting = false
      this.wake()
    })
  }

  async #exchange(request: Request, how: 'send' | 'wait'): Promise<void> {
    const { signal } = this.#closing
    const { onRetry } = this.#speaker
    // After an outage, a caller has only its timeout to come back in.
    const longestDelayMs = this.#intervalMs
    const policy = { forMs: Infinity, signal, onRetry, longestDelayMs, when: mayPass }
    try {
      const reply = await retrying(() => this.#channel[how](request), policy)
      this.#intervalMs = reply.intervalMs
      if (!signal.aborted) this.#speaker.hear(reply, request)
    } catch (error) {
      this.close(error)
    }
  }

  /** False if it was woken. */
  #sleep(delayMs?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = delayMs === undefined ? undefined : setTimeout(() => resolve(true), delayMs)
      this.#resume = () => {
        clearTimeout(timer)
        resolve(false)
      }
    })
  }
}

/** For a caller that outlives outages: a proxy's error page and a suspension end in time too. */
export function mayPass(error: HeddleError): boolean {
  return (
    error.isTransient || ['internal', 'tenantSuspended', 'unexpectedReply'].includes(error.code)
  )
}
