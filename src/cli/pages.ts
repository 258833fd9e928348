import { LIMITS } from '../protocol/limits.ts'
import type { List, PageQuery } from '../protocol/scalars.ts'
import { note } from './output/print.ts'

/** The first `limit` items of a list that is sorted newest first. It says so if there are more. */
export async function newest<T>(
  limit: number,
  list: (page: PageQuery) => Promise<List<T>>,
  isWanted: (item: T) => boolean = () => true,
): Promise<T[]> {
  const items: T[] = []
  let cursor: string | undefined
  do {
    const page = await list({ cursor, limit: Math.min(limit + 1, LIMITS.listPageItems) })
    items.push(...page.items.filter(isWanted))
    cursor = page.next ?? undefined
  } while (cursor && items.length <= limit)
  if (items.length > limit) note(`listing the newest ${limit}; raise --limit for more`)
  return items.slice(0, limit)
}
