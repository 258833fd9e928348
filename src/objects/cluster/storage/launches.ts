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

export const LAUNCH_INSERT = `INSERT INTO launches VALUES (${KEY}, ?1, ?2, ?3)`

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

  constructor(sql: SqlStorage) {
    this.#sql = sql
  }

  static create(sql: SqlStorage): void {
    sql.exec('CREATE TABLE launches (key INTEGER PRIMARY KEY, app INTEGER, id INTEGER, text TEXT)')
  }

  store(app: string, id: number, launch: Launch): void {
    const text = JSON.stringify(launch)
    this.#sql.exec(LAUNCH_INSERT, appNumber(app), id, text)
    this.lengthSinceSweep += text.length
    this.#kept?.add(id)
  }

  /** As JSON; undefined once its app has ended. */
  read(app: string, id: number): string | undefined {
    const query = `SELECT text FROM launches WHERE key = ${KEY}`
    return this.#sql.exec<{ text: string }>(query, appNumber(app), id).toArray()[0]?.text
  }

  deleteOfApp(app: string): void {
    const keys = `key BETWEEN ${FIRST_KEY} AND (${FIRST_KEY} | 0xffffffff)`
    this.#sql.exec(`DELETE FROM launches WHERE ${keys} AND app = ?1`, appNumber(app))
  }

  /** Keeps these, and all that are stored from now on, from the sweep that follows. */
  keep(liveIds: Set<number>): void {
    this.#kept = liveIds
    this.lengthSinceSweep = 0
  }

  /** Deletes the launches that nothing refers to any more, yielding the length of each slice. */
  *sweep(): Generator<number> {
    const query = `SELECT app, id, length(text) AS length FROM launches WHERE key > ${KEY} LIMIT ${SWEEP_ROWS}`
    for (let last: Stored | undefined = { app: 0, id: 0, length: 0 }; last; ) {
      const rows: Stored[] = this.#sql.exec<Stored>(query, last.app, last.id).toArray()
      for (const { app, id } of rows) {
        if (this.#kept?.has(id) !== false) continue
        this.#sql.exec(`DELETE FROM launches WHERE key = ${KEY}`, app, id)
      }
      last = rows[SWEEP_ROWS - 1]
      yield rows.reduce((total, { length }) => total + length, 0)
    }
    this.#kept = undefined
  }
}

type Stored = { app: number; id: number; length: number }
