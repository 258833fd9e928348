import { isDeepStrictEqual } from 'node:util'
import { allPages, type HeddleClient } from '../../src/client/index.ts'
import type { AllocateReply, AllocateRequest, AppEvent } from '../../src/protocol/apps.ts'

export type Granted = Extract<AppEvent, { type: 'granted' }>
export type Finished = Extract<AppEvent, { type: 'finished' }>

/** One caller's record of its events, by cursor. */
export class EventRecord<Event extends { cursor: number }> {
  cursor = 0
  readonly #heard = new Map<number, Event>()
  readonly #report: (fault: string) => void

  constructor(report: (fault: string) => void) {
    this.#report = report
  }

  /** The events that are new. One that is repeated must be as it was the first time. */
  hear(reply: { cursor: number; events: Event[] }): Event[] {
    if (reply.cursor < this.cursor) this.#report(`cursor ${this.cursor} fell to ${reply.cursor}`)
    const fresh = reply.events.filter((event) => {
      if (event.cursor > this.cursor) return true
      if (!isDeepStrictEqual(event, this.#heard.get(event.cursor))) {
        this.#report(`event ${event.cursor} changed to ${JSON.stringify(event)}`)
      }
      return false
    })
    for (const event of fresh) this.#heard.set(event.cursor, event)
    this.cursor = Math.max(this.cursor, reply.cursor)
    return fresh
  }
}

/** What the service has told its app masters, and each way in which it contradicted itself. */
export class Witness {
  readonly faults: string[] = []
  readonly grants = new Map<string, Granted>()
  readonly finishes = new Map<string, Finished>()

  record(event: AppEvent): void {
    if (event.type === 'rejected') this.faults.push(`rejected: ${event.detail}`)
    if (event.type === 'granted') {
      if (this.grants.has(event.container)) this.faults.push(`${event.container} was granted twice`)
      this.grants.set(event.container, event)
    }
    if (event.type === 'finished') {
      if (!this.grants.has(event.container) || this.finishes.has(event.container)) {
        this.faults.push(`${event.container} finished twice, or without a grant`)
      }
      this.finishes.set(event.container, event)
    }
  }

  /** While nothing changes, the service must hold exactly what was granted and has not finished. */
  async audit(admin: HeddleClient): Promise<void> {
    const live = await allPages((page) => admin.listContainers(page))
    const nodeOf = new Map(live.map(({ id, node }) => [id, node]))
    for (const [id, { node }] of this.grants) {
      const expected = this.finishes.has(id) ? undefined : node
      if (nodeOf.get(id) !== expected) {
        this.faults.push(`${id} should be on ${expected ?? 'no node'}, not ${nodeOf.get(id)}`)
      }
    }
    const { grants } = (await admin.summary()).totals
    if (grants !== this.grants.size) {
      this.faults.push(`the service counts ${grants} grants, and its callers ${this.grants.size}`)
    }
    this.faults.push(...(await admin.check()).violations)
  }
}

/**
 * An app master that tells a witness all that it hears. It never repairs its `seq` or its cursor,
 * so a change that was acknowledged and then lost makes its next call throw.
 */
export class WitnessedApp {
  readonly id: string
  readonly #client: HeddleClient
  readonly #witness: Witness
  readonly #events: EventRecord<AppEvent>
  #seq = 0

  constructor(admin: HeddleClient, app: { id: string; token: string }, witness: Witness) {
    this.id = app.id
    this.#client = admin.with({ token: app.token })
    this.#witness = witness
    this.#events = new EventRecord((fault) => witness.faults.push(`${app.id}: ${fault}`))
  }

  change(changes: AllocateRequest): Promise<AllocateReply> {
    return this.#call({ ...changes, seq: ++this.#seq })
  }

  listen(waitMs = 0): Promise<AllocateReply> {
    return this.#call({ waitMs })
  }

  /** The reply holds only new events. */
  async #call(request: AllocateRequest): Promise<AllocateReply> {
    const reply = await this.#client.allocate(this.id, { ...request, ack: this.#events.cursor })
    if (reply.seq !== this.#seq) {
      this.#witness.faults.push(`${this.id}: seq is ${reply.seq}, not ${this.#seq}`)
    }
    const events = this.#events.hear(reply)
    for (const event of events) this.#witness.record(event)
    return { ...reply, events }
  }
}
