import { LIMITS } from '../../protocol/limits.ts'
import { refuseNewerFormat } from '../format.ts'
import { ArchiveTable } from './archives.ts'
import { type HeldChunk, LogChunks } from './chunks.ts'

const FORMAT = 1
const STORAGE_KEY = 'totals'
/** Deletions in one go, so that a sweep never holds up writers for long. */
const SWEEP_STEPS = 20
/** A table takes chunks for this part of the time that they are kept, or until it is this large. */
const TABLES_PER_KEEP = 16
const TABLE_BYTES = LIMITS.logStoreBytes / 32
/** Storing the totals is a billed row. The chunks since are counted again at the next opening. */
const CHUNKS_PER_SAVE = 100

interface Totals {
  format: number
  bytes: number
  /** Of chunks and archives alike. It never falls, so cursors outlive what they point at. */
  lastId: number
  keepMs: number
  /** Ever added to the newest table of chunks. */
  tableBytes: number
}

/** A cluster's logs and archives, kept within their time and the object's room. */
export class LogStore {
  readonly chunks: LogChunks
  readonly archives: ArchiveTable
  readonly #storage: DurableObjectStorage
  readonly #totals: Totals
  #savedId: number

  /** Writes nothing where nothing was ever stored. */
  static open(storage: DurableObjectStorage): LogStore | undefined {
    const totals = storage.kv.get<Totals>(STORAGE_KEY)
    if (!totals) return undefined
    refuseNewerFormat("the cluster's logs", totals.format, FORMAT)
    return new LogStore(storage, totals)
  }

  constructor(
    storage: DurableObjectStorage,
    totals: Totals = {
      format: FORMAT,
      bytes: 0,
      lastId: 0,
      keepMs: LIMITS.logKeepMs,
      tableBytes: 0,
    },
  ) {
    this.#storage = storage
    this.#totals = totals
    this.chunks = new LogChunks(storage.sql)
    this.archives = new ArchiveTable(storage.sql)
    this.#savedId = totals.lastId
    const unsaved = this.chunks.newestTable?.totalAfter(totals.lastId)
    if (unsaved) this.#count(unsaved.lastId, unsaved.bytes)
  }

  get totals(): Readonly<Totals> {
    return this.#totals
  }

  /** The `account` that follows the write stores it. */
  takeId(): number {
    return ++this.#totals.lastId
  }

  /** Follows every write but `append`. */
  account(addedBytes: number): void {
    this.#totals.bytes += addedBytes
    this.#savedId = this.#totals.lastId
    this.#storage.kv.put(STORAGE_KEY, this.#totals)
  }

  keepFor(keepMs: number): void {
    if (keepMs === this.#totals.keepMs) return
    this.#totals.keepMs = keepMs
    this.account(0)
  }

  append(chunk: HeldChunk, nowMs: number): void {
    const { lastId, keepMs, tableBytes } = this.#totals
    const ageMs = nowMs - (this.chunks.newestTable?.startedAtMs ?? Number.NEGATIVE_INFINITY)
    const isTableDone = ageMs > keepMs / TABLES_PER_KEEP || tableBytes > TABLE_BYTES
    if (isTableDone) {
      this.chunks.startTable(lastId + 1, nowMs)
      this.#totals.tableBytes = 0
    }
    const freedBytes = this.chunks.makeRoomFor(chunk)
    this.chunks.newestTable?.add(lastId + 1, chunk, nowMs)
    this.#count(lastId + 1, chunk.data.length)
    if (isTableDone || freedBytes > 0 || lastId - this.#savedId >= CHUNKS_PER_SAVE)
      this.account(-freedBytes)
  }

  /** A little late, so that one sweep takes many. Infinity if the store is empty. */
  nextSweepAtMs(): number {
    if (this.#isOverfull()) return 0
    const archiveAtMs = this.archives.oldest()?.usedAt ?? Number.POSITIVE_INFINITY
    return Math.min(this.chunks.oldestAtMs(), archiveAtMs) + this.#totals.keepMs * 1.01
  }

  /** Deletes the oldest, while they have expired or the store is too full. */
  sweep(nowMs: number): void {
    for (let step = 0; step < SWEEP_STEPS; step++) {
      const untilMs = this.#isOverfull() ? nowMs : nowMs - this.#totals.keepMs
      const archive = this.archives.oldest()
      const chunkAtMs = this.chunks.oldestAtMs()
      if (archive && archive.usedAt <= Math.min(chunkAtMs, untilMs)) {
        this.account(-this.archives.delete(archive.key))
      } else if (chunkAtMs <= untilMs) {
        this.account(-this.chunks.dropOldest())
      } else {
        return
      }
    }
  }

  #count(lastId: number, chunkBytes: number): void {
    this.#totals.lastId = lastId
    this.#totals.bytes += chunkBytes
    this.#totals.tableBytes += chunkBytes
  }

  #isOverfull(): boolean {
    return this.#storage.sql.databaseSize > LIMITS.logStoreBytes
  }
}
