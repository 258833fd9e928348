import type { Result } from '../../core/commands.ts'
import { isUrgent, shelvedAsksIn } from '../../core/index.ts'
import type { Refusal } from '../../protocol/problems.ts'
import type { Commit } from './storage/fact-log.ts'
import type { Store } from './storage/store.ts'

/** Tells a caller its reply or, if the commit failed, the refusal. */
export type Telling = (refusal?: Refusal) => void

const MOST_FACTS = 20_000
const MOST_TELLINGS = 256

/** The next commit: what has been decided but not written, and who waits to hear of it. */
export class Journal {
  /** Whether it holds more than acknowledgements, so that nobody may hear anything yet. */
  isUrgent = false
  readonly #store: Store
  #commit: Commit = []
  #factCount = 0
  #launches: Result<unknown>['launches'] = []
  #endedApps: string[] = []
  #removedApps: string[] = []
  #tellings: Telling[] = []
  #abandonedFor: Refusal | undefined

  constructor(store: Store) {
    this.#store = store
  }

  get isEmpty(): boolean {
    return this.#commit.length === 0
  }

  get isShared(): boolean {
    return this.#tellings.length > 1
  }

  get isFull(): boolean {
    return this.#factCount >= MOST_FACTS || this.#tellings.length >= MOST_TELLINGS
  }

  add({ facts, launches }: Result<unknown>, atMs: number): void {
    if (facts.length === 0) return
    this.#commit.push([atMs, facts])
    this.#factCount += facts.length
    this.isUrgent ||= isUrgent(facts)
    for (const launch of launches) this.#launches.push(launch)
    for (const { app, ask } of shelvedAsksIn(facts)) this.#store.shelf.add(app, ask)
  }

  appEnded(app: string): void {
    this.#endedApps.push(app)
  }

  appRemoved(app: string): void {
    this.#removedApps.push(app)
  }

  whenWritten(telling: Telling): void {
    if (this.isUrgent) this.#tellings.push(telling)
    else telling(this.#abandonedFor)
  }

  /** Call within a transaction. */
  write(): void {
    const { log, launches, shelf } = this.#store
    log.append(this.#commit)
    for (const { app, id, launch } of this.#launches) launches.store(app, id, launch)
    shelf.write(launches)
    this.#commit = []
    this.#launches = []
    this.#factCount = 0
    this.isUrgent = false
    if (Date.now() < this.#store.keepsAllUntilMs) return
    for (const app of this.#endedApps.splice(0)) launches.deleteOfApp(app)
    for (const app of this.#removedApps.splice(0)) shelf.deleteOfApp(app)
  }

  abandon(refusal: Refusal): void {
    this.isUrgent = false
    this.#abandonedFor = refusal
    this.tell()
  }

  /** One at a time, so that a failure leaves the rest to be told of it. */
  tell(): void {
    for (let next = this.#tellings.shift(); next; next = this.#tellings.shift())
      next(this.#abandonedFor)
  }
}
