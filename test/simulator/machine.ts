import type { CoreNodeEvent } from '../../src/core/index.ts'
import type { ContainerReport, NodeFaults, NodeRegistration } from '../../src/protocol/nodes.ts'
import { Refusal } from '../../src/protocol/problems.ts'
import { fail } from './checker/amounts.ts'
import type { Network } from './network.ts'
import type { Random } from './random.ts'

/** An agent, and the processes that really run under it. */
export class Machine {
  readonly id: string
  registration: NodeRegistration
  faults: NodeFaults | undefined
  silentUntilMs = 0
  readonly running = new Map<string, ContainerReport>()
  readonly #stopping = new Set<string>()
  readonly #unreported = new Map<string, ContainerReport>()
  readonly #network: Network
  #cursor = 0
  #isRegistered = false
  #owesFull = true

  constructor(id: string, registration: NodeRegistration, network: Network) {
    this.id = id
    this.registration = registration
    this.#network = network
  }

  get hasNews(): boolean {
    return this.#unreported.size + this.#stopping.size > 0 || this.#owesFull
  }

  /** The agent starts again; after a reboot, without its processes. */
  restart(isReboot: boolean): void {
    if (isReboot) {
      this.running.clear()
      this.#stopping.clear()
      this.#unreported.clear()
    }
    this.#isRegistered = false
    this.#owesFull = true
  }

  /** Its node was removed, so its cursors begin again. */
  forget(): void {
    this.#cursor = 0
    this.restart(false)
  }

  /** Also for an app master that starts work by its own means. */
  start(id: string, resources: ContainerReport['resources']): void {
    const report: ContainerReport = { id, state: 'running', resources }
    this.running.set(id, report)
    this.#unreported.set(id, report)
  }

  exit(id: string, exitCode: number): void {
    this.running.delete(id)
    this.#stopping.delete(id)
    this.#unreported.set(id, { id, state: 'exited', exitCode })
  }

  /** Without `random`, it does at once all that it is told. */
  act(random?: Random, exitPercent = 0): void {
    for (const id of this.running.keys()) {
      if (this.#stopping.has(id) && (random?.percent(60) ?? true)) this.exit(id, 143)
      else if (random?.percent(exitPercent)) this.exit(id, Number(random.percent(20)))
    }
    if (this.#network.service.nowMs < this.silentUntilMs) return
    if (this.#isRegistered) this.#sync(random)
    else {
      const nodes = [{ id: this.id, ...this.registration }]
      this.#isRegistered = Array.isArray(
        this.#network.send({ type: 'registerNodes', nodes }, random),
      )
    }
  }

  #sync(random: Random | undefined): void {
    const full = this.#owesFull
    const reports = full ? new Map([...this.running, ...this.#unreported]) : this.#unreported
    const request = {
      ack: this.#cursor,
      full,
      containers: [...reports.values()],
      faults: this.faults,
    }
    const reply = this.#network.send({ type: 'sync', node: this.id, request }, random)
    if (reply === undefined) return
    if (reply instanceof Refusal) fail('a sound call is taken', reply.message)
    this.#unreported.clear()
    this.#owesFull = reply.wantsFull === true
    for (const event of reply.events) if (event.cursor > this.#cursor) this.#obey(event)
    this.#cursor = Math.max(this.#cursor, reply.cursor)
  }

  #obey(event: CoreNodeEvent): void {
    const { container: id } = event
    if (event.type === 'launch') {
      const { service } = this.#network
      const isStored = () => service.store.launches.read(event.app, event.launchId) !== undefined
      if (!isStored()) service.commit()
      if (!isStored()) fail('launch kept', id)
      this.start(id, event.resources)
    } else if (event.type === 'resize' && this.running.has(id)) this.start(id, event.resources)
    else if (event.type === 'stop' && this.running.has(id)) this.#stopping.add(id)
    else if (event.type === 'stop') this.exit(id, 0)
  }
}
