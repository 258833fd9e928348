import { LIMITS } from '../../protocol/limits.ts'
import type { LogChunk, LogQuery, LogStream } from '../../protocol/logs.ts'
import { ChunkTable } from './chunk-table.ts'
import type { Holding } from './gate.ts'

export interface IncomingChunk {
  container: string
  stream: LogStream
  offset: number
  data: Uint8Array
}

export type HeldChunk = IncomingChunk & Holding

export interface StoredPage {
  chunks: (Omit<LogChunk, 'data'> & { data: ArrayBuffer })[]
  cursor: number
  more: boolean
}

type Row = Pick<LogChunk, 'container' | 'stream' | 'offset' | 'at'> & {
  id: number
  task: string | null
  data: ArrayBuffer
}

/** A stream is trimmed once in this many bytes, since trimming reads all of its rows. */
const TRIM_STEP_BYTES = LIMITS.logStreamBytes / 16

/**
 * What containers wrote, in the order it arrived. It lies in a series of tables that expire whole,
 * since dropping a table is free where deleting its rows is billed. Methods that delete return the
 * bytes freed.
 */
export class LogChunks {
  readonly #sql: SqlStorage
  /** Oldest first. */
  readonly #tables: ChunkTable[]

  constructor(sql: SqlStorage) {
    this.#sql = sql
    this.#tables = ChunkTable.all(sql)
  }

  get newestTable(): ChunkTable | undefined {
    return this.#tables.at(-1)
  }

  startTable(firstId: number, nowMs: number): void {
    this.#tables.push(ChunkTable.create(this.#sql, firstId, nowMs))
  }

  /** The parts of a batch that were not stored before. */
  withoutRepeats(chunks: HeldChunk[]): HeldChunk[] {
    const ends = new Map<string, number>()
    return chunks.flatMap((chunk) => {
      const key = `${chunk.stream} ${chunk.container}`
      const end = ends.get(key) ?? this.#endOf(chunk)
      const offset = Math.max(chunk.offset, end)
      const data = chunk.data.subarray(offset - chunk.offset)
      ends.set(key, data.length > 0 ? offset + data.length : end)
      return data.length > 0 ? [{ ...chunk, offset, data }] : []
    })
  }

  /** Call it before adding the chunk, to keep its stream within the limit. */
  makeRoomFor(chunk: HeldChunk): number {
    const end = chunk.offset + chunk.data.length
    if (end <= LIMITS.logStreamBytes) return 0
    const stepOf = (offset: number): number => Math.floor(offset / TRIM_STEP_BYTES)
    if (stepOf(end) === stepOf(this.#endOf(chunk))) return 0
    const old = 'app = ? AND container = ? AND stream = ? AND offset + length(data) <= ?'
    return this.#delete(old, chunk.app, chunk.container, chunk.stream, end - LIMITS.logStreamBytes)
  }

  read(app: string, query: LogQuery, lastId: number): StoredPage {
    const after = query.cursor ?? this.#startOfTail(app, query)
    const page: StoredPage = { chunks: [], cursor: lastId, more: false }
    let bytes = 0
    const columns = 'id, container, task, stream, offset, at, data'
    for (const [index, table] of this.#tables.entries()) {
      const endId = this.#tables[index + 1]?.firstId ?? lastId + 1
      if (after + 1 >= endId) continue
      for (const { id, task, ...chunk } of table.after<Row>(columns, app, query, after, endId)) {
        bytes += chunk.data.byteLength
        if (bytes > LIMITS.logBatchBytes || page.chunks.length === LIMITS.logBatchChunks) {
          return { ...page, cursor: id - 1, more: true }
        }
        page.chunks.push({ ...chunk, task: task === null ? undefined : JSON.parse(task) })
      }
    }
    return page
  }

  /** When the oldest table was last written to. */
  oldestAtMs(): number {
    return this.#tables[0]?.writtenAtMs() ?? Number.POSITIVE_INFINITY
  }

  dropOldest(): number {
    return this.#tables.shift()?.drop() ?? 0
  }

  deleteApp(app: string): number {
    return this.#delete('app = ?', app)
  }

  #endOf(chunk: HeldChunk): number {
    for (const table of this.#tables.toReversed()) {
      const end = table.endOf(chunk)
      if (end !== undefined) return end
    }
    return 0
  }

  #startOfTail(app: string, query: LogQuery): number {
    let wanted = query.tailBytes
    if (wanted === undefined) return 0
    for (const table of this.#tables.toReversed()) {
      for (const { id, bytes } of table.sizesNewestFirst(app, query)) {
        if (wanted <= 0) return id
        wanted -= bytes
      }
    }
    return 0
  }

  #delete(condition: string, ...values: SqlStorageValue[]): number {
    return this.#tables.reduce((sum, table) => sum + table.delete(condition, values), 0)
  }
}
