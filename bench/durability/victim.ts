import { setTimeout as sleep } from 'node:timers/promises'
import type { HeddleClient } from '../../src/client/index.ts'
import type { Sandbox, Serving } from '../../test/support/serve.ts'

const RETRY_MS = 15
const RETRY_FOR_MS = 60_000

/** A `heddle serve` that is there to be killed, with a client that waits out its absences. */
export class Victim {
  readonly admin: HeddleClient
  /** Calls that failed at least once, and so may or may not have been applied. */
  interruptedCalls = 0
  readonly #sandbox: Sandbox
  #server: Serving

  constructor(sandbox: Sandbox, server: Serving) {
    this.#sandbox = sandbox
    this.#server = server
    this.admin = server.client({ fetch: this.#fetchUntilAnswered, retryForMs: RETRY_FOR_MS })
  }

  /** SIGKILL for `serve`, which means the same for workerd. Resolves when a new one is ready. */
  async killAndRestart(): Promise<void> {
    await this.#server.end('SIGKILL')
    this.#server = await this.#sandbox.serve(['--port', `${this.#server.port}`])
  }

  /** The client's own backoff would leave the new server idle, and so spare it the next kill. */
  readonly #fetchUntilAnswered: typeof fetch = async (url, init) => {
    for (let failures = 0; ; failures++) {
      try {
        return await fetch(url, init)
      } catch (error) {
        if (init?.signal?.aborted) throw error
        if (failures === 0) this.interruptedCalls++
        await sleep(RETRY_MS)
      }
    }
  }
}
