import { stripVTControlCharacters } from 'node:util'
import { getBorderCharacters, table } from 'table'
import { colors, note, print, printJson, safe } from './print.ts'

export interface Column<Row> {
  heading: string
  /** Plain text: it is made safe here. A column in which every cell is empty is left out. */
  cell(row: Row): string | number | undefined
  /** Colours a cell. */
  paint?(text: string, row: Row): string
  align?: 'right'
  /** Longer cells are cut. */
  maxWidth?: number
}

const GAP = 2
const NARROWEST_WRAPPED = 20

export function printTable<Row>(rows: readonly Row[], allColumns: readonly Column<Row>[]): void {
  const columns = allColumns.filter((column) => rows.some((row) => textOf(column, row) !== ''))
  if (columns.length === 0) return
  const heading = columns.map((column) => colors.bold(column.heading.toUpperCase()))
  const body = rows.map((row) =>
    columns.map((column) => {
      const text = textOf(column, row) || '-'
      return column.paint?.(text, row) ?? text
    }),
  )
  const text = table([heading, ...body], {
    border: getBorderCharacters('void'),
    drawHorizontalLine: () => false,
    columnDefault: { paddingLeft: 0, paddingRight: GAP },
    columns: columns.map(({ align }, index) => ({
      alignment: align ?? 'left',
      ...(index === columns.length - 1 && wrapping([heading, ...body])),
    })),
  })
  print(
    text
      .split('\n')
      .map((line) => line.trimEnd())
      .join('\n')
      .trimEnd(),
  )
}

/** On a terminal, a long last column wraps within itself, if that leaves it enough room. */
function wrapping(cells: string[][]): { width?: number; wrapWord?: boolean } {
  if (!process.stdout.isTTY) return {}
  const widths = (cells[0] ?? []).map((_, index) =>
    cells.reduce(
      (most, row) => Math.max(most, stripVTControlCharacters(row[index] ?? '').length),
      0,
    ),
  )
  const wanted = widths.pop() ?? 0
  const width = widths.reduce((left, taken) => left - taken - GAP, process.stdout.columns)
  return width < wanted && width >= NARROWEST_WRAPPED ? { width, wrapWord: true } : {}
}

function textOf<Row>({ cell, maxWidth = Infinity }: Column<Row>, row: Row): string {
  const characters = [...safe(String(cell(row) ?? ''))]
  return characters.length > maxWidth
    ? `${characters.slice(0, maxWidth - 1).join('')}…`
    : characters.join('')
}

/** Prints `{items}` if `--json` was given, else a table, or a remark if there are no rows. */
export function printList<Row>(
  { json }: { json?: boolean },
  items: readonly Row[],
  columns: readonly Column<Row>[],
  whenEmpty: string,
): void {
  if (json) printJson({ items })
  else if (items.length === 0) note(whenEmpty)
  else printTable(items, columns)
}

/** One thing's fields, a line each. Those with no value are left out. */
export function printFields(fields: Record<string, string | number | undefined>): void {
  const given = Object.entries(fields).filter(([, value]) => (value ?? '') !== '')
  const width = Math.max(...given.map(([name]) => name.length))
  for (const [name, value] of given)
    print(`${colors.bold(name.padEnd(width))}  ${safe(`${value}`)}`)
}

/** One row of a table, turned on its side. */
export function printRow<Row>(row: Row, columns: readonly Column<Row>[]): void {
  printFields(Object.fromEntries(columns.map(({ heading, cell }) => [heading, cell(row)])))
}
