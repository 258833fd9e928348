import { type AskOrder, byUrgency } from './strategy.ts'

/** Nothing is granted until every more urgent ask has all that it wants. */
export const strict: AskOrder = { compare: byUrgency, holdsUpTheRest: true }
