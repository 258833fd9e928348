import { getBorderCharacters, table } from 'table'
import { colors, print, safe } from './print.ts'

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
    columnDefault: { paddingLeft: 0, paddingRight: 2 },
    columns: columns.map(({ align }) => ({ alignment: align ?? 'left' })),
  })
  print(
    text
      .split('\n')
      .map((line) => line.trimEnd())
      .join('\n')
      .trimEnd(),
  )
}

function textOf<Row>({ cell, maxWidth = Infinity }: Column<Row>, row: Row): string {
  const characters = [...safe(String(cell(row) ?? ''))]
  return characters.length > maxWidth
    ? `${characters.slice(0, maxWidth - 1).join('')}…`
    : characters.join('')
}
