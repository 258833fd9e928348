import { openAnswer } from '../../protocol/answer.ts'
import type { Quotas } from '../../protocol/tenants.ts'
import { type Caller, objectName, refuseIfExpired } from '../../protocol/tokens.ts'
import { RequestRate } from '../access/rate.ts'
import type { Input, Output } from '../cluster/operations/index.ts'
import type { Env } from '../env.ts'
import type { Holding, LOG_OPERATIONS } from './gate.ts'

export interface LogCall {
  caller: Caller
  cluster: string
  requestId: string
}

type Gate = keyof typeof LOG_OPERATIONS

/** So a noisy task costs its cluster two calls a minute. A change of policy ends it sooner. */
const TRUST_MS = 30_000
const TRUSTED_CONTAINERS = 20_000

/** Asks the cluster who may read and write, and remembers for a while who writes what. */
export class Callers {
  readonly #env: Env
  readonly #rate = new RequestRate()
  readonly #trusted = new Map<string, { holding: Holding; writer: string; untilMs: number }>()
  #generation = 0
  #quotas: Quotas = {}

  constructor(env: Env) {
    this.#env = env
  }

  /** As of the last answer. */
  get quotas(): Quotas {
    return this.#quotas
  }

  /** Rises whenever earlier answers stop holding. */
  get generation(): number {
    return this.#generation
  }

  forget(): void {
    this.#trusted.clear()
    this.#generation++
  }

  async admit<Name extends Gate>(
    call: LogCall,
    gate: Name,
    input: Input<Name>,
  ): Promise<Output<Name>> {
    const { caller, cluster, requestId } = call
    for (;;) {
      const generation = this.#generation
      const stub = this.#env.CLUSTERS.getByName(objectName(caller.tenant, cluster))
      const answer = await stub.operate(gate, caller, JSON.stringify(input), requestId)
      const verdict = JSON.parse(openAnswer(answer))
      if (generation !== this.#generation) continue
      this.#quotas = verdict.quotas
      return verdict
    }
  }

  /** Those of the containers that the node holds. */
  async holdings(call: LogCall, node: string, containers: string[]): Promise<Map<string, Holding>> {
    const writer = JSON.stringify([node, call.caller])
    const nowMs = Date.now()
    const trusted = containers.flatMap((container) => {
      const entry = this.#trusted.get(container)
      return entry?.writer === writer && nowMs < entry.untilMs ? [entry.holding] : []
    })
    if (trusted.length > 0 && trusted.length === containers.length) {
      refuseIfExpired(call.caller, nowMs)
      this.#rate.spend(this.#quotas.requestsPerSecond, nowMs)
      return byContainer(trusted)
    }
    const { held } = await this.admit(call, 'admitLogWriter', { node, containers })
    if (this.#trusted.size > TRUSTED_CONTAINERS) this.#trusted.clear()
    for (const holding of held) {
      this.#trusted.set(holding.container, { holding, writer, untilMs: nowMs + TRUST_MS })
    }
    return byContainer(held)
  }
}

function byContainer(holdings: Holding[]): Map<string, Holding> {
  return new Map(holdings.map((holding) => [holding.container, holding]))
}
