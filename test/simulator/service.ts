import { DatabaseSync } from 'node:sqlite'
import { isDeepStrictEqual } from 'node:util'
import {
  type Cluster,
  type Command,
  type CommandType,
  check,
  createCluster,
  type Fact,
  finishRecovery,
  handle,
  nextDeadlineMs,
  type Reply,
  replay,
  shelvedAskIds,
  snapshot,
  takeChanged,
} from '../../src/core/index.ts'
import { Compactor } from '../../src/objects/cluster/compactor.ts'
import { Journal } from '../../src/objects/cluster/journal.ts'
import { FORMAT } from '../../src/objects/cluster/storage/meta.ts'
import {
  createTables,
  openStore,
  type Store,
  sealTables,
} from '../../src/objects/cluster/storage/store.ts'
import { Refusal } from '../../src/protocol/problems.ts'
import { sqlOver } from '../support/sql.ts'
import { fail } from './checker/amounts.ts'
import { Checker } from './checker/index.ts'

export const START_MS = 1_000_000
/** Cut passes need several ticks at one instant, but never this many. */
const MOST_TICKS_AT_ONCE = 500
const NOTED_BY_CAUSE = ['warned', 'stopped']

export interface Watcher {
  note(what: string): void
  /** Only a replay for a person asks for the story. */
  tell?(line: string): void
}

/** The stored state as plain data. */
function stateOf(cluster: Cluster): unknown[] {
  return JSON.parse(JSON.stringify([...snapshot(cluster)].flat()))
}

/** The real core over the real storage, driven as the cluster's object drives it. */
export class Service {
  nowMs = START_MS
  /** Commands and restarts, each followed by the checker. */
  steps = 0
  cluster: Cluster
  store: Store
  readonly checker: Checker
  readonly #watcher: Watcher
  readonly #database = new DatabaseSync(':memory:')
  readonly #sql = sqlOver(this.#database)
  #journal: Journal
  #unwritten: [atMs: number, facts: Fact[]][] = []

