import type { ComponentChildren, JSX } from 'preact'
import { setQuery } from '../location.ts'

/** A column of style `minor` is hidden at a phone's width; `number` aligns right. */
export type Column<T> = [title: string, cell: (row: T) => ComponentChildren, style?: string]

interface TableProps<T> {
  rows: T[]
  keyOf(row: T): string
  columns: Column<T>[]
}

export function Table<T>({ rows, keyOf, columns }: TableProps<T>): JSX.Element {
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {columns.map(([title, , style]) => (
              <th key={title} class={style}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(([title, cell, style]) => (
                <td key={title} class={style}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

/** Moves through a list by the `cursor` in the address. */
export function Pager(props: {
  cursor: string | undefined
  next: string | null
}): JSX.Element | null {
  const { cursor, next } = props
  if (!cursor && !next) return null
  return (
    <footer class="pager">
      <button type="button" disabled={!cursor} onClick={() => setQuery({ cursor: '' })}>
        First page
      </button>
      <button type="button" disabled={!next} onClick={() => setQuery({ cursor: next ?? '' })}>
        Next page
      </button>
    </footer>
  )
}
