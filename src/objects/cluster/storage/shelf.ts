import type { ShelvedAsk } from '../../../core/index.ts'
import type { Launches } from './launches.ts'

/** Asks with nothing pending or live, which have left memory. */
export class Shelf {
  readonly #sql: SqlStorage
  /** Shelved since the last commit, by app and ask. */
  readonly #unwritten = new Map<string, Map<string, ShelvedAsk>>()

  constructor(sql: SqlStorage) {
    this.#sql = sql
  }

  static create(sql: SqlStorage): void {
    sql.exec(
      'CREATE TABLE shelf (app TEXT, ask TEXT, text TEXT, PRIMARY KEY (app, ask)) WITHOUT ROWID',
    )
  }

  add(app: string, ask: ShelvedAsk): void {
    const asks = this.#unwritten.get(app) ?? new Map<string, ShelvedAsk>()
    this.#unwritten.set(app, asks.set(ask.id, ask))
  }

  write(launches: Launches): void {
    for (const [app, asks] of this.#unwritten) {
      for (const ask of asks.values()) {
        const insert = 'INSERT OR REPLACE INTO shelf VALUES (?, ?, ?)'
        this.#sql.exec(insert, app, keyOf(ask.id), JSON.stringify(ask))
        if (ask.launch) launches.pin(app, ask.launch.id)
      }
    }
    this.#unwritten.clear()
  }

  find(app: string, ids: readonly string[]): ShelvedAsk[] {
    const query = 'SELECT text FROM shelf WHERE app = ? AND ask = ?'
    return ids.flatMap(
      (id) => this.#unwritten.get(app)?.get(id) ?? this.#select(query, app, keyOf(id)),
    )
  }

  /** Those that are written, up to `most`. */
  list(app: string, most: number): ShelvedAsk[] {
    return this.#select('SELECT text FROM shelf WHERE app = ? LIMIT ?', app, most)
  }

  deleteOfApp(app: string): void {
    this.#sql.exec('DELETE FROM shelf WHERE app = ?', app)
  }

  #select(query: string, ...bindings: (string | number)[]): ShelvedAsk[] {
    const rows = this.#sql.exec<{ text: string }>(query, ...bindings).toArray()
    return rows.map(({ text }) => JSON.parse(text))
  }
}

// As JSON, ids that differ only in a lone surrogate stay apart in UTF-8.
function keyOf(askId: string): string {
  return JSON.stringify(askId)
}
