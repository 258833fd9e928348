import { type AskOrder, byUrgency } from './strategy.ts'

/** Most urgent first, but an ask that is blocked lets the next one try. */
export const flexible: AskOrder = { compare: byUrgency, holdsUpTheRest: false }