  constructor(watcher: Watcher) {
    this.#watcher = watcher
    this.checker = new Checker(watcher.note)
    createTables(this.#sql)
    sealTables(this.#sql, FORMAT, 0, 0)
    this.#database.exec('BEGIN')
    this.#recover()
  }

  close(): void {
    this.#database.close()
  }

  get isAtRest(): boolean {
    return nextDeadlineMs(this.cluster) > this.nowMs
  }

  call<T extends CommandType>(command: Command<T> & { type: T }): Reply<T> | Refusal {
    if (!this.isAtRest) this.#run({ type: 'tick' })
    return this.#run(command)
  }

  /** After an outage, before any deadline is looked at. */
  resume(): void {
    this.#run({ type: 'resume' })
  }

  /** Sends a command that must be refused, and must leave no trace. */
  callInVain(command: Command): void {
    this.wait(0)
    const before = stateOf(this.cluster)
    if (!(this.#run(command) instanceof Refusal)) fail('refused', JSON.stringify(command))
    this.#compare('a refusal changes nothing', before, this.cluster)
  }

  /** Lets time pass, ringing the alarm at each deadline on the way. */
  wait(spanMs: number): void {
    const untilMs = this.nowMs + spanMs
    for (let ticks = 0; nextDeadlineMs(this.cluster) <= untilMs; ticks++) {
      if (!this.isAtRest && ticks > MOST_TICKS_AT_ONCE)
        fail('never spins', `the deadline stays at ${nextDeadlineMs(this.cluster)}`)
      if (this.isAtRest) ticks = 0
      this.nowMs = Math.max(this.nowMs, nextDeadlineMs(this.cluster))
      this.#run({ type: 'tick' })
    }
    this.nowMs = this.checker.model.nowMs = untilMs
    this.#check()
  }

  #withShelved(command: Command): Command {
    if (command.type !== 'allocate') return command
    const ids = shelvedAskIds(this.cluster, command.app, command.request)
    return ids.length > 0
      ? { ...command, shelved: this.store.shelf.find(command.app, ids) }
      : command
  }

  #run<T extends CommandType>(command: Command<T> & { type: T }): Reply<T> | Refusal {
    const { note, tell } = this.#watcher
    this.steps++
    tell?.(`${this.nowMs - START_MS} ${JSON.stringify(command)}`)
    try {
      const result = handle(this.cluster, this.#withShelved(command), this.nowMs)
      for (const fact of result.facts) {
        tell?.(`      ${JSON.stringify(fact)}`)
        const cause =
          fact[0] === 'finished'
            ? fact[2].reason
            : fact[0] === 'rejected'
              ? fact[2].code
              : NOTED_BY_CAUSE.includes(fact[0]) && fact[2]
        note(cause ? `${fact[0]}: ${cause}` : fact[0])
      }
      this.#journal.add(result, this.nowMs)
      this.#unwritten.push([this.nowMs, result.facts])
      takeChanged(this.cluster)
      this.checker.follow(command, result.facts, this.nowMs)
      if (nextDeadlineMs(this.cluster) === 0) note('pass cut')
      this.#check()
      return result.reply
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      tell?.(`      refused: ${error.message}`)
      note(`refused: ${error.code}`)
      if (this.cluster.facts.length + this.cluster.launches.length > 0)
        fail('a refusal changes nothing', error.message)
      return error
    }
  }

  #check(): void {
    this.checker.checkTotals(this.cluster)
    if (this.isAtRest) this.checker.checkRest(this.cluster)
  }

  commit(): void {
    if (!this.#journal.isEmpty) this.#journal.write()
    this.#unwritten = []
  }

  /** A snapshot that is cut short leaves a second log behind it. */
  compact(isCutShort: boolean): void {
    this.commit()
    this.#watcher.note(isCutShort ? 'snapshot cut short' : 'snapshot')
    this.#watcher.tell?.(isCutShort ? 'half a snapshot' : 'snapshot')
    if (isCutShort) {
      const writing = this.store.log.writeSnapshot(snapshot(this.cluster))
      for (let step = 0; step <= this.steps % 2; step++) writing.next()
      return
    }
    const compactor = new Compactor(this.cluster, this.store)
    compactor.begin()
    while (compactor.isRunning) compactor.step()
  }

  /** Loses memory, unwritten acknowledgements, and a command that was decided but not written. */
  restart(unwritten?: Command): void {
    this.steps++
    this.#watcher.note(unwritten ? 'restart before a write' : 'restart')
    this.#watcher.tell?.(`${this.nowMs - START_MS} restart`)
    if (this.#journal.isUrgent) this.commit()
    const live = stateOf(this.cluster)
    try {
      if (unwritten) handle(this.cluster, this.#withShelved(unwritten), this.nowMs)
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
    }
    const acknowledgements = this.#unwritten.filter(([, facts]) => facts.length > 0)
    this.#recover()
    for (const [atMs, facts] of acknowledgements) replay(this.cluster, facts, atMs)
    this.#compare('recovered equals live', live, this.cluster)
    if (acknowledgements.length > 0) this.#recover()
    const [violation] = check(this.cluster).violations
    if (violation) fail("the core's own check", violation)
    this.checker.distrust()
    this.#check()
  }

  #compare(rule: string, before: unknown[], cluster: Cluster): void {
    const after = stateOf(cluster)
    if (isDeepStrictEqual(before, after)) return
    const index = before.findIndex((fact, i) => !isDeepStrictEqual(fact, after[i]))
    fail(rule, `${JSON.stringify(before[index])} became ${JSON.stringify(after.at(index))}`)
  }

  #recover(): void {
    let isLive = false
    this.#unwritten = []
    this.store = openStore(this.#sql)
    this.#journal = new Journal(this.store)
    this.cluster = createCluster({
      appEvent() {},
      nodeChanged() {},
      appChanged: (app, change) => isLive && change === 'ended' && this.#journal.appEnded(app.id),
      appRemoved: (view) => isLive && this.#journal.appRemoved(view.id),
    })
    this.store.log.read({
      snapshotChunk: (facts) => replay(this.cluster, facts, 0),
      commit: (commit) => {
        for (const [atMs, facts] of commit) replay(this.cluster, facts, atMs)
      },
    })
    finishRecovery(this.cluster)
    isLive = true
  }
}
