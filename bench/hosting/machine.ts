import { setTimeout as sleep } from 'node:timers/promises'
import { Reporter } from '../../src/agent/reporter.ts'
import { Conversation } from '../../src/client/conversation.ts'
import { Channel, type HeddleClient, route } from '../../src/client/index.ts'
import type { NodeEvent, SyncReply, SyncRequest } from '../../src/protocol/nodes.ts'
import { NODE } from '../workload.ts'

export interface TaskShape {
  /** On average: each takes from a half to one and a half times this. */
  runMs: number
  /** Sent in one piece, at the task's end. */
  logBytes: number
}

/** The agent's own conversation with the service, with timers in place of processes. */
export class Machine {
  readonly id: string
  exits = 0
  failure: unknown
  readonly #client: HeddleClient
  readonly #task: TaskShape
  readonly #running = new Set<string>()
  readonly #reporter: Reporter
  readonly #conversation: Conversation<SyncRequest, SyncReply>
  #isGone = false

  static async join(admin: HeddleClient, id: string, task: TaskShape): Promise<Machine> {
    const { token } = await admin.registerNode(id, { resources: NODE })
    return new Promise((resolve, reject) => {
      const machine: Machine = new Machine(admin.with({ token }), id, task, () => resolve(machine))
      machine.#conversation.run().catch((error) => {
        machine.failure ??= error
        reject(error)
      })
    })
  }

  private constructor(client: HeddleClient, id: string, task: TaskShape, onJoined: () => void) {
    this.id = id
    this.#client = client
    this.#task = task
    this.#reporter = new Reporter({
      runningReports: () => [...this.#running].map((id) => ({ id, state: 'running' })),
      onEvent: (event) => this.#handle(event),
      onBacklog: undefined,
      onExitStored: () => this.exits++,
      onJoined,
      onHeard: () => {},
      onRetry: () => {},
      wake: () => setImmediate(() => this.#conversation.wake()),
    })
    const channel = new Channel<SyncRequest, SyncReply>(client, route`/nodes/${id}/sync`)
    this.#conversation = new Conversation(channel, this.#reporter)
  }

  /** Without a word, as when its power fails. */
  vanish(): void {
    this.#isGone = true
    this.#conversation.close()
  }

  #handle({ type, container }: NodeEvent): void {
    if (type === 'stop') this.#exit(container, 143)
    if (type !== 'launch') return
    this.#run(container).catch((error) => {
      if (!this.#isGone) this.failure ??= error
    })
  }

  async #run(container: string): Promise<void> {
    this.#running.add(container)
    this.#reporter.report({ id: container, state: 'running' })
    await sleep(this.#task.runMs * (0.5 + Math.random()), undefined, { ref: false })
    if (this.#isGone || !this.#running.has(container)) return
    const data = Buffer.alloc(this.#task.logBytes, container).toString('base64')
    if (data) {
      const chunks = [{ container, stream: 'stdout' as const, offset: 0, data }]
      await this.#client.writeLogs(this.id, { chunks })
    }
    this.#exit(container, 0)
  }

  #exit(id: string, exitCode: number): void {
    this.#running.delete(id)
    this.#reporter.report({ id, state: 'exited', exitCode })
  }
}
