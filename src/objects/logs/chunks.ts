import { LIMITS } from '../../protocol/limits.ts'
import type { LogChunk, LogQuery, LogStream } from '../../protocol/logs.ts'
import type { Holding } from './gate.ts'

export interface IncomingChunk {
  container: string
  stream: LogStream
  offset: number
  data: Uint8Array
}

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
const SWEEP_ROWS = 1000

/** What containers wrote, in the order it arrived. Methods that delete return the bytes freed. */
export class ChunkTable {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec(`
      CREATE TABLE IF NOT EXISTS chunks (
        id INTEGER PRIMARY KEY, app TEXT NOT NULL, container TEXT NOT NULL, task TEXT,
        stream TEXT NOT NULL, offset INTEGER NOT NULL, at INTEGER NOT NULL, data BLOB NOT NULL);
      CREATE INDEX IF NOT EXISTS chunks_by_app ON chunks (app);
      CREATE INDEX IF NOT EXISTS chunks_by_container ON chunks (container)`)
  }

  /** The parts of a batch that were not stored before. */
  withoutRepeats(chunks: IncomingChunk[]): IncomingChunk[] {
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

  /** Returns the bytes that the table grew by. */
  add(id: number, chunk: IncomingChunk, { app, task }: Holding, nowMs: number): number {
    const { container, stream, offset, data } = chunk
    const steps = Math.floor(this.#endOf(chunk) / TRIM_STEP_BYTES)
    this.#sql.exec(
      'INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?)',
      id,
      app,
      container,
      task ? JSON.stringify(task) : null,
      stream,
      offset,
      nowMs,
      data,
    )
    const end = offset + data.length
    if (end <= LIMITS.logStreamBytes || Math.floor(end / TRIM_STEP_BYTES) === steps) {
      return data.length
    }
    const old = 'container = ? AND stream = ? AND offset + length(data) <= ?'
    return data.length - this.#delete(old, container, stream, end - LIMITS.logStreamBytes)
  }

  read(app: string, query: LogQuery, lastId: number): StoredPage {
    const after = query.cursor ?? this.#startOfTail(app, query)
    const page: StoredPage = { chunks: [], cursor: lastId, more: false }
    let bytes = 0
    const columns = 'id, container, task, stream, offset, at, data'
    for (const { id, task, ...chunk } of this.#select<Row>(columns, app, query, after, 'ASC')) {
      bytes += chunk.data.byteLength
      if (bytes > LIMITS.logBatchBytes || page.chunks.length === LIMITS.logBatchChunks) {
        return { ...page, cursor: id - 1, more: true }
      }
      page.chunks.push({ ...chunk, task: task === null ? undefined : JSON.parse(task) })
    }
    return page
  }

  oldestAtMs(): number {
    const [oldest] = this.#sql.exec<{ at: number }>('SELECT at FROM chunks ORDER BY id LIMIT 1')
    return oldest?.at ?? Number.POSITIVE_INFINITY
  }

  /** A bounded number of those written up to that time. */
  deleteOldest(untilMs: number): number {
    const oldest = `id IN (SELECT id FROM chunks ORDER BY id LIMIT ${SWEEP_ROWS}) AND at <= ?`
    return this.#delete(oldest, untilMs)
  }

  deleteApp(app: string): number {
    return this.#delete('app = ?', app)
  }

  #endOf({ container, stream }: IncomingChunk): number {
    const [last] = this.#sql.exec<{ end: number }>(
      `SELECT offset + length(data) end FROM chunks WHERE container = ? AND stream = ?
       ORDER BY id DESC LIMIT 1`,
      container,
      stream,
    )
    return last?.end ?? 0
  }

  #startOfTail(app: string, query: LogQuery): number {
    let wanted = query.tailBytes
    if (wanted === undefined) return 0
    type Size = { id: number; bytes: number }
    for (const row of this.#select<Size>('id, length(data) bytes', app, query, 0, 'DESC')) {
      if (wanted <= 0) return row.id
      wanted -= row.bytes
    }
    return 0
  }

  #select<T extends Record<string, SqlStorageValue>>(
    columns: string,
    app: string,
    { container, stream }: LogQuery,
    afterId: number,
    order: 'ASC' | 'DESC',
  ): Iterable<T> {
    const source =
      container === undefined
        ? 'chunks_by_app WHERE ?2 IS NULL'
        : 'chunks_by_container WHERE container = ?2'
    return this.#sql.exec<T>(
      `SELECT ${columns} FROM chunks INDEXED BY ${source}
       AND app = ?1 AND (?3 IS NULL OR stream = ?3) AND id > ?4 ORDER BY id ${order}`,
      app,
      container ?? null,
      stream ?? null,
      afterId,
    )
  }

  #delete(condition: string, ...values: SqlStorageValue[]): number {
    const { bytes } = this.#sql
      .exec<{ bytes: number }>(
        `SELECT total(length(data)) bytes FROM chunks WHERE ${condition}`,
        ...values,
      )
      .one()
    this.#sql.exec(`DELETE FROM chunks WHERE ${condition}`, ...values)
    return bytes
  }
}
