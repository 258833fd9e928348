import { LIMITS } from '../../protocol/limits.ts'
import { Chunks } from './chunks.ts'
import { AT, Segment } from './segment.ts'
import { SegmentWriter } from './segment-writer.ts'

const SEGMENTS_IN_MEMORY = 4

/** A segment that is read from storage only if it is opened. */
export interface SegmentHandle {
  first: number
  last: number
  /** Of its last event. */
  atMs: number
  open(): Segment
}

/** Every event that is kept: the newest in memory, the rest in storage. */
export class EventLog {
  readonly #chunks: Chunks
  #sealed: Segment[] = []
  #writer: SegmentWriter

  constructor(sql: SqlStorage, newest: number) {
    this.#chunks = new Chunks(sql, 'events')
    this.#writer = new SegmentWriter(newest + 1)
  }

  /** The cursor of the newest event; 0 before the first. */
  get newest(): number {
    return this.#writer.segment.last
  }

  get isFull(): boolean {
    return this.#sealed.length >= SEGMENTS_IN_MEMORY
  }

  /** Has room for one more event. */
  get writer(): SegmentWriter {
    if (this.#writer.isFull) this.#seal()
    return this.#writer
  }

  #seal(): void {
    if (this.#writer.segment.count === 0) return
    this.#sealed.push(this.#writer.segment)
    this.#writer = new SegmentWriter(this.newest + 1)
  }

  save(oldestMs: number): void {
    this.#seal()
    for (const segment of this.#sealed) {
      const { first, last, atMs } = handleOf(segment)
      const apps = segment.tables.apps.map(({ app }) => app)
      this.#chunks.append({ atMs, low: first, high: last, apps }, segment.encode())
    }
    this.#sealed = []
    this.#chunks.prune(oldestMs, LIMITS.eventBytes)
  }

  /** The segments with events after `cursor`, oldest first. With `app`, some others are left out. */
  segments(cursor = 0, app?: string): SegmentHandle[] {
    const inMemory = [...this.#sealed, this.#writer.segment]
    const needsStorage = cursor + 1 < (inMemory[0] as Segment).first
    const stored = (needsStorage ? this.#chunks.list(app) : []).map(({ key, low, high, atMs }) => ({
      first: low,
      last: high,
      atMs,
      open: () => Segment.decode(low, high, this.#chunks.read(key)),
    }))
    const recent = inMemory.filter(({ count }) => count > 0).map(handleOf)
    return [...stored, ...recent].filter(({ last }) => last > cursor)
  }
}

function handleOf(segment: Segment): SegmentHandle {
  const { first, last, count } = segment
  return { first, last, atMs: segment.number(count - 1, AT), open: () => segment }
}
