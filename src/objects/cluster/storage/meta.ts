import { Refusal } from '../../../protocol/problems.ts'

/** The version of what is stored: the tables, and the facts in them. */
export const FORMAT = 1

/**
 * Entry `n` rewrites format `n + 1` as format `n + 2`. They run in one transaction, so a failure
 * leaves the data as it was. A change that only adds a kind of fact still needs one, even if empty,
 * so that older releases refuse the data.
 */
const MIGRATIONS: readonly ((sql: SqlStorage) => void)[] = []

/** Which tables hold the state. Snapshot `n` is the state at the start of log `n`. */
export interface Manifest {
  snapshot: number
  snapshotChunks: number
  /** The number of the last commit that the snapshot covers. */
  snapshotCommit: number
  newestLog: number
}

interface Entries {
  format: number
  manifest: Manifest
  /** These three tell an outage from a hibernation. */
  runId: string
  hasSockets: boolean
  alarmAtMs: number | null
  submitKeysSinceMs: number
}

/** A few values that describe the stored cluster. */
export class Meta {
  readonly #sql: SqlStorage
  readonly #entries: Partial<Entries>

  constructor(sql: SqlStorage) {
    this.#sql = sql
    const rows = sql.exec<{ key: string; value: string }>('SELECT key, value FROM meta').toArray()
    this.#entries = Object.fromEntries(rows.map(({ key, value }) => [key, JSON.parse(value)]))
  }

  static exists(sql: SqlStorage): boolean {
    return sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'meta'").toArray().length > 0
  }

  static create(sql: SqlStorage, format: number): Meta {
    sql.exec('CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID')
    const meta = new Meta(sql)
    meta.set('format', format)
    return meta
  }

  get<Key extends keyof Entries>(key: Key): Entries[Key] | undefined {
    return this.#entries[key]
  }

  set<Key extends keyof Entries>(key: Key, value: Entries[Key]): void {
    if (this.#entries[key] === value) return
    this.#sql.exec('INSERT OR REPLACE INTO meta VALUES (?, ?)', key, JSON.stringify(value))
    this.#entries[key] = value
  }

  /** Brings older data up to `FORMAT`, and refuses newer. */
  migrate(): void {
    const format = this.get('format') ?? 0
    if (format > FORMAT) throw unreadable(tooNew(format))
    if (!(format >= 1)) throw damaged('it has no format version')
    for (const migration of MIGRATIONS.slice(format - 1)) migration(this.#sql)
    this.set('format', FORMAT)
  }
}

export function tooNew(format: number): string {
  return `it is in format ${format}, and this release reads up to ${FORMAT}; upgrade the service`
}

export function damaged(cause: string): Refusal {
  return unreadable(`it is damaged (${cause}); restore an export or a backup`)
}

function unreadable(cause: string): Refusal {
  const detail = `the cluster's stored data cannot be read, and was left untouched: ${cause}`
  return new Refusal('storageUnreadable', detail)
}
