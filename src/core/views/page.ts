import { Refusal } from '../../protocol/problems.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'

const DEFAULT_PAGE_ITEMS = 100

/** The first items that pass `keep`, as views. `keep` must also turn down those before the cursor. */
export function pageOf<T, V>(
  all: Iterable<T>,
  { limit = DEFAULT_PAGE_ITEMS }: PageQuery,
  keep: (item: T) => boolean,
  describe: (item: T) => V,
  cursorOf: (item: T) => string,
): List<V> {
  const items: T[] = []
  for (const item of all) {
    if (!keep(item)) continue
    if (items.length === limit)
      return { items: items.map(describe), next: cursorOf(items.at(-1) as T) }
    items.push(item)
  }
  return { items: items.map(describe), next: null }
}

/** The number in a cursor; undefined on the first page. */
export function readCursor(
  { cursor }: PageQuery,
  read: (text: string) => number,
): number | undefined {
  if (cursor === undefined) return undefined
  const number = read(cursor)
  if (number > 0) return number
  throw new Refusal('malformed', 'cursor: pass the "next" of the page before, as it came')
}
