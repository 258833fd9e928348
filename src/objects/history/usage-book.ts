import type { App } from '../../core/index.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Chunks, toBytes } from './chunks.ts'
import { DAY_MS, labelOf } from './labels.ts'
import { addHours, type DayLine, noHours, UsageAccount } from './usage-account.ts'

/** Only a cluster that makes up users or queues without end comes near this. */
const LINES_PER_DAY = 10 * LIMITS.usageAppsPerDay
const ACCOUNTS_IN_MEMORY = 4000

/** Daily totals of what has been charged: one chunk a day, and accounts since the last save. */
export class UsageBook {
  readonly #chunks: Chunks
  readonly #open = new Map<App, UsageAccount>()
  #accounts: UsageAccount[] = []

  constructor(sql: SqlStorage) {
    this.#chunks = new Chunks(sql, 'usage')
  }

  get isFull(): boolean {
    return this.#accounts.length > ACCOUNTS_IN_MEMORY
  }

  accountOf(app: App): UsageAccount {
    return this.#open.get(app) ?? this.reopen(app, app.queue.path)
  }

  /** Starts the app's account afresh, under `queue`. */
  reopen(app: App, queue: string): UsageAccount {
    const account = new UsageAccount({ ...labelOf(app), queue })
    this.#open.set(app, account)
    this.#accounts.push(account)
    return account
  }

  save(nowMs: number): void {
    const byDay = new Map<number, DayLine[]>()
    for (const [day, line] of this.unsavedLines()) {
      const lines = byDay.get(day) ?? this.savedLines(day)
      byDay.set(day, lines)
      lines.push(line)
    }
    for (const [day, lines] of byDay) {
      this.#chunks.put(day, { atMs: day * DAY_MS }, toBytes(JSON.stringify(condense(lines))))
    }
    this.#open.clear()
    this.#accounts = []
    this.#chunks.prune(nowMs - LIMITS.usageDays * DAY_MS)
  }

  *unsavedLines(): Generator<[day: number, line: DayLine]> {
    for (const account of this.#accounts) yield* account.lines()
  }

  savedDays(): number[] {
    return this.#chunks.list().map(({ key }) => key)
  }

  savedLines(day: number): DayLine[] {
    return this.#chunks.readJson<DayLine[]>(day) ?? []
  }
}

function condense(lines: DayLine[]): DayLine[] {
  const byApp = foldSmallest(merge(lines), LIMITS.usageAppsPerDay, { app: '', name: '' })
  return foldSmallest(byApp, LINES_PER_DAY, { app: '', name: '', queue: '', user: '', model: '' })
}

function merge(lines: DayLine[]): DayLine[] {
  const merged = new Map<string, DayLine>()
  for (const line of lines) {
    // Only the last two are free text, and a length keeps them apart.
    const key = `${line.app} ${line.queue} ${line.user.length} ${line.user}${line.model}`
    const total = merged.get(key) ?? { ...line, hours: noHours() }
    merged.set(key, total)
    addHours(total.hours, line.hours)
  }
  return [...merged.values()]
}

function foldSmallest(lines: DayLine[], kept: number, blanks: Partial<DayLine>): DayLine[] {
  if (lines.length <= kept) return lines
  const ranked = lines.map((line) => ({ line, weight: weightOf(line) }))
  ranked.sort((a, b) => b.weight - a.weight)
  return merge(ranked.map(({ line }, rank) => (rank < kept ? line : { ...line, ...blanks })))
}

/** A rough size across resources. A credit ranks first: it must meet its app's later charge. */
function weightOf({ hours }: DayLine): number {
  if (Object.values(hours).some((amount) => amount < -1e-9)) return Number.MAX_VALUE
  return (hours.cpu ?? 0) + (hours.memory ?? 0) / 4096 + (hours.gpu ?? 0) * 16
}
