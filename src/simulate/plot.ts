import { html } from 'hono/html'

/** HTML in which users' text has been escaped. */
export type Markup = ReturnType<typeof html>

const [WIDTH, HEIGHT] = [560, 250]
const [LEFT, RIGHT, TOP, BOTTOM] = [52, 24, 10, 26]
/** Okabe and Ito's colours, which stay apart for colour-blind readers. */
const COLOURS = ['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#d55e00', '#56b4e9', '#777777']

/** The marks of an axis, rising. It runs from the first to the last. */
export type Axis = { at: number; label: string }[]

export function colourOf(index: number): string {
  return COLOURS[index % COLOURS.length] as string
}

/** From zero to at least `most`, in round steps. */
export function linearAxis(most: number, label: (value: number) => string): Axis {
  const unit = 10 ** Math.floor(Math.log10((most || 1) / 5))
  const step = unit * ([1, 2, 5].find((times) => 5 * times * unit >= most) ?? 10)
  return Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, index) => {
    const at = Number((index * step).toPrecision(6))
    return { at, label: label(at) }
  })
}

function scale(axis: Axis, from: number, to: number): (value: number) => number {
  const [least, most] = [axis[0]?.at ?? 0, axis.at(-1)?.at ?? 1]
  return (value) => Math.round(10 * (from + ((value - least) / (most - least)) * (to - from))) / 10
}

/** A line for each scenario, as SVG, so that the report needs no script and can be printed. */
export function plot(title: string, x: Axis, y: Axis, lines: [number, number][][]): Markup {
  const [toX, toY] = [scale(x, LEFT, WIDTH - RIGHT), scale(y, HEIGHT - BOTTOM, TOP)]
  const across = y.flatMap(({ at, label }) => [
    html`<line x1="${LEFT}" x2="${WIDTH - RIGHT}" y1="${toY(at)}" y2="${toY(at)}"/>`,
    html`<text x="${LEFT - 6}" y="${toY(at) + 4}" text-anchor="end">${label}</text>`,
  ])
  const along = x.map(
    ({ at, label }) =>
      html`<text x="${toX(at)}" y="${HEIGHT - 6}" text-anchor="middle">${label}</text>`,
  )
  const drawn = lines.map((points, index) => {
    const path = points.map(([a, b]) => `${toX(a)},${toY(b)}`).join(' ')
    return html`<polyline stroke="${colourOf(index)}" points="${path}"/>`
  })
  return html`<figure><figcaption>${title}</figcaption>
<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}">${across}${along}${drawn}</svg></figure>`
}
