import { html, raw } from 'hono/html'
import { toMs } from '../protocol/units.ts'
import { counted } from '../protocol/words.ts'
import type { Comparison, ScenarioResult } from './compare.ts'
import { colourOf, linearAxis, type Markup, plot } from './plot.ts'
import {
  formatCount,
  groupTable,
  leftOutTable,
  overallTable,
  resourcesIn,
  type Table,
} from './tables.ts'

const MOST_GROUPS = 500
const WAIT_MARKS = ['1s', '10s', '1m', '10m', '1h', '6h', '1d', '7d', '30d', '365d', '3650d']
const TIME_UNITS = ['d', 'h', 'm', 's']

const STYLE = raw(`
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h1, p { margin: 0 0 .5rem; overflow-wrap: anywhere }
h2 { margin: 2rem 0 .5rem; font-size: 1.15rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #8884; text-align: left }
.figure { text-align: right; white-space: nowrap }
.key { margin-right: 1.2rem; padding-left: .4rem; border-left: 1.2rem solid }
.plots { display: grid; gap: 1rem 2rem; grid-template-columns: repeat(auto-fill, minmax(min(100%, 28rem), 1fr)) }
figure { margin: 0 }
figcaption { font-weight: 600 }
text { font-size: 12px; fill: currentColor; opacity: .75 }
line { stroke: #8884 }
polyline { fill: none; stroke-width: 1.6; stroke-linejoin: round; opacity: .85 }
`)

function section(title: string, { header, rows, labels }: Table, leftOut = 0): Markup {
  if (rows.length === 0) return html``
  const kind = (column: number): string => (column < labels ? 'label' : 'figure')
  const head = header.map((text, column) => html`<th class="${kind(column)}">${text}</th>`)
  const body = rows.map(
    (row) =>
      html`<tr>${row.map((text, column) => html`<td class="${kind(column)}">${text}</td>`)}</tr>\n`,
  )
  const rest = leftOut > 0 ? html`<p>And ${formatCount(leftOut)} with fewer tasks.</p>` : ''
  return html`<h2>${title}</h2><div class="table"><table><tr>${head}</tr>\n${body}</table></div>${rest}`
}

function waitPlot(scenarios: ScenarioResult[]): Markup {
  const height = (waitMs: number): number => Math.log(Math.max(1000, waitMs))
  const worst = Math.max(...scenarios.map(({ waitMs }) => waitMs.worst), toMs('10s'))
  const marks = WAIT_MARKS.filter((_, index) => toMs(WAIT_MARKS[index - 1] ?? '0s') < worst)
  return plot(
    'Wait, by percentile of tasks',
    linearAxis(100, String),
    marks.map((mark, index) => ({
      at: height(toMs(mark)),
      label: index === 0 ? `≤${mark}` : mark,
    })),
    scenarios.map(({ waitPercentilesMs }) => waitPercentilesMs.map((ms, at) => [at, height(ms)])),
  )
}

function timePlots(scenarios: ScenarioResult[]): Markup[] {
  const ran = scenarios.filter(({ tasks }) => tasks > 0)
  const firstMs = Math.min(...ran.map(({ series }) => series.startMs))
  const spanMs = Math.max(0, ...ran.map(({ series, spanMs }) => series.startMs + spanMs - firstMs))
  const unit = TIME_UNITS.find((each) => spanMs >= toMs(`3${each}`)) ?? 's'
  const unitMs = toMs(`1${unit}`)
  const time = linearAxis(spanMs / unitMs, (value) => `${value}${unit}`)
  const lines = (
    pick: (series: ScenarioResult['series']) => number[] | undefined,
  ): [number, number][][] =>
    scenarios.map(({ series, tasks }) =>
      ((tasks > 0 && pick(series)) || []).map((value, step) => [
        (series.startMs - firstMs + (step + 0.5) * series.stepMs) / unitMs,
        value,
      ]),
    )
  const mostWaiting = Math.max(1, ...ran.flatMap(({ series }) => series.waiting))
  const share = linearAxis(1, (value) => `${Math.round(100 * value)}%`)
  return [
    plot(
      'Tasks waiting',
      time,
      linearAxis(mostWaiting, formatCount),
      lines(({ waiting }) => waiting),
    ),
    ...resourcesIn(scenarios).map((name) =>
      plot(
        `Utilisation of ${name}`,
        time,
        share,
        lines(({ used }) => used[name]),
      ),
    ),
  ]
}

/** One page that loads nothing else. */
export function renderReport(comparison: Comparison): string {
  const { source, tasks, scenarios } = comparison
  const keys = scenarios.map(
    ({ name }, index) =>
      html`<span class="key" style="border-color: ${colourOf(index)}">${name}</span> `,
  )
  const groups = (['queue', 'user'] as const).map((kind) => {
    const table = groupTable(comparison, kind, MOST_GROUPS)
    return section(`By ${kind}`, table, table.leftOut)
  })
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>What if: ${source}</title><style>${STYLE}</style>
<h1>What if</h1><p>${counted(tasks, 'task')} from ${source}, replayed by Heddle's scheduler.</p>
${section('Overall', overallTable(comparison))}
<h2>Plots</h2><p>${keys}</p><div class="plots">${waitPlot(scenarios)}${timePlots(scenarios)}</div>
${section('Left out', leftOutTable(comparison))}
${groups}
</html>
`.toString()
}
