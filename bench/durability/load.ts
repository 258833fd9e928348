import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { allPages, type HeddleClient, isRefusal } from '../../src/client/index.ts'
import type { ContainerReport, NodeEvent } from '../../src/protocol/nodes.ts'
import type { TokenCredential } from '../../src/protocol/tenants.ts'
import { EventRecord, type Witness, WitnessedApp } from './witness.ts'

const SLOTS_PER_NODE = 8
const SLOT = { memory: 1024, cpu: 1 }
const ROUNDS_PER_APP = 20
/** How long an app master hears nothing before it takes its containers for lost. */
const STALL_MS = 60_000

/** Nodes, app masters and an administrator, which each keep their own record. */
export class Load {
  /** App masters and the administrator go on until this is false. */
  isWanted = true
  /** The exit code that a node reported, for each container that one was told to launch. */
  readonly exitCodes = new Map<string, number>()
  readonly apps: { id: string; name: string }[] = []
  readonly tokens: (TokenCredential & { isRevoked: boolean })[] = []
  readonly #admin: HeddleClient
  readonly #witness: Witness

  constructor(admin: HeddleClient, witness: Witness) {
    this.#admin = admin
    this.#witness = witness
  }

  /** Reports each container as running, and at a later call as exited. */
  async runNode(id: string, signal: AbortSignal): Promise<void> {
    const resources = { memory: SLOT.memory * SLOTS_PER_NODE, cpu: SLOTS_PER_NODE }
    const { token } = await this.#admin.registerNode(id, { resources })
    const client = this.#admin.with({ token })
    const report = (fault: string): unknown => this.#witness.faults.push(`${id}: ${fault}`)
    const record = new EventRecord<NodeEvent>(report)
    let containers: ContainerReport[] = []
    while (!signal.aborted) {
      const running = containers.filter(({ state }) => state === 'running')
      const waitMs = running.length > 0 ? 0 : 500
      const events = record.hear(await client.sync(id, { ack: record.cursor, containers, waitMs }))
      if (running.length + events.length > SLOTS_PER_NODE) report('given more than it can hold')
      containers = running.map(({ id }) => ({
        id,
        state: 'exited',
        exitCode: this.exitCodes.get(id),
      }))
      for (const { type, container } of events) {
        if (type !== 'launch' || this.exitCodes.has(container)) report(`extra ${type} ${container}`)
        this.exitCodes.set(container, randomInt(256))
        containers.push({ id: container, state: 'running' })
      }
    }
  }

  /** One app after another. */
  async runMaster(queue: string, masterName: string): Promise<void> {
    for (let index = 0; this.isWanted; index++) {
      const name = `${masterName}-${index}`
      const submitted = await this.#admin.submit({ name, queue })
      this.apps.push({ id: submitted.id, name })
      const app = new WitnessedApp(this.#admin, submitted, this.#witness)
      for (let round = 0; round < ROUNDS_PER_APP && this.isWanted; round++) {
        await this.#runAsk(app, `ask-${round}`, randomInt(1, 20))
      }
      await this.#admin.finishApp(app.id, 'succeeded')
    }
  }

  /** Launches most of its grants, releases the rest, and waits for all to finish. */
  async #runAsk(app: WitnessedApp, id: string, count: number): Promise<void> {
    let { events } = await app.change({ asks: [{ id, count, resources: SLOT }] })
    let heardAtMs = Date.now()
    for (let granted = 0, finished = 0; ; ) {
      const fresh = events.flatMap((event) => (event.type === 'granted' ? [event.container] : []))
      granted += fresh.length
      finished += events.filter(({ type }) => type === 'finished').length
      if (granted > count) this.#witness.faults.push(`${app.id}: ${id} got ${granted} of ${count}`)
      if (finished >= count) return
      if (events.length > 0) heardAtMs = Date.now()
      if (Date.now() - heardAtMs > STALL_MS) throw new Error(`${app.id}: ${id} never finished`)
      const release = fresh.splice(0, randomInt(2))
      const launch = fresh.map((container) => ({ container, command: ['true'] }))
      const hasChanges = release.length + launch.length > 0
      events = (await (hasChanges ? app.change({ launch, release }) : app.listen(1000))).events
    }
  }

  /** Makes tokens and revokes every other one: changes that span several objects. */
  async runAdministrator(): Promise<void> {
    for (let index = 0; this.isWanted; index++) {
      const token = await this.#admin.createToken({ role: 'viewer' })
      const isRevoked = index % 2 === 0
      if (isRevoked) {
        await this.#admin.revokeToken(token.id).catch((error) => {
          const wasFirstReplyLost = isRefusal(error, 'notFound')
          if (!wasFirstReplyLost) throw error
        })
      }
      this.tokens.push({ ...token, isRevoked })
      await sleep(100)
    }
  }

  /** Compares the records with one another and with the service, once all work is over. */
  async audit(): Promise<void> {
    const { faults, finishes } = this.#witness
    await this.#witness.audit(this.#admin)
    for (const [id, { reason, exitCode }] of finishes) {
      const reported = this.exitCodes.get(id)
      if (reason !== (reported === undefined ? 'released' : 'exited') || exitCode !== reported) {
        faults.push(`${id} finished as ${reason} ${exitCode}, but its node reported ${reported}`)
      }
    }
    const listed = new Map(
      (await allPages((page) => this.#admin.listApps(page))).map((app) => [app.id, app]),
    )
    if (listed.size !== this.apps.length) {
      faults.push(`${this.apps.length} apps were submitted, and ${listed.size} are listed`)
    }
    for (const { id, name } of this.apps) {
      const app = listed.get(id)
      if (app?.name !== name || app.state !== 'succeeded') faults.push(`${id} (${name}) was lost`)
    }
    for (const { id, token, isRevoked } of this.tokens) {
      const call = this.#admin.with({ token }).summary()
      const outcome = await call.then(
        () => 'accepted',
        (error) => error.code,
      )
      if (outcome !== (isRevoked ? 'tokenRevoked' : 'accepted'))
        faults.push(`token ${id}: ${outcome}`)
    }
  }
}
