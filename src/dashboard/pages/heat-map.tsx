import type { JSX } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import type { NodeState } from '../../client/index.ts'
import { linkTo } from '../location.ts'
import { useWidth } from '../parts/width.ts'
import { colorOf, useTheme } from '../theme.ts'

const AIMED_HEIGHT_PX = 380
const LARGEST_CELL_PX = 80
const SMALLEST_CELL_PX = 4

export interface Cell {
  id: string
  state: NodeState
  /** Its dominant use, in percent. */
  load: number
}

interface Grid {
  cellPx: number
  columns: number
  width: number
  height: number
}

function gridOf(cells: number, width: number): Grid {
  const fitting = Math.floor(Math.sqrt((width * AIMED_HEIGHT_PX) / cells))
  const aimed = Math.max(SMALLEST_CELL_PX, Math.min(LARGEST_CELL_PX, fitting))
  const columns = Math.max(1, Math.floor(width / aimed))
  // Small cells keep to whole pixels, which keeps their edges sharp.
  const cellPx = aimed > 20 ? width / columns : aimed
  return { cellPx, columns, width, height: Math.ceil(cells / columns) * cellPx }
}

function draw(canvas: HTMLCanvasElement, cells: Cell[], grid: Grid): void {
  const { cellPx, columns } = grid
  canvas.width = grid.width * devicePixelRatio
  canvas.height = grid.height * devicePixelRatio
  const pen = canvas.getContext('2d') as CanvasRenderingContext2D
  pen.scale(devicePixelRatio, devicePixelRatio)
  const tenths = Array.from({ length: 11 }, (_, tenth) =>
    tenth ? colorOf('used', 10 + tenth * 9) : colorOf('track'),
  )
  const states = { draining: colorOf('pending'), drained: colorOf('faint'), lost: colorOf('bad') }
  const [dark, light] = [colorOf('text'), colorOf('surface')]
  const sidePx = cellPx - (cellPx > 30 ? 4 : cellPx > 12 ? 2 : 1)
  pen.font = `500 11px ${getComputedStyle(canvas).fontFamily}`
  pen.textAlign = 'center'
  pen.textBaseline = 'middle'
  for (const [index, { id, state, load }] of cells.entries()) {
    const x = (index % columns) * cellPx
    const y = Math.floor(index / columns) * cellPx
    const tenth = Math.min(10, Math.ceil(load / 10))
    pen.fillStyle = state === 'running' ? (tenths[tenth] as string) : states[state]
    pen.beginPath()
    pen.roundRect(x, y, sidePx, sidePx, Math.floor(cellPx / 9))
    pen.fill()
    if (cellPx < 40) continue
    pen.fillStyle = (state === 'running' ? tenth > 6 : state === 'lost') ? light : dark
    const status = state === 'running' ? `${load}%` : state
    const lines = cellPx < 56 ? [status] : [shortened(id, Math.floor(sidePx / 7)), status]
    for (const [line, text] of lines.entries()) {
      const offsetPx = 15 * (line - (lines.length - 1) / 2)
      pen.fillText(text, x + sidePx / 2, y + sidePx / 2 + offsetPx, sidePx - 4)
    }
  }
}

/** Names of machines mostly differ at the end of their first part. */
function shortened(id: string, length: number): string {
  const name = /^[a-z][^.]*/i.exec(id)?.[0] ?? id
  return name.length > length ? `…${name.slice(1 - length)}` : name
}

/** One canvas, so that ten thousand nodes cost no more elements than ten. */
export function HeatMap({ cells }: { cells: Cell[] }): JSX.Element {
  const holder = useRef<HTMLDivElement>(null)
  const canvas = useRef<HTMLCanvasElement>(null)
  const [index, setIndex] = useState(-1)
  const grid = gridOf(cells.length, useWidth(holder))
  const { cellPx, columns } = grid
  const theme = useTheme()
  useEffect(() => {
    if (canvas.current) draw(canvas.current, cells, grid)
  }, [cells, grid.width, theme])

  const indexAt = ({ offsetX, offsetY }: MouseEvent): number =>
    offsetX < columns * cellPx
      ? Math.floor(offsetY / cellPx) * columns + Math.floor(offsetX / cellPx)
      : -1
  const open = (cell: Cell | undefined): void => cell && location.assign(linkTo('nodes', cell.id))
  const onKey = (event: KeyboardEvent): void => {
    if (event.key === 'Enter') open(cells[index])
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key]
    if (step === undefined) return
    event.preventDefault()
    if (cells[index + step]) setIndex(index + step)
  }
  const cell = cells[index]
  const left = (index % columns) * cellPx
  const spot = {
    left: `${left}px`,
    top: `${Math.floor(index / columns) * cellPx}px`,
    '--cell': `${cellPx}px`,
  }
  return (
    <div class="heat-map" ref={holder}>
      <canvas
        ref={canvas}
        tabIndex={0}
        aria-label="Nodes by load. Arrow keys pick one, and Enter opens it."
        style={{ height: `${grid.height}px` }}
        onMouseMove={(event) => setIndex(indexAt(event))}
        onMouseLeave={() => setIndex(-1)}
        onFocus={() => setIndex(Math.max(0, index))}
        onBlur={() => setIndex(-1)}
        onClick={(event) => open(cells[indexAt(event)])}
        onKeyDown={onKey}
      />
      {cell && (
        <div class={left > grid.width / 2 ? 'spot leftward' : 'spot'} style={spot}>
          <output>
            <b>{cell.id}</b> {cell.state === 'running' ? '' : `${cell.state}, `}
            {cell.load}% used
          </output>
        </div>
      )}
    </div>
  )
}
