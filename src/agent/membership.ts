import { hostname } from 'node:os'
import type { HeddleClient } from '../client/client.ts'
import { mayPass } from '../client/conversation.ts'
import { type HeddleError, isRefusal } from '../client/errors.ts'
import { retrying } from '../client/retry.ts'
import type { NodeRegistration } from '../protocol/nodes.ts'
import type { WorkDir } from './work-dir.ts'

/** A machine that has never joined more likely has a wrong address than meets an outage. */
const FIRST_JOIN_MS = 5000
/** A log or archive that the service keeps failing on is given up, so that the exit gets through. */
const INTERNAL_ERRORS_BORNE = 5

/** This machine's place in the cluster: its name, and the token that goes with it. */
export class Membership {
  name: string
  readonly #joiner: HeddleClient
  readonly #workDir: WorkDir
  readonly #isNameFixed: boolean
  #client: HeddleClient | undefined
  #onFirstJoin: () => void = () => {}
  readonly #joined = new Promise<void>((resolve) => {
    this.#onFirstJoin = resolve
  })

  constructor(joiner: HeddleClient, workDir: WorkDir, name: string | undefined) {
    this.name = name ?? workDir.saved.name ?? hostname()
    this.#joiner = joiner.with({ retryForMs: 0 })
    this.#workDir = workDir
    this.#isNameFixed = name !== undefined || workDir.saved.name !== undefined
  }

  /** Holds the node's own token once it has joined. */
  get client(): HeddleClient {
    return this.#client ?? this.#joiner
  }

  /** Registers, again if need be, which keeps the node's containers and replaces its token. */
  async join(
    registration: NodeRegistration,
    onOutage: (error: HeddleError) => void,
  ): Promise<void> {
    const { instance, name } = this.#workDir.saved
    const policy =
      name === undefined
        ? { forMs: FIRST_JOIN_MS }
        : { forMs: Infinity, when: mayPass, onRetry: onOutage }
    const register = (): Promise<{ token: string }> =>
      retrying(() => this.#joiner.registerNode(this.name, { ...registration, instance }), policy)
    const { token } = await register().catch((error) => {
      if (this.#isNameFixed || this.#client || !isRefusal(error, 'nodeInUse')) throw error
      // Many machines are called "ubuntu".
      this.name = `${this.name}-${instance.slice(0, 4)}`
      return register()
    })
    this.#client = this.#joiner.with({ token })
    if (name !== this.name) this.#workDir.save({ name: this.name })
    this.#onFirstJoin()
  }

  /** Makes a call as this node, through any outage and any change of its token. */
  async call<T>(
    attempt: (client: HeddleClient, node: string) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    await this.#joined
    let internalErrors = 0
    return retrying(() => attempt(this.client, this.name), {
      forMs: Infinity,
      signal,
      when: (error) =>
        error.status === 500
          ? ++internalErrors < INTERNAL_ERRORS_BORNE
          : error.status === 401 || mayPass(error),
    })
  }
}
