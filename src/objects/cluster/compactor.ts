import { type Cluster, liveLaunchIds, snapshot } from '../../core/index.ts'
import type { Store } from './storage/store.ts'

/** A busy cluster lets its log reach this length, or half its snapshot's if that is more. */
const LOG_LENGTH = 4 * 2 ** 20
/** A cluster that hibernates reads its log at every wake, so it keeps a shorter one. */
const LOG_LENGTH_AT_WAKE = 256 * 1024
/** Launches are not read at recovery, so they count for less. */
const LAUNCH_DISCOUNT = 16
/** Written between two turns of other callers. */
const STEP_LENGTH = 192 * 1024

/** Replaces the log with a snapshot and deletes unused launches, a step at a time. */
export class Compactor {
  readonly #cluster: Cluster
  readonly #store: Store
  #work: Generator<number> | undefined
  #isWanted: boolean

  constructor(cluster: Cluster, store: Store) {
    this.#cluster = cluster
    this.#store = store
    this.#isWanted = this.#hasOutgrown(LOG_LENGTH_AT_WAKE)
  }

  get isRunning(): boolean {
    return this.#work !== undefined
  }

  get isDue(): boolean {
    return !this.isRunning && (this.#isWanted || this.#hasOutgrown(LOG_LENGTH))
  }

  /** Captures the state, which must have no unwritten facts. */
  begin(): void {
    this.#isWanted = false
    const { log, launches, keepsAllUntilMs } = this.#store
    const writing = log.writeSnapshot(snapshot(this.#cluster))
    writing.next()
    launches.keep(Date.now() < keepsAllUntilMs ? undefined : liveLaunchIds(this.#cluster))
    this.#work = inTurn(writing, launches.sweep())
  }

  step(): void {
    for (let length = 0; this.#work && length < STEP_LENGTH; ) {
      const { done, value } = this.#work.next()
      if (done) this.#work = undefined
      else length += value
    }
  }

  #hasOutgrown(floorLength: number): boolean {
    const { log, launches } = this.#store
    const growth = log.logLength + launches.lengthSinceSweep / LAUNCH_DISCOUNT
    return growth > Math.max(floorLength, log.snapshotLength / 2)
  }
}

function* inTurn(...works: Generator<number>[]): Generator<number> {
  for (const work of works) yield* work
}
