import type { LogQuery } from '../../protocol/logs.ts'
import type { HeldChunk } from './chunks.ts'

/** A reader this near the end looks through the rows, which is less than an app's whole index. */
const NEAR_ROWS = 1000

type Columns = Record<string, SqlStorageValue>

/** A run of chunks. Each index entry is billed as a row, so one index serves every look-up. */
export class ChunkTable {
  readonly firstId: number
  readonly startedAtMs: number
  readonly #sql: SqlStorage
  readonly #name: string

  static create(sql: SqlStorage, firstId: number, nowMs: number): ChunkTable {
    const name = `chunks_${firstId}_${nowMs}`
    sql.exec(`
      CREATE TABLE ${name} (
        id INTEGER PRIMARY KEY, app TEXT NOT NULL, container TEXT NOT NULL, task TEXT,
        stream TEXT NOT NULL, offset INTEGER NOT NULL, at INTEGER NOT NULL, data BLOB NOT NULL);
      CREATE INDEX index_${name} ON ${name} (app, container, stream)`)
    return new ChunkTable(sql, name)
  }

  /** Oldest first. */
  static all(sql: SqlStorage): ChunkTable[] {
    const query = "SELECT name FROM sqlite_master WHERE name GLOB 'chunks_[0-9]*'"
    const tables = Array.from(sql.exec(query), ({ name }) => new ChunkTable(sql, String(name)))
    return tables.sort((a, b) => a.firstId - b.firstId)
  }

  private constructor(sql: SqlStorage, name: string) {
    const [, firstId, startedAtMs] = name.split('_')
    this.#sql = sql
    this.#name = name
    this.firstId = Number(firstId)
    this.startedAtMs = Number(startedAtMs)
  }

  add(id: number, { app, container, task, stream, offset, data }: HeldChunk, nowMs: number): void {
    const row = [
      id,
      app,
      container,
      task ? JSON.stringify(task) : null,
      stream,
      offset,
      nowMs,
      data,
    ]
    this.#sql.exec(`INSERT INTO ${this.#name} VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, ...row)
  }

  endOf({ app, container, stream }: HeldChunk): number | undefined {
    const query = `SELECT offset + length(data) end FROM ${this.#name}
      WHERE app = ? AND container = ? AND stream = ? ORDER BY id DESC LIMIT 1`
    return this.#sql.exec<{ end: number }>(query, app, container, stream).toArray()[0]?.end
  }

  /** `endId` is past the table's last. */
  after<T extends Columns>(
    columns: string,
    app: string,
    query: LogQuery,
    afterId: number,
    endId: number,
  ): Iterable<T> {
    const source = endId - afterId <= NEAR_ROWS ? 'NOT INDEXED' : this.#indexed
    return this.#select<T>(columns, source, app, query, afterId, 'ASC')
  }

  sizesNewestFirst(app: string, query: LogQuery): Iterable<{ id: number; bytes: number }> {
    return this.#select('id, length(data) bytes', this.#indexed, app, query, 0, 'DESC')
  }

  /** Of the chunks after `id`: the last id, or else `id`, and their bytes. */
  totalAfter(id: number): { lastId: number; bytes: number } {
    const query = `SELECT coalesce(max(id), ?1) lastId, total(length(data)) bytes
      FROM ${this.#name} WHERE id > ?1`
    return this.#sql.exec<{ lastId: number; bytes: number }>(query, id).one()
  }

  writtenAtMs(): number {
    const query = `SELECT at FROM ${this.#name} ORDER BY id DESC LIMIT 1`
    return this.#sql.exec<{ at: number }>(query).toArray()[0]?.at ?? this.startedAtMs
  }

  /** Returns the bytes freed, as `drop` does. */
  delete(condition: string, values: SqlStorageValue[]): number {
    const rows = `FROM ${this.#name} WHERE ${condition}`
    const query = `SELECT total(length(data)) bytes ${rows}`
    const { bytes } = this.#sql.exec<{ bytes: number }>(query, ...values).one()
    if (bytes > 0) this.#sql.exec(`DELETE ${rows}`, ...values)
    return bytes
  }

  drop(): number {
    const { bytes } = this.totalAfter(0)
    this.#sql.exec(`DROP TABLE ${this.#name}`)
    return bytes
  }

  get #indexed(): string {
    return `INDEXED BY index_${this.#name}`
  }

  /** Only ids are sorted, so the data of rows that are never read stays on disk. */
  #select<T extends Columns>(
    columns: string,
    source: string,
    app: string,
    { container, stream }: LogQuery,
    afterId: number,
    order: 'ASC' | 'DESC',
  ): Iterable<T> {
    const ids = `SELECT id FROM ${this.#name} ${source} WHERE app = ?1 AND id > ?4
      AND ${container === undefined ? '?2 IS NULL' : 'container = ?2'} AND (?3 IS NULL OR stream = ?3)`
    const query = `SELECT ${columns} FROM ${this.#name} WHERE id IN (${ids}) ORDER BY id ${order}`
    return this.#sql.exec<T>(query, app, container ?? null, stream ?? null, afterId)
  }
}
