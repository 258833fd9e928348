import { DatabaseSync } from 'node:sqlite'
import {
  createCluster,
  finishRecovery,
  handle,
  nextDeadlineMs,
  replay,
  snapshot,
  withoutPause,
} from '../../src/core/index.ts'
import { History } from '../../src/objects/history/index.ts'
import { sqlOver } from '../support/sql.ts'

export const MINUTE = 60_000
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR
export const START = Date.parse('2027-03-01T12:00:00Z')
export const ADMIN = { user: 'admin', groups: [], isAdmin: true }
const NEVER = { node: '520w', app: '520w', launch: '520w' }

/** The real core and history in virtual time, committed and recovered as the cluster's object does. */
export class Rig {
  nowMs = START
  database = new DatabaseSync(':memory:')
  sql = sqlOver(this.database)
  #snapshot = '[]'
  #commits = []
  #snapshotCommit = 0
  #lastCommit = 0
  #callers = new Map()

  constructor(config = {}) {
    this.crash()
    this.run({
      type: 'configure',
      config: { ...config, timeouts: { ...NEVER, ...config.timeouts } },
    })
  }

  /** Drops all memory, and recovers. */
  crash() {
    this.history = new History(this.sql)
    this.cluster = createCluster(this.history.observer)
    this.history.watch(this.cluster)
    for (const chunk of JSON.parse(this.#snapshot)) replay(this.cluster, chunk, 0)
    for (const [number, atMs, facts] of this.#commits.slice(this.#snapshotCommit)) {
      this.history.beginCommit(number)
      this.history.advance(atMs)
      replay(this.cluster, JSON.parse(facts), atMs)
    }
    finishRecovery(this.cluster)
    this.history.beginCommit(Infinity)
  }

  /** Saves the history, as if the snapshot that follows were then cut short. */
  save() {
    this.history.save(this.#lastCommit)
  }

  compact() {
    this.save()
    this.#snapshot = JSON.stringify([...snapshot(this.cluster)])
    this.#snapshotCommit = this.#lastCommit
  }

  /** A rig that has heard every commit of this one, and has never saved or crashed. */
  witness() {
    const witness = new Rig()
    witness.nowMs = this.nowMs
    witness.#commits = this.#commits
    witness.crash()
    return witness
  }

  run(command) {
    this.history.advance(this.nowMs)
    const { reply, facts } = handle(this.cluster, command, this.nowMs)
    if (facts.length > 0) {
      this.#commits.push([++this.#lastCommit, this.nowMs, JSON.stringify(facts)])
      this.history.committed(this.#lastCommit)
    }
    if (command.type !== 'tick') this.pass(0)
    return reply
  }

  /** Lets time pass, acting on each deadline when it is due. */
  pass(spanMs) {
    const untilMs = this.nowMs + spanMs
    while (nextDeadlineMs(this.cluster) <= untilMs) {
      this.nowMs = Math.max(this.nowMs, nextDeadlineMs(this.cluster))
      this.run({ type: 'tick' })
    }
    this.nowMs = untilMs
  }

  node(id, resources, labels) {
    this.run({ type: 'registerNodes', nodes: [{ id, resources, labels }] })
  }

  submit(name, { user = 'ann', ...request } = {}) {
    const { id } = this.run({
      type: 'submit',
      request: { name, ...request },
      owner: { ...ADMIN, user },
    })
    this.#callers.set(id, { seq: 0, ack: 0 })
    return id
  }

  /** Makes the changes, and gives every event that the app had not heard. */
  allocate(app, changes) {
    const caller = this.#callers.get(app)
    const events = []
    for (let request = changes ? { seq: ++caller.seq, ...changes } : {}; ; request = {}) {
      const reply = this.run({ type: 'allocate', app, request: { ack: caller.ack, ...request } })
      if (reply.events.length === 0 && !request.seq) return events
      caller.ack = reply.cursor
      events.push(...reply.events)
    }
  }

  /** Gives the containers granted at once. */
  ask(app, id, count, resources, terms) {
    const events = this.allocate(app, { asks: [{ id, count, resources, ...terms }] })
    return events.filter(({ type }) => type === 'granted').map(({ container }) => container)
  }

  report(node, id, state, more) {
    this.run({ type: 'sync', node, request: { containers: [{ id, state, ...more }] } })
  }

  finish(app, status = 'succeeded') {
    this.run({ type: 'finishApp', app, status })
  }

  usage(query = {}) {
    return withoutPause(this.history.usage(query, this.nowMs)).items
  }

  metrics() {
    return [...this.history.metrics()].join('')
  }

  get rowsWritten() {
    return this.database.prepare('SELECT total_changes() AS rows').get().rows
  }

  get storedBytes() {
    return this.database.prepare('SELECT sum(length(body)) AS bytes FROM history_chunks').get()
      .bytes
  }
}

export function everyPage(list, query = {}) {
  const items = []
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const page = list({ ...query, cursor })
    items.push(...page.items)
    cursor = page.next
  }
  return items
}

export function everyEvent(history, query = {}) {
  const items = []
  for (let page = { next: '0' }; !page.caughtUp; ) {
    page = history.events({ ...query, cursor: page.next })
    items.push(...page.items)
  }
  return items
}
