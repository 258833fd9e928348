import type { Output } from '../../protocol/logs.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import { selectPage } from '../page.ts'

/** An upload, or a container's outputs. */
export type Archive = {
  key: number
  /** An upload's id, or the container's. */
  name: string
  /** Only outputs have one. */
  app: string | null
  task: string | null
  user: string
  byAdmin: number
  bytes: number
  parts: number
  /** When it was begun, or an upload was last fetched. */
  usedAt: number
}

export type NewArchive = Pick<Archive, 'name' | 'app' | 'task' | 'user' | 'byAdmin'>

/** Archives, in parts that each fit a row. Methods that delete return the bytes freed. */
export class ArchiveTable {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec(`
      CREATE TABLE IF NOT EXISTS archives (
        key INTEGER PRIMARY KEY, name TEXT NOT NULL, app TEXT, task TEXT, user TEXT NOT NULL,
        byAdmin INTEGER NOT NULL, usedAt INTEGER NOT NULL, bytes INTEGER NOT NULL DEFAULT 0,
        parts INTEGER NOT NULL DEFAULT 0, whole INTEGER NOT NULL DEFAULT 0);
      CREATE INDEX IF NOT EXISTS archives_by_name ON archives (name);
      CREATE INDEX IF NOT EXISTS archives_by_app ON archives (app);
      CREATE INDEX IF NOT EXISTS archives_by_use ON archives (usedAt);
      CREATE TABLE IF NOT EXISTS parts (
        archive INTEGER NOT NULL, number INTEGER NOT NULL, data BLOB NOT NULL,
        UNIQUE (archive, number))`)
  }

  begin(key: number, { name, app, task, user, byAdmin }: NewArchive, nowMs: number): void {
    this.#sql.exec(
      'INSERT INTO archives (key, name, app, task, user, byAdmin, usedAt) VALUES (?, ?, ?, ?, ?, ?, ?)',
      key,
      name,
      app,
      task,
      user,
      byAdmin,
      nowMs,
    )
  }

  get(key: number): Archive | undefined {
    return this.#sql.exec<Archive>('SELECT * FROM archives WHERE key = ?', key).toArray()[0]
  }

  /** Only whole archives are found. */
  find(name: string, app: string | null): Archive | undefined {
    return this.#sql
      .exec<Archive>(
        'SELECT * FROM archives INDEXED BY archives_by_name WHERE name = ? AND app IS ? AND whole',
        name,
        app,
      )
      .toArray()[0]
  }

  addPart({ key, parts }: Archive, data: Uint8Array): void {
    this.#sql.exec('INSERT INTO parts VALUES (?, ?, ?)', key, parts, data)
    this.#sql.exec(
      'UPDATE archives SET parts = parts + 1, bytes = bytes + ? WHERE key = ?',
      data.length,
      key,
    )
  }

  /** It takes the place of any other under its name. */
  finish({ key, name }: Archive): number {
    this.#sql.exec('UPDATE archives SET whole = 1 WHERE key = ?', key)
    return this.#delete('name = ? AND key != ?', name, key)
  }

  touch(key: number, nowMs: number): void {
    this.#sql.exec('UPDATE archives SET usedAt = ? WHERE key = ?', nowMs, key)
  }

  part(key: number, number: number): ArrayBuffer | undefined {
    const [row] = this.#sql.exec<{ data: ArrayBuffer }>(
      'SELECT data FROM parts WHERE archive = ? AND number = ?',
      key,
      number,
    )
    return row?.data
  }

  listOutputs(app: string, query: PageQuery, keepMs: number): List<Output> {
    const select = 'SELECT * FROM archives WHERE app = ? AND whole AND key > ? ORDER BY key'
    return selectPage(
      this.#sql,
      query,
      [select, app, Number(query.cursor ?? 0)],
      ({ name, task, bytes, usedAt }: Archive) => ({
        container: name,
        task: task === null ? undefined : JSON.parse(task),
        bytes,
        expiresAt: usedAt + keepMs,
      }),
    )
  }

  oldest(): Archive | undefined {
    return this.#sql.exec<Archive>('SELECT * FROM archives ORDER BY usedAt LIMIT 1').toArray()[0]
  }

  delete(key: number): number {
    return this.#delete('key = ?', key)
  }

  deleteApp(app: string): number {
    return this.#delete('app = ?', app)
  }

  #delete(condition: string, ...values: SqlStorageValue[]): number {
    const rows = this.#sql
      .exec<Pick<Archive, 'key' | 'bytes'>>(
        `DELETE FROM archives WHERE ${condition} RETURNING key, bytes`,
        ...values,
      )
      .toArray()
    for (const { key } of rows) this.#sql.exec('DELETE FROM parts WHERE archive = ?', key)
    return rows.reduce((sum, { bytes }) => sum + bytes, 0)
  }
}
