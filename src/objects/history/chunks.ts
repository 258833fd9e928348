const PART_BYTES = 256 * 1024
const PARTS_PER_CHUNK = 2 ** 10
const CHUNKS_PER_KIND = 2 ** 36

/** Stored numbers: never reuse one. */
const KINDS = { state: 0, events: 1, apps: 2, usage: 3, seconds: 4, minutes: 5, hours: 6 }
export type ChunkKind = keyof typeof KINDS

/** What a reader knows of a chunk without opening it. */
export interface ChunkLabel {
  /** Of its newest record. */
  atMs: number
  /** The least and greatest number (of an event or app) in it. */
  low?: number
  high?: number
  /** The ids of the apps that it speaks of. */
  apps?: string[]
}

export type ChunkEntry = { key: number; atMs: number; low: number; high: number; bytes: number }

export function createChunkTable(sql: SqlStorage): void {
  sql.exec(`CREATE TABLE IF NOT EXISTS history_chunks (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, low REAL NOT NULL, high REAL NOT NULL,
    apps TEXT NOT NULL, body BLOB NOT NULL)`)
}

export function toBytes(text: string): Uint8Array {
  return new TextEncoder().encode(text)
}

export function toText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes)
}

/**
 * Numbered chunks of one kind of record. Rows are what storage charges for, so thousands of records
 * share a chunk, and a row's id says kind, chunk and part, which spares an index.
 */
export class Chunks {
  readonly #sql: SqlStorage
  readonly #base: number

  constructor(sql: SqlStorage, name: ChunkKind) {
    this.#sql = sql
    this.#base = KINDS[name] * CHUNKS_PER_KIND
  }

  #rowId(key: number): number {
    return (this.#base + key) * PARTS_PER_CHUNK
  }

  #keyOf(rowId: number): number {
    return Math.floor(rowId / PARTS_PER_CHUNK) - this.#base
  }

  #remove(fromKey: number, toKey: number): void {
    const query = 'DELETE FROM history_chunks WHERE id >= ? AND id < ?'
    this.#sql.exec(query, this.#rowId(fromKey), this.#rowId(toKey))
  }

  put(key: number, { atMs, low = 0, high = 0, apps = [] }: ChunkLabel, body: Uint8Array): void {
    this.#remove(key, key + 1)
    for (let part = 0; part * PART_BYTES < body.length; part++) {
      this.#sql.exec(
        'INSERT INTO history_chunks VALUES (?, ?, ?, ?, ?, ?)',
        this.#rowId(key) + part,
        atMs,
        low,
        high,
        part === 0 ? ` ${apps.join(' ')} ` : '',
        body.subarray(part * PART_BYTES, (part + 1) * PART_BYTES),
      )
    }
  }

  append(label: ChunkLabel, body: Uint8Array): void {
    const [last] = this.#sql.exec<{ id: number }>(
      'SELECT id FROM history_chunks WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1',
      this.#rowId(0),
      this.#rowId(CHUNKS_PER_KIND),
    )
    this.put(last ? this.#keyOf(last.id) + 1 : 0, label, body)
  }

  /** Empty if there is no such chunk. */
  read(key: number): Uint8Array {
    const parts = this.#sql
      .exec<{ body: ArrayBuffer }>(
        'SELECT body FROM history_chunks WHERE id >= ? AND id < ? ORDER BY id',
        this.#rowId(key),
        this.#rowId(key + 1),
      )
      .toArray()
    const whole = new Uint8Array(parts.reduce((sum, { body }) => sum + body.byteLength, 0))
    for (const [part, { body }] of parts.entries())
      whole.set(new Uint8Array(body), part * PART_BYTES)
    return whole
  }

  /** A chunk's rows as they are stored, for an export. */
  rows(key: number): SqlStorageValue[][] {
    const query = 'SELECT * FROM history_chunks WHERE id >= ? AND id < ? ORDER BY id'
    return [...this.#sql.exec(query, this.#rowId(key), this.#rowId(key + 1)).raw()]
  }

  readJson<T>(key: number): T | undefined {
    const bytes = this.read(key)
    return bytes.length ? JSON.parse(toText(bytes)) : undefined
  }

  /** Oldest first. With `app`, only the chunks that speak of it. */
  list(app?: string): ChunkEntry[] {
    // Parts are summed here, because SQL's GROUP BY would copy every body to sort it.
    const parts = this.#sql.exec<ChunkEntry>(
      `SELECT id AS key, at AS atMs, low, high, length(body) AS bytes FROM history_chunks
       WHERE id >= ?1 AND id < ?2 AND (?3 IS NULL OR instr(apps, ?3)) ORDER BY id`,
      this.#rowId(0),
      this.#rowId(CHUNKS_PER_KIND),
      app === undefined ? null : ` ${app} `,
    )
    const entries: ChunkEntry[] = []
    for (const part of parts) {
      const key = this.#keyOf(part.key)
      const last = entries.at(-1)
      if (last?.key === key) last.bytes += part.bytes
      else entries.push({ ...part, key })
    }
    return entries
  }

  /** Drops the oldest chunks, until the rest are new enough and fit. */
  prune(oldestMs: number, mostBytes = Number.POSITIVE_INFINITY): void {
    const entries = this.list()
    let bytes = entries.reduce((sum, entry) => sum + entry.bytes, 0)
    let keepFrom = 0
    for (const entry of entries) {
      if (entry.atMs >= oldestMs && bytes <= mostBytes) break
      bytes -= entry.bytes
      keepFrom = entry.key + 1
    }
    if (keepFrom > 0) this.#remove(0, keepFrom)
  }
}
