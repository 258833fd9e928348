import type { Ask } from '../../state/app.ts'
import { type AskOrder, byUrgency } from './strategy.ts'

/** Its grants for each unit of priority. An increase has had none, so it does not wait. */
function served(ask: Ask): number {
  return ask.granted / Math.max(1, ask.priority)
}

/** Grants in proportion to priority. */
export const weighted: AskOrder = {
  compare: (a, b) => served(a) - served(b) || byUrgency(a, b),
  holdsUpTheRest: false,
}
