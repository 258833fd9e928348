import type { Ask } from '../../state/app.ts'

/** How an app's pending asks take turns. A new one is a file here and a line in `index.ts`. */
export interface AskOrder {
  /** Below zero if `a` goes first. It may read only the asks' priority, `granted` and age. */
  compare(a: Ask, b: Ask): number
  /** Whether the first ask, when blocked, holds up the app's others. */
  holdsUpTheRest: boolean
}

/** Most urgent first; an increase before new containers; then the older. */
export function byUrgency(a: Ask, b: Ask): number {
  const increasesFirst = Number(b.grows !== undefined) - Number(a.grows !== undefined)
  return b.priority - a.priority || increasesFirst || a.number - b.number
}
