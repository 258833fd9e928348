import type { App, Ask, Container, Node, Observer } from '../../core/index.ts'
import type { AppEvent } from '../../protocol/apps.ts'
import type { AppView } from '../../protocol/views.ts'
import type { EndedApps } from './ended-apps.ts'
import type { EventLog } from './event-log.ts'
import type { Size } from './labels.ts'
import { countWait, noCounts, type QueueCounts } from './queue-counters.ts'
import type { Sampler } from './samples.ts'
import { NONE } from './segment.ts'
import type { UsageBook } from './usage-book.ts'

const APP_EVENT_TYPES = {
  submitted: 'appSubmitted',
  admitted: 'appAdmitted',
  moved: 'appMoved',
  ended: 'appEnded',
} as const

const NODE_EVENT_TYPES = {
  joined: 'nodeJoined',
  changed: 'nodeChanged',
  draining: 'nodeDraining',
  restored: 'nodeRestored',
  lost: 'nodeLost',
  removed: 'nodeRemoved',
} as const

export interface Records {
  events: EventLog
  endedApps: EndedApps
  usage: UsageBook
  sampler: Sampler
  counts: Map<string, QueueCounts>
}

/** Notes what the scheduler does, in memory only. */
export class Recorder implements Observer {
  /** Set while commits are replayed whose records are in storage already. */
  isMuted = false
  readonly #records: Records

  constructor(records: Records) {
    this.#records = records
  }

  appEvent(app: App, event: AppEvent, atMs: number, container: Container | undefined): void {
    if (this.isMuted || !container || event.type === 'rejected') return
    const { writer } = this.#records.events
    let size: Size = container.size
    let spanMs = 0
    let kind: number
    if (event.type === 'granted') {
      kind = writer.kind('granted')
      spanMs = Math.max(0, atMs - container.ask.pendingSinceMs)
      countWait(this.#countsOf(app), spanMs)
      this.#records.sampler.countWait(spanMs)
    } else if (event.type === 'finished') {
      kind = writer.kind('finished', event.reason, event.exitCode)
      spanMs = atMs - container.grantedAtMs
      this.#records.usage.accountOf(app).charge(container, size, atMs)
      if (event.reason === 'preempted') this.#countsOf(app).preemptions++
    } else if (event.type === 'resized' || event.type === 'rolledBack') {
      kind = writer.kind(event.type)
      size = { resources: event.resources }
      this.#resize(container, size, atMs)
      if (event.type === 'rolledBack') this.#countsOf(app).rollbacks++
    } else {
      const cause = event.type === 'preempting' ? event.cause : undefined
      kind = writer.kind(event.type, undefined, undefined, cause)
    }
    const subject = writer.subject(app, container.ask)
    writer.add(kind, atMs, subject, container.node, size, container.id, spanMs)
  }

  appChanged(app: App, change: keyof typeof APP_EVENT_TYPES, atMs: number, from: string): void {
    if (this.isMuted) return
    if (change === 'ended')
      for (const ask of app.asks.values()) this.askWithdrawn(ask, ask.pending, atMs)
    const { writer } = this.#records.events
    if (change === 'moved') writer.relabel(app)
    if (from !== app.queue.path) this.#move(app, from, atMs)
    const state = change === 'ended' ? app.state : undefined
    const kind = writer.kind(APP_EVENT_TYPES[change], undefined, undefined, undefined, state)
    writer.add(kind, atMs, writer.subject(app), undefined, undefined)
  }

  askWithdrawn(ask: Ask, count: number, atMs: number): void {
    if (this.isMuted || count <= 0) return
    const { writer } = this.#records.events
    const subject = writer.subject(ask.app, ask)
    const waitedMs = Math.max(0, atMs - ask.pendingSinceMs)
    writer.add(writer.kind('withdrawn'), atMs, subject, undefined, ask.size, count, waitedMs)
  }

  appRemoved(view: AppView, atMs: number): void {
    if (!this.isMuted) this.#records.endedApps.add(view, atMs)
  }

  nodeChanged(node: Node, change: keyof typeof NODE_EVENT_TYPES, atMs: number): void {
    if (this.isMuted) return
    const { writer } = this.#records.events
    writer.add(writer.kind(NODE_EVENT_TYPES[change]), atMs, NONE, node, node.capacity)
  }

  #resize(container: Container, size: Size, atMs: number): void {
    const account = this.#records.usage.accountOf(container.ask.app)
    account.charge(container, container.size, atMs)
    account.charge(container, size, atMs, -1)
  }

  #move(app: App, from: string, atMs: number): void {
    const before = this.#records.usage.reopen(app, from)
    const after = this.#records.usage.reopen(app, app.queue.path)
    for (const container of app.containers) {
      before.charge(container, container.size, atMs)
      after.charge(container, container.size, atMs, -1)
    }
  }

  #countsOf({ queue }: App): QueueCounts {
    let counts = this.#records.counts.get(queue.path)
    if (!counts) {
      counts = noCounts()
      this.#records.counts.set(queue.path, counts)
    }
    return counts
  }
}
