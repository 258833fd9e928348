import { Refusal } from '../../protocol/problems.ts'
import type { PageQuery } from '../../protocol/scalars.ts'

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
