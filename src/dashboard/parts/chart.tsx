import type { JSX } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import uPlot from 'uplot'
import 'uplot/dist/uPlot.min.css'
import { clock } from '../format.ts'
import { colorOf, useTheme } from '../theme.ts'
import { useWidth } from './width.ts'

const HEIGHT_PX = 150
const DAY_S = 86_400

interface Line {
  name: string
  /** A colour of the style sheet. */
  color: string
  values: (number | null)[]
  /** Areas stack in the order given. */
  style: 'area' | 'dashed' | 'points'
}

interface ChartProps {
  title: string
  atMs: number[]
  lines: Line[]
  format(value: number): string
  /** The steps that the vertical axis may take; round decimal numbers if left out. */
  steps?: number[] | undefined
}

/** The legend gives the values under the pointer, or else the latest. */
export function Chart(props: ChartProps): JSX.Element {
  const { title, atMs, lines, format } = props
  const holder = useRef<HTMLDivElement>(null)
  const plot = useRef<uPlot | undefined>(undefined)
  const [pointed, setPointed] = useState<number | undefined>(undefined)
  const width = useWidth(holder)
  const theme = useTheme()
  useEffect(() => {
    if (!holder.current || width === 0) return
    const made = new uPlot(optionsOf(props, width, setPointed), dataOf(props), holder.current)
    plot.current = made
    return () => made.destroy()
  }, [width, theme])
  useEffect(() => plot.current?.setData(dataOf(props)), [atMs])
  return (
    <figure class="chart">
      <div ref={holder} role="img" aria-label={`${title} over time`} />
      <figcaption class="legend">
        {lines.map(({ name, color, values }) => {
          const value =
            pointed === undefined ? values.findLast((each) => each !== null) : values[pointed]
          return (
            <span key={name}>
              <i class={`swatch ${color}`} />
              {name} <b>{typeof value === 'number' ? format(value) : '–'}</b>
            </span>
          )
        })}
        {pointed !== undefined && <time>{clock(atMs[pointed] ?? 0)}</time>}
      </figcaption>
    </figure>
  )
}

/** The top of a stack is drawn first, and all else over it. */
function inDrawingOrder(lines: Line[]): Line[] {
  let stack: (number | null)[] = []
  const areas = lines
    .filter(({ style }) => style === 'area')
    .map((line) => {
      stack = line.values.map((value, index) => (value ?? 0) + (stack[index] ?? 0))
      return { ...line, values: stack }
    })
  return [...areas.reverse(), ...lines.filter(({ style }) => style !== 'area').reverse()]
}

function dataOf({ atMs, lines }: ChartProps): uPlot.AlignedData {
  return [atMs.map((time) => time / 1000), ...inDrawingOrder(lines).map(({ values }) => values)]
}

function seriesOf({ color, style }: Line): uPlot.Series {
  const stroke = colorOf(color)
  if (style === 'dashed') return { stroke, width: 1, dash: [4, 4], points: { show: false } }
  if (style === 'area')
    return { stroke, width: 1.5, fill: colorOf(`${color}-wash`), points: { show: false } }
  return { stroke, width: 1, points: { show: true, size: 3, fill: stroke, width: 0 } }
}

function optionsOf(
  { lines, format, steps }: ChartProps,
  width: number,
  onPoint: (index: number | undefined) => void,
): uPlot.Options {
  const axis = {
    stroke: colorOf('muted'),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
  }
  return {
    width,
    height: HEIGHT_PX,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false }, sync: { key: 'time' } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
    scales: {
      y: { range: (plot, _least, most) => [0, topOf(plot, lines, most) || (steps?.[0] ?? 1)] },
    },
    series: [{}, ...inDrawingOrder(lines).map(seriesOf)],
    axes: [
      {
        ...axis,
        size: 24,
        space: 70,
        grid: { show: false },
        values: (_plot, ticks, _axis, _space, stepS) => ticks.map((tick) => tickText(tick, stepS)),
      },
      {
        ...axis,
        size: 58,
        space: 24,
        grid: { stroke: colorOf('line'), width: 1 },
        values: (_plot, ticks) => ticks.map(format),
        ...(steps && { incrs: steps }),
      },
    ],
  }
}

/** A huge backlog is cut off, or it would flatten the use under it. */
function topOf({ data }: uPlot, lines: Line[], most: number): number {
  const index = inDrawingOrder(lines).findIndex(({ style }) => style === 'dashed')
  const capacity = index < 0 ? 0 : Math.max(...(data[index + 1] as number[]))
  return 1.08 * (capacity > 0 ? Math.min(most, 3 * capacity) : most)
}

function tickText(atS: number, stepS: number): string {
  const date = new Date(atS * 1000)
  if (stepS >= DAY_S) return date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })
  return date.toLocaleTimeString('en-GB').slice(0, stepS < 60 ? 8 : 5)
}
