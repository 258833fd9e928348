import {
  appNumber,
  type Cluster,
  listApps,
  type Observer,
  type Steps,
  summary,
} from '../../core/index.ts'
import type {
  ContainerTimeline,
  EventPage,
  EventQuery,
  SampleQuery,
  Samples,
  UsageQuery,
  UsageReport,
  WorkQuery,
  WorkRecord,
} from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { DEFAULT_PAGE_ITEMS, pageOf } from '../../protocol/page.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import type { AppQuery, AppView } from '../../protocol/views.ts'
import { notFound } from '../cluster/target.ts'
import { AuditTrail } from './audit.ts'
import { captureRows, type Row } from './capture.ts'
import { Chunks, createChunkTable, toBytes } from './chunks.ts'
import { EndedApps, newestFirst } from './ended-apps.ts'
import { EventLog } from './event-log.ts'
import { readEvents } from './event-stream.ts'
import { DAY_MS } from './labels.ts'
import { metricLines } from './metrics.ts'
import type { QueueCounts } from './queue-counters.ts'
import { Recorder, type Records } from './recorder.ts'
import { Sampler, type SamplerState } from './samples.ts'
import { readTimeline } from './timeline.ts'
import { UsageBook } from './usage-book.ts'
import { reportUsage } from './usage-report.ts'
import { readWork } from './work.ts'

export const HISTORY_TABLES = ['history_chunks', 'audit'] as const

interface SavedState {
  /** The last commit whose records are in storage. */
  commit: number
  newestEvent: number
  sampler: SamplerState
  counts: [queue: string, counts: QueueCounts][]
}

/**
 * A cluster's past. Records gather in memory and are saved in chunks, at a snapshot or when a buffer
 * fills, together with the number of the last commit that they cover. Replaying the later commits
 * gathers the rest again, so a crash neither loses a record nor counts one twice.
 */
export class History {
  readonly audit: AuditTrail
  readonly #sql: SqlStorage
  readonly #states: Chunks
  readonly #records: Records
  readonly #recorder: Recorder
  #savedCommit: number
  #nowMs = 0
  // Set by `watch`: the cluster is made with this history's observer, and so after it.
  #cluster!: Cluster

  constructor(sql: SqlStorage) {
    this.#sql = sql
    createChunkTable(sql)
    this.audit = new AuditTrail(sql)
    this.#states = new Chunks(sql, 'state')
    const saved = this.#states.readJson<SavedState>(0)
    this.#savedCommit = saved?.commit ?? Number.NEGATIVE_INFINITY
    this.#records = {
      events: new EventLog(sql, saved?.newestEvent ?? 0),
      endedApps: new EndedApps(sql),
      usage: new UsageBook(sql),
      sampler: new Sampler(sql, () => summary(this.#cluster), saved?.sampler),
      counts: new Map(saved?.counts),
    }
    this.#recorder = new Recorder(this.#records)
  }

  get observer(): Required<Observer> {
    return this.#recorder
  }

  watch(cluster: Cluster): void {
    this.#cluster = cluster
  }

  /** Call it before each command, and before replaying one's facts. */
  advance(nowMs: number): void {
    this.#nowMs = nowMs
    this.#records.sampler.advance(nowMs)
  }

  /** Call it before replaying each commit, and with Infinity after the last. */
  beginCommit(commit: number): void {
    this.#recorder.isMuted = commit <= this.#savedCommit
  }

  /** Call it once a commit is written, with no unwritten facts left. */
  committed(commit: number): void {
    const { events, endedApps, usage, sampler } = this.#records
    if (events.isFull || endedApps.isFull || usage.isFull || sampler.isFull) this.save(commit)
  }

  /** Stores the records up to `commit`, and prunes the oldest. */
  save(commit: number): void {
    const { events, endedApps, usage, sampler, counts } = this.#records
    const oldestMs = this.#nowMs - LIMITS.historyDays * DAY_MS
    events.save(oldestMs)
    endedApps.save(oldestMs)
    usage.save(this.#nowMs)
    for (const path of counts.keys()) if (!this.#cluster.queues.has(path)) counts.delete(path)
    const state: SavedState = {
      commit,
      newestEvent: events.newest,
      sampler: sampler.save(),
      counts: [...counts],
    }
    this.#states.put(0, { atMs: this.#nowMs }, toBytes(JSON.stringify(state)))
    this.#savedCommit = commit
  }

  /** For an export, right after `save`. */
  captureRows(): Iterable<Row> {
    // A container's end adds to the usage of every day since its grant.
    let oldestMs = this.#nowMs
    for (const { grantedAtMs } of this.#cluster.containers.values())
      oldestMs = Math.min(oldestMs, grantedAtMs)
    return captureRows(this.#sql, Math.floor(oldestMs / DAY_MS))
  }

  /** The last view of an app that has left the scheduler's memory. */
  endedApp(id: string): AppView | undefined {
    return this.#records.endedApps.get(id)
  }

  /** Those in memory and those that have left it, newest first. */
  listApps(query: AppQuery): List<AppView> {
    const { limit = DEFAULT_PAGE_ITEMS } = query
    const live = listApps(this.#cluster, { ...query, limit })
    // Ended apps below the floor wait for the next page, since live ones may lie between them.
    const floor = live.next === null ? 0 : appNumber(live.next)
    const ended = this.#records.endedApps.list(query, limit + 1, floor)
    const all = [...live.items, ...ended]
    const page = pageOf(
      all.sort(newestFirst),
      query,
      (view) => view,
      ({ id }) => id,
    )
    return { items: page.items, next: page.next ?? live.next }
  }

  events(query: EventQuery): EventPage {
    return readEvents(this.#records.events, query)
  }

  timeline(id: string, query: PageQuery): List<ContainerTimeline> {
    const app = this.#cluster.apps.get(appNumber(id))
    if (!app && !this.endedApp(id)) throw notFound('app', id)
    return readTimeline(this.#records.events, id, app?.containers ?? [], query)
  }

  work(query: WorkQuery): List<WorkRecord> {
    return readWork(this.#records.events, this.#cluster, query)
  }

  usage(query: UsageQuery, nowMs: number): Steps<UsageReport> {
    return reportUsage(this.#records.usage, this.#cluster.apps.values(), query, nowMs)
  }

  samples(query: SampleQuery, nowMs: number): Samples {
    return this.#records.sampler.read(query, nowMs)
  }

  metrics(): Generator<string> {
    return metricLines(this.#cluster, this.#records.counts)
  }
}
