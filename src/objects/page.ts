import { DEFAULT_PAGE_ITEMS, pageOf } from '../protocol/page.ts'
import type { List, PageQuery } from '../protocol/scalars.ts'

type Keyed = Record<string, SqlStorageValue> & { key: string | number }

/** One page of a SELECT whose rows follow the query's cursor, in the order of their `key`. */
export function selectPage<Row extends Keyed, Item>(
  sql: SqlStorage,
  query: PageQuery,
  [select, ...values]: [string, ...SqlStorageValue[]],
  describe: (row: Row) => Item,
): List<Item> {
  // One more than a page tells whether there is another.
  const rowLimit = (query.limit ?? DEFAULT_PAGE_ITEMS) + 1
  const rows = sql.exec<Row>(`${select} LIMIT ${rowLimit}`, ...values).toArray()
  return pageOf(rows, query, describe, ({ key }) => key)
}
