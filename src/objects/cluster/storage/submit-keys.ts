import { LIMITS } from '../../../protocol/limits.ts'
import type { Meta } from './meta.ts'

/** What a submission with an `Idempotency-Key` asked for, and got. */
export type Submission = { fingerprint: number; app: string; queue: string; epoch: number }

const COLUMNS =
  '(key TEXT PRIMARY KEY, fingerprint INTEGER, app TEXT, queue TEXT, epoch INTEGER) WITHOUT ROWID'

/** Remembers each key for at least a day, in two tables, of which the older is dropped whole. */
export class SubmitKeys {
  readonly #sql: SqlStorage
  readonly #meta: Meta

  constructor(sql: SqlStorage, meta: Meta) {
    this.#sql = sql
    this.#meta = meta
  }

  static create(sql: SqlStorage): void {
    sql.exec(`CREATE TABLE submit_keys ${COLUMNS}; CREATE TABLE older_submit_keys ${COLUMNS}`)
  }

  find(key: string): Submission | undefined {
    const query = `SELECT * FROM submit_keys WHERE key = ?1
      UNION ALL SELECT * FROM older_submit_keys WHERE key = ?1`
    return this.#sql.exec<Submission>(query, key).toArray()[0]
  }

  store(key: string, { fingerprint, app, queue, epoch }: Submission, nowMs: number): void {
    const sinceMs = this.#meta.get('submitKeysSinceMs')
    if (sinceMs === undefined) this.#meta.set('submitKeysSinceMs', nowMs)
    else if (nowMs - sinceMs > LIMITS.idempotencyKeyMs) this.#rotate(nowMs)
    const insert = 'INSERT INTO submit_keys VALUES (?, ?, ?, ?, ?)'
    this.#sql.exec(insert, key, fingerprint, app, queue, epoch)
  }

  #rotate(nowMs: number): void {
    this.#sql.exec(`DROP TABLE older_submit_keys;
      ALTER TABLE submit_keys RENAME TO older_submit_keys;
      CREATE TABLE submit_keys ${COLUMNS}`)
    this.#meta.set('submitKeysSinceMs', nowMs)
  }
}
