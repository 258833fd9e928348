import { LIMITS } from '../../protocol/limits.ts'
import { refuseNewerFormat } from '../format.ts'
import { ArchiveTable } from './archives.ts'
import { ChunkTable } from './chunks.ts'

const FORMAT = 1
const STORAGE_KEY = 'totals'
/** Deletions in one go, so that a sweep never holds up writers for long. */
const SWEEP_STEPS = 20

interface Totals {
  format: number
  bytes: number
  /** Of chunks and archives alike. It never falls, so cursors outlive what they point at. */
  lastId: number
  keepMs: number
}

/** A cluster's logs and archives, kept within their time and the object's room. */
export class LogStore {
  readonly chunks: ChunkTable
  readonly archives: ArchiveTable
  readonly #storage: DurableObjectStorage
  readonly #totals: Totals

  /** Writes nothing where nothing was ever stored. */
  static open(storage: DurableObjectStorage): LogStore | undefined {
    const totals = storage.kv.get<Totals>(STORAGE_KEY)
    if (!totals) return undefined
    refuseNewerFormat("the cluster's logs", totals.format, FORMAT)
    return new LogStore(storage, totals)
  }

  constructor(
    storage: DurableObjectStorage,
    totals: Totals = { format: FORMAT, bytes: 0, lastId: 0, keepMs: LIMITS.logKeepMs },
  ) {
    this.#storage = storage
    this.#totals = totals
    this.chunks = new ChunkTable(storage.sql)
    this.archives = new ArchiveTable(storage.sql)
  }

  get totals(): Readonly<Totals> {
    return this.#totals
  }

  /** The `account` that follows the write stores it. */
  takeId(): number {
    return ++this.#totals.lastId
  }

  /** Follows every write. */
  account(addedBytes: number, keepMs: number = this.#totals.keepMs): void {
    this.#totals.bytes += addedBytes
    this.#totals.keepMs = keepMs
    this.#storage.kv.put(STORAGE_KEY, this.#totals)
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
        this.account(-this.chunks.deleteOldest(untilMs))
      } else {
        return
      }
    }
  }

  #isOverfull(): boolean {
    return this.#storage.sql.databaseSize > LIMITS.logStoreBytes
  }
}
