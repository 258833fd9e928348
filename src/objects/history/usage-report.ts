import type { App } from '../../core/index.ts'
import {
  UsageDimension,
  type UsageLine,
  type UsageQuery,
  type UsageReport,
} from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import { DAY_MS, isWithin, labelOf } from './labels.ts'
import { addHours, type DayLine, noHours, UsageAccount } from './usage-account.ts'
import type { UsageBook } from './usage-book.ts'

const DEFAULT_DAYS = 30
const collator = new Intl.Collator('en', { numeric: true })

function dayNumber(day: string): number {
  return Date.parse(day) / DAY_MS
}

function dayText(day: number): string {
  return new Date(day * DAY_MS).toISOString().slice(0, 10)
}

export function reportUsage(
  book: UsageBook,
  apps: Iterable<App>,
  query: UsageQuery,
  nowMs: number,
): UsageReport {
  const lastDay = query.to ? dayNumber(query.to) : Math.floor(nowMs / DAY_MS)
  const firstDay = query.from ? dayNumber(query.from) : Math.max(0, lastDay - DEFAULT_DAYS + 1)
  if (query.from && firstDay > lastDay) {
    throw new Refusal('malformed', `from: must not be after ${dayText(lastDay)}`)
  }
  const named = (query.by ?? 'queue,user').split(',')
  const dimensions = UsageDimension.options.filter((name) => named.includes(name))
  const totals = new Map<string, UsageLine>()
  for (const source of [book.lines(firstDay, lastDay), runningLines(apps, nowMs)]) {
    for (const [day, line] of source) {
      if (day < firstDay || day > lastDay || !matches(line, query)) continue
      addHours(totalFor(totals, dimensions, day, line).hours, line.hours)
    }
  }
  const items = [...totals]
    .sort(([a], [b]) => collator.compare(a, b))
    .map(([, line]) => rounded(line))
    .filter(({ hours }) => Object.keys(hours).length > 0)
  return { items, next: null, from: dayText(firstDay), to: dayText(lastDay), by: dimensions }
}

function* runningLines(apps: Iterable<App>, nowMs: number): Generator<[number, DayLine]> {
  for (const app of apps) {
    const account = new UsageAccount(labelOf(app))
    for (const container of app.containers) account.charge(container, container.size, nowMs)
    yield* account.lines()
  }
}

function matches(line: DayLine, { queue, user }: UsageQuery): boolean {
  return (user ?? line.user) === line.user && (queue === undefined || isWithin(line.queue, queue))
}

function totalFor(
  totals: Map<string, UsageLine>,
  dimensions: UsageDimension[],
  day: number,
  line: DayLine,
): UsageLine {
  const values = dimensions.map((name) => (name === 'day' ? dayText(day) : line[name]))
  const key = JSON.stringify(values)
  const known = totals.get(key)
  if (known) return known
  if (totals.size === LIMITS.usageReportLines) {
    throw new Refusal(
      'tooLarge',
      `the report would pass ${LIMITS.usageReportLines} lines: ask for fewer days, one queue or fewer dimensions`,
    )
  }
  const total = {
    ...Object.fromEntries(dimensions.map((name, index) => [name, values[index]])),
    ...(dimensions.includes('app') && { name: line.name }),
    hours: noHours(),
  }
  totals.set(key, total)
  return total
}

/** Charges and credits cancel only to within a double's precision. */
function rounded(line: UsageLine): UsageLine {
  const hours = Object.entries(line.hours)
    .map(([name, amount]) => [name, Math.round(amount * 1e9) / 1e9] as const)
    .filter(([, amount]) => amount > 0)
  return { ...line, hours: Object.fromEntries(hours) }
}
