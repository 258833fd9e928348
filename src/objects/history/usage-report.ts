import { type App, isWithinQueue, type Steps } from '../../core/index.ts'
import {
  UsageDimension,
  type UsageLine,
  type UsageQuery,
  type UsageReport,
} from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import { DAY_MS, labelOf } from './labels.ts'
import { addHours, type DayLine, noHours, UsageAccount } from './usage-account.ts'
import type { UsageBook } from './usage-book.ts'

const DEFAULT_DAYS = 30
const LINE_WORK = 10
const collator = new Intl.Collator('en', { numeric: true })

function dayNumber(day: string): number {
  return Date.parse(day) / DAY_MS
}

function dayText(day: number): string {
  return new Date(day * DAY_MS).toISOString().slice(0, 10)
}

export function* reportUsage(
  book: UsageBook,
  apps: Iterable<App>,
  query: UsageQuery,
  nowMs: number,
): Steps<UsageReport> {
  const lastDay = query.to ? dayNumber(query.to) : Math.floor(nowMs / DAY_MS)
  const firstDay = query.from ? dayNumber(query.from) : Math.max(0, lastDay - DEFAULT_DAYS + 1)
  if (query.from && firstDay > lastDay) {
    throw new Refusal('malformed', `from: must not be after ${dayText(lastDay)}`)
  }
  const named = (query.by ?? 'queue,user').split(',')
  const dimensions = UsageDimension.options.filter((name) => named.includes(name))
  const totals = new Totals(dimensions)
  const isWanted = (day: number): boolean => day >= firstDay && day <= lastDay
  const add = (day: number, lines: DayLine[]): number => {
    for (const line of lines) if (isWanted(day) && matches(line, query)) totals.add(day, line)
    return lines.length * LINE_WORK
  }
  const unsaved = [...book.unsavedLines(), ...runningLines(apps, named.includes('app'), nowMs)]
  // A save would add those lines to their days, so these days are read before any pause.
  const firstOpenDay = unsaved.reduce(
    (first, [day]) => Math.min(first, day),
    Math.floor(nowMs / DAY_MS),
  )
  const days = book.savedDays().filter(isWanted)
  for (const day of days) if (day >= firstOpenDay) add(day, book.savedLines(day))
  yield unsaved.length * LINE_WORK
  for (const day of days) if (day < firstOpenDay) yield add(day, book.savedLines(day))
  for (const [day, line] of unsaved) yield add(day, [line])
  const sorted = [...totals.lines].sort(([a], [b]) => collator.compare(a, b))
  yield sorted.length * LINE_WORK
  const items = sorted
    .map(([, line]) => rounded(line))
    .filter(({ hours }) => Object.keys(hours).length > 0)
  return { items, next: null, from: dayText(firstDay), to: dayText(lastDay), by: dimensions }
}

/** Unless the report names apps, those of one queue and user share an account. */
function* runningLines(
  apps: Iterable<App>,
  isByApp: boolean,
  nowMs: number,
): Generator<[number, DayLine]> {
  const shared = new Map<string, UsageAccount>()
  for (const app of apps) {
    const key = `${app.queuePath} ${app.user}`
    const account = shared.get(key) ?? new UsageAccount(labelOf(app))
    for (const container of app.containers) account.charge(container, container.size, nowMs)
    if (isByApp) yield* account.lines()
    else shared.set(key, account)
  }
  for (const account of shared.values()) yield* account.lines()
}

function matches(line: DayLine, { queue, user }: UsageQuery): boolean {
  return (
    (user ?? line.user) === line.user && (queue === undefined || isWithinQueue(line.queue, queue))
  )
}

/** The lines of a report, each under the values of its dimensions. */
class Totals {
  readonly lines = new Map<string, UsageLine>()
  readonly #dimensions: UsageDimension[]
  #length = 0

  constructor(dimensions: UsageDimension[]) {
    this.#dimensions = dimensions
  }

  add(day: number, line: DayLine): void {
    const values = this.#dimensions.map((name) => (name === 'day' ? dayText(day) : line[name]))
    const key = JSON.stringify(values)
    const known = this.lines.get(key)
    if (known) {
      addHours(known.hours, line.hours)
      return
    }
    const total = {
      ...Object.fromEntries(this.#dimensions.map((name, index) => [name, values[index]])),
      ...(this.#dimensions.includes('app') && { name: line.name }),
      hours: addHours(noHours(), line.hours),
    }
    this.lines.set(key, total)
    this.#length += key.length + line.name.length
    if (this.lines.size <= LIMITS.usageReportLines && this.#length <= LIMITS.replyLength) return
    const detail = `the report is too long at ${this.lines.size} lines: ask for fewer days, one queue or fewer dimensions`
    throw new Refusal('tooLarge', detail)
  }
}

/** Charges and credits cancel only to within a double's precision. */
function rounded(line: UsageLine): UsageLine {
  const hours = Object.entries(line.hours)
    .map(([name, amount]) => [name, Math.round(amount * 1e9) / 1e9] as const)
    .filter(([, amount]) => amount > 0)
  return { ...line, hours: Object.fromEntries(hours) }
}
