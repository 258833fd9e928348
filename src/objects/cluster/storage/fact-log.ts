import type { Fact } from '../../../core/index.ts'
import { damaged, type Manifest, type Meta } from './meta.ts'
import { TextTable } from './text-table.ts'

/** The facts of each command that shares the commit, with its time. */
export type Commit = [atMs: number, facts: Fact[]][]

export interface LogReader {
  snapshotChunk(facts: Fact[]): void
  commit(commit: Commit, number: number): void
}

/** What reading a row costs at recovery, as a length of text. */
const ROW_COST_LENGTH = 100

export function snapshotTable(sql: SqlStorage, generation: number): TextTable {
  return new TextTable(sql, `snapshot_${generation}`)
}

function logTable(sql: SqlStorage, generation: number): TextTable {
  return new TextTable(sql, `log_${generation}`)
}

/**
 * The cluster's state on disk: a snapshot, then one row for each commit. Each snapshot starts a
 * new pair of tables, since dropping a table is free where deleting its rows is billed.
 */
export class FactLog {
  lastCommit: number
  snapshotLength = 0
  /** Of the commits since a snapshot was last begun. */
  logLength = 0
  readonly #sql: SqlStorage
  readonly #meta: Meta
  #manifest: Manifest
  #log: TextTable

  constructor(sql: SqlStorage, meta: Meta) {
    const manifest = meta.get('manifest')
    if (!manifest) throw damaged('it has no manifest')
    this.#sql = sql
    this.#meta = meta
    this.#manifest = manifest
    this.#log = logTable(sql, manifest.newestLog)
    this.lastCommit = manifest.snapshotCommit
  }

  /** Starts an empty log after snapshot 0, which must be written already. */
  static create(sql: SqlStorage, meta: Meta, snapshotChunks: number, snapshotCommit: number): void {
    logTable(sql, 0).create()
    meta.set('manifest', { snapshot: 0, snapshotChunks, snapshotCommit, newestLog: 0 })
  }

  read(reader: LogReader): void {
    const { snapshot, snapshotChunks, newestLog } = this.#manifest
    let chunks = 0
    for (const text of snapshotTable(this.#sql, snapshot).read()) {
      reader.snapshotChunk(JSON.parse(text))
      this.snapshotLength += text.length
      chunks++
    }
    if (chunks !== snapshotChunks) throw damaged('a part of its snapshot is missing')
    for (let generation = snapshot; generation <= newestLog; generation++) {
      for (const text of logTable(this.#sql, generation).read()) {
        reader.commit(JSON.parse(text), ++this.lastCommit)
        this.logLength += text.length + ROW_COST_LENGTH
      }
    }
  }

  append(commit: Commit): void {
    const text = JSON.stringify(commit)
    this.#log.append(text)
    this.logLength += text.length + ROW_COST_LENGTH
    this.lastCommit++
  }

  /**
   * Stores the state as of the last commit, yielding once it has begun and then the length of each
   * chunk. Commits may be appended in between; the snapshot takes effect only once it is whole.
   */
  *writeSnapshot(chunks: Iterable<Fact[]>): Generator<number> {
    const generation = this.#manifest.newestLog + 1
    const taken = { snapshotChunks: 0, snapshotCommit: this.lastCommit }
    const table = snapshotTable(this.#sql, generation).create()
    this.#log = logTable(this.#sql, generation).create()
    this.#setManifest({ ...this.#manifest, newestLog: generation })
    this.logLength = 0
    this.snapshotLength = 0
    yield 0
    for (const chunk of chunks) {
      const text = JSON.stringify(chunk)
      table.append(text)
      taken.snapshotChunks++
      this.snapshotLength += text.length
      yield text.length
    }
    for (let old = this.#manifest.snapshot; old < generation; old++) {
      this.#sql.exec(`DROP TABLE snapshot_${old}; DROP TABLE log_${old}`)
    }
    this.#setManifest({ ...taken, snapshot: generation, newestLog: generation })
  }

  #setManifest(manifest: Manifest): void {
    this.#meta.set('manifest', manifest)
    this.#manifest = manifest
  }
}
