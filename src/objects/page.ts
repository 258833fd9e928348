import type { List, PageQuery } from '../protocol/scalars.ts'

const DEFAULT_PAGE_ITEMS = 100

/** One page of what `select` finds after the cursor, given the most rows that it should read. */
export function pageOf<Row extends { key: string | number }, Item>(
  { limit = DEFAULT_PAGE_ITEMS }: PageQuery,
  select: (rowLimit: number) => Iterable<Row>,
  toItem: (row: Row) => Item,
): List<Item> {
  const rows = [...select(limit + 1)]
  const next = rows.length > limit ? String(rows[limit - 1]?.key) : null
  return { items: rows.slice(0, limit).map(toItem), next }
}
