import { damaged } from './meta.ts'

/** At three bytes a character, this stays under the platform's 2 MB a row. */
const PART_LENGTH = 512 * 1024

type Row = { id: number; isLast: number; checksum: number; text: string }

/** FNV-1a over UTF-16 code units. */
export function checksum(text: string, seed: number = 0x811c9dc5): number {
  let hash = seed
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193)
  return hash
}

/** An append-only list of texts, each one row unless it is very long, and checked when read. */
export class TextTable {
  readonly #sql: SqlStorage
  readonly #name: string
  readonly #insert: string

  constructor(sql: SqlStorage, name: string) {
    this.#sql = sql
    this.#name = name
    this.#insert = `INSERT INTO ${name} (isLast, checksum, text) VALUES (?, ?, ?)`
  }

  create(): this {
    this.#sql.exec(
      `CREATE TABLE ${this.#name} (id INTEGER PRIMARY KEY, isLast INTEGER, checksum INTEGER, text TEXT)`,
    )
    return this
  }

  append(text: string): void {
    for (let start = 0; start < text.length; ) {
      let end = start + PART_LENGTH
      // Half a surrogate pair would not survive UTF-8.
      if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end--
      const part = text.slice(start, end)
      this.#sql.exec(this.#insert, Number(end >= text.length), checksum(part), part)
      start = end
    }
  }

  /** Holds a cursor: read to the end without an `await`. */
  *read(): Generator<string> {
    let expectedId = 1
    let text = ''
    for (const row of this.#sql.exec<Row>(`SELECT * FROM ${this.#name} ORDER BY id`)) {
      if (row.id !== expectedId) throw damaged(`row ${expectedId} of ${this.#name} is missing`)
      if (checksum(row.text) !== row.checksum) {
        throw damaged(`row ${row.id} of ${this.#name} fails its checksum`)
      }
      expectedId++
      text += row.text
      if (!row.isLast) continue
      yield text
      text = ''
    }
    if (text) throw damaged(`the end of ${this.#name} is missing`)
  }
}
