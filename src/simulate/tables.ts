import type { Resources } from '../protocol/scalars.ts'
import { formatDuration, formatResources } from '../protocol/units.ts'
import type { Comparison, ScenarioResult } from './compare.ts'
import type { Figures } from './summary.ts'
import type { Reason } from './workload.ts'

/** As text, for a terminal and for the report alike. The first `labels` columns are not figures. */
export interface Table {
  header: string[]
  rows: string[][]
  labels: number
}

export function formatCount(count: number): string {
  return count.toLocaleString('en-US')
}

export function formatWait(waitMs: number): string {
  return waitMs === 0 ? '0s' : formatDuration(waitMs)
}

function formatHours(hours: Resources): string {
  const parts = Object.entries(hours).map(([name, amount]) => {
    const [shown, unit] = name === 'memory' ? [amount / 1024, 'GiB'] : [amount, name]
    return `${formatCount(Number(shown.toPrecision(3)))} ${unit}-h`
  })
  return parts.join(', ') || 'none'
}

const FIGURES: [string, (figures: Figures) => string][] = [
  ['tasks', ({ tasks }) => formatCount(tasks)],
  ['mean wait', ({ waitMs }) => formatWait(waitMs.mean)],
  ['median wait', ({ waitMs }) => formatWait(waitMs.median)],
  ['p95 wait', ({ waitMs }) => formatWait(waitMs.p95)],
  ['worst wait', ({ waitMs }) => formatWait(waitMs.worst)],
  ['slowdown', ({ slowdown }) => slowdown.toFixed(2)],
  ['preemptions', ({ preemptions }) => formatCount(preemptions)],
  ['work lost', ({ lostHours }) => formatHours(lostHours)],
]

function countOf(reasons: Reason[]): string {
  return formatCount(reasons.reduce((sum, { count }) => sum + count, 0))
}

export function resourcesIn(scenarios: ScenarioResult[]): string[] {
  return [...new Set(scenarios.flatMap(({ utilisation }) => Object.keys(utilisation)))]
}

/** A column for each scenario. */
export function overallTable({ scenarios }: Comparison): Table {
  const row = (label: string, cell: (scenario: ScenarioResult) => string): string[] => [
    label,
    ...scenarios.map(cell),
  ]
  // Where nothing ran, a wait of 0s would look like the best.
  const ifAnyRan: typeof row = (label, cell) =>
    row(label, (scenario) => (scenario.tasks + scenario.preemptions > 0 ? cell(scenario) : ''))
  const rows = [
    row('machines', ({ machines }) => formatCount(machines)),
    row('capacity', ({ capacity }) => formatResources(capacity)),
    ...FIGURES.map(([label, cell]) => (label === 'tasks' ? row : ifAnyRan)(label, cell)),
    ...resourcesIn(scenarios).map((name) =>
      row(`${name} utilisation`, ({ utilisation: { [name]: share } }) =>
        share === undefined ? '' : `${(100 * share).toFixed(1)}%`,
      ),
    ),
    ifAnyRan('first ask to last end', ({ spanMs }) => formatDuration(spanMs)),
    row('cut at a time limit', ({ cut }) => formatCount(cut)),
    row('never ran', ({ unrun }) => countOf(unrun)),
  ]
  return { header: row('scenario', ({ name }) => name), rows, labels: 1 }
}

/** A row for each scenario of each of the `most` busiest queues or users. */
export function groupTable(
  { scenarios }: Comparison,
  kind: 'queue' | 'user',
  most: number,
): Table & { leftOut: number } {
  const groups = scenarios.map((scenario) => scenario[`${kind}s`])
  const busiestFirst = groups.flat().sort((a, b) => b.tasks - a.tasks)
  const names = [...new Set(busiestFirst.map(({ name }) => name))]
  const rows = names.slice(0, most).flatMap((name) =>
    scenarios.flatMap((scenario, index) => {
      const figures = groups[index]?.find((group) => group.name === name)
      return figures ? [[name, scenario.name, ...FIGURES.map(([, cell]) => cell(figures))]] : []
    }),
  )
  const header = [kind, 'scenario', ...FIGURES.map(([label]) => label)]
  return { header, rows, labels: 2, leftOut: Math.max(0, names.length - most) }
}

/** Everything that is in no figure, and why. */
export function leftOutTable({ skipped, scenarios }: Comparison): Table {
  const rowsOf = (from: string, reasons: Reason[]): string[][] =>
    reasons.map(({ reason, count, first }) => [from, formatCount(count), first, reason])
  const rows = [
    ...rowsOf('the workload', skipped),
    ...scenarios.flatMap(({ name, unrun }) => rowsOf(name, unrun)),
  ]
  return { header: ['left out of', 'count', 'first', 'reason'], rows, labels: 4 }
}
