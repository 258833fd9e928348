import * as core from '../../src/core/index.ts'
import type { AllocateReply, AllocateRequest } from '../../src/protocol/apps.ts'
import type { AskInput } from '../../src/protocol/asks.ts'
import type { ClusterConfig } from '../../src/protocol/config.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import type { NodeRegistration } from '../../src/protocol/nodes.ts'
import { NODE } from '../workload.ts'

export interface Master {
  id: string
  seq: number
  ack: number
  /** Granted, and not yet released by the benchmark. */
  held: string[]
}

/** The core in process, in virtual time, with no check or storage between commands. */
export class Rig {
  readonly cluster = core.createCluster()
  nowMs = Date.now()
  /** The longest that one command has held the cluster, once this is set to 0. */
  longestMs: number | undefined
  #nodeCount = 0

  constructor(config: ClusterConfig) {
    this.run({ type: 'configure', config })
  }

  run<T extends core.CommandType>(command: core.Command<T> & { type: T }): core.Reply<T> {
    const startMs = this.longestMs === undefined ? 0 : performance.now()
    const { reply } = core.handle(this.cluster, command, this.nowMs)
    core.takeChanged(this.cluster)
    if (this.longestMs !== undefined)
      this.longestMs = Math.max(this.longestMs, performance.now() - startMs)
    return reply
  }

  /** Lets time pass, and goes on with any pass that was cut. */
  advance(spanMs = 0): void {
    this.nowMs += spanMs
    while (core.nextDeadlineMs(this.cluster) <= this.nowMs) this.run({ type: 'tick' })
  }

  addNodes(count: number, describe?: (index: number) => Partial<NodeRegistration>): void {
    for (let left = count; left > 0; left -= LIMITS.nodesPerCall) {
      const nodes = Array.from({ length: Math.min(left, LIMITS.nodesPerCall) }, () => {
        const index = this.#nodeCount++
        return { id: `n${index}`, resources: NODE, ...describe?.(index) }
      })
      this.run({ type: 'registerNodes', nodes })
      this.advance()
    }
  }

  submit(queue: string, user = 'user'): Master {
    const owner = { user, groups: [], isAdmin: false }
    const { id } = this.run({ type: 'submit', request: { name: 'bench', queue }, owner })
    return { id, seq: 0, ack: 0, held: [] }
  }

  call(master: Master, changes?: AllocateRequest): AllocateReply {
    const { asks, release, resize } = changes ?? {}
    const request = { seq: changes && ++master.seq, ack: master.ack, asks, release, resize }
    const reply = this.run({ type: 'allocate', app: master.id, request })
    master.ack = reply.cursor
    for (const event of reply.events)
      if (event.type === 'granted') master.held.push(event.container)
    return reply
  }

  ask(master: Master, ask: Omit<AskInput, 'id'>, id = 'work'): Master {
    this.call(master, { asks: [{ id, ...ask }] })
    return master
  }

  /** Hears and acknowledges every event. */
  collect(masters: Master[]): void {
    for (const master of masters) {
      while (this.call(master).events.length > 0) this.advance()
    }
  }

  get grants(): number {
    return this.cluster.counters.totals.grants
  }

  verify(): void {
    const { violations } = core.check(this.cluster)
    if (violations.length > 0) throw new Error(violations.join('\n'))
  }
}
