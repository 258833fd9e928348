import { LIMITS } from './limits.ts'
import type { List, PageQuery } from './scalars.ts'

export const DEFAULT_PAGE_ITEMS = 100

/** Gathers items up to a count, or fewer where they are large. */
export class Page<Item> {
  readonly items: Item[] = []
  readonly #limit: number
  #length = 0

  constructor(limit: number = DEFAULT_PAGE_ITEMS) {
    this.#limit = limit
  }

  get isFull(): boolean {
    return this.items.length >= this.#limit || this.#length >= LIMITS.pageLength
  }

  add(item: Item): void {
    this.items.push(item)
    this.#length += JSON.stringify(item).length
  }
}

/** The first page of the rows that pass `keep`. Those up to the query's cursor must not be among them. */
export function pageOf<Row, Item>(
  rows: Iterable<Row>,
  { limit }: PageQuery,
  describe: (row: Row) => Item,
  cursorOf: (row: Row) => string | number,
  keep?: (row: Row) => boolean,
): List<Item> {
  const page = new Page<Item>(limit)
  let last: Row | undefined
  for (const row of rows) {
    if (keep && !keep(row)) continue
    if (page.isFull) return { items: page.items, next: String(cursorOf(last as Row)) }
    page.add(describe(row))
    last = row
  }
  return { items: page.items, next: null }
}
