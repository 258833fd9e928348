import { appNumber } from '../../../core/index.ts'
import type { Launch } from '../../../protocol/asks.ts'
import { LIMITS } from '../../../protocol/limits.ts'
import { Refusal } from '../../../protocol/problems.ts'

/**
 * A row's key is its app's number above its id, so that an app's launches lie together with no
 * index, which would double the rows written. Keys pass 2^53, so only SQL ever computes one.
 */
const FIRST_KEY = '((?1 & 0x7fffffff) << 32)'
const KEY = `(${FIRST_KEY} | (?2 & 0xffffffff))`
const SWEEP_ROWS = 500

type Stored = { app: number; id: number; isPinned: number; length: number }
type Row = [app: number, id: number, isPinned: number, text: string]

export function refuseHugeLaunch(launch: Launch | undefined, field: string): void {
  if (!launch) return
  const text = JSON.stringify(launch)
  if (text.length * 3 <= LIMITS.launchBytes) return
  if (new TextEncoder().encode(text).length <= LIMITS.launchBytes) return
  const limitMib = LIMITS.launchBytes / 2 ** 20
  throw new Refusal('tooLarge', `${field}: over ${limitMib} MiB; pass large input in a file`)
}

/** Commands and environments. They are large and carry secrets, so they stay out of the log. */
export class Launches {
  lengthSinceSweep = 0
  readonly #sql: SqlStorage
  /** While a sweep runs, the launches that it must keep. */
  #kept: Set<number> | undefined
  /** The tasks of an array share one launch, and are sent one after another. */
  #lastRead: { app: string; id: number; text: string } | undefined

  constructor(sql: SqlStorage) {
    this.#sql = sql
  }

  static create(sql: SqlStorage): void {
    sql.exec(
      'CREATE TABLE launches (key INTEGER PRIMARY KEY, app INTEGER, id INTEGER, isPinned INTEGER, text TEXT)',
    )
  }

  store(app: string, id: number, launch: Launch): void {
    const text = JSON.stringify(launch)
    this.insert([appNumber(app), id, 0, text])
    this.lengthSinceSweep += text.length
    this.#kept?.add(id)
  }

  insert(row: SqlStorageValue[]): void {
    this.#sql.exec(`INSERT INTO launches VALUES (${KEY}, ?1, ?2, ?3, ?4)`, ...row)
  }

  /** A shelved ask refers to it from outside memory, so it stays until its app ends. */
  pin(app: string, id: number): void {
    this.#sql.exec(
      `UPDATE launches SET isPinned = 1 WHERE key = ${KEY} AND NOT isPinned`,
      appNumber(app),
      id,
    )
  }

  /** For `insert`. No cursor stays open between rows. */
  *rows(): Generator<Row> {
    const query = `SELECT app, id, isPinned, text FROM launches WHERE key > ${KEY} LIMIT 1`
    let [row] = [...this.#sql.exec(query, 0, 0).raw<Row>()]
    for (; row; [row] = [...this.#sql.exec(query, row[0], row[1]).raw<Row>()]) yield row
  }

  /** As JSON; undefined once its app has ended. */
  read(app: string, id: number): string | undefined {
    if (this.#lastRead?.id !== id || this.#lastRead.app !== app) {
      const query = `SELECT text FROM launches WHERE key = ${KEY}`
      const [row] = this.#sql.exec<{ text: string }>(query, appNumber(app), id).toArray()
      this.#lastRead = row && { app, id, text: row.text }
    }
    return this.#lastRead?.text
  }

  deleteOfApp(app: string): void {
    this.#lastRead = undefined
    const keys = `key BETWEEN ${FIRST_KEY} AND (${FIRST_KEY} | 0xffffffff)`
    this.#sql.exec(`DELETE FROM launches WHERE ${keys} AND app = ?1`, appNumber(app))
  }

  /** Keeps these, and all that are stored from now on, from the next sweep; or keeps all. */
  keep(liveIds: Set<number> | undefined): void {
    this.#kept = liveIds
    this.lengthSinceSweep = 0
  }

  /** Deletes the launches that nothing refers to any more, yielding the length of each slice. */
  *sweep(): Generator<number> {
    const query = `SELECT app, id, isPinned, length(text) AS length FROM launches WHERE key > ${KEY} LIMIT ${SWEEP_ROWS}`
    for (
      let last: Pick<Stored, 'app' | 'id'> | undefined = { app: 0, id: 0 };
      last && this.#kept;
    ) {
      const rows: Stored[] = this.#sql.exec<Stored>(query, last.app, last.id).toArray()
      for (const { app, id, isPinned } of rows) {
        if (isPinned || this.#kept.has(id)) continue
        this.#sql.exec(`DELETE FROM launches WHERE key = ${KEY}`, app, id)
      }
      last = rows[SWEEP_ROWS - 1]
      yield rows.reduce((total, { length }) => total + length, 0)
    }
    this.#kept = undefined
  }
}
