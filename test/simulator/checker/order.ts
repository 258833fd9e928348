import { LIMITS } from '../../../src/protocol/limits.ts'
import { fail, isNothing, level } from './amounts.ts'
import type { Books, Scope } from './books.ts'
import { type Ask, nameOf, pendingOf } from './model.ts'
import { isPlaceable } from './waiting.ts'

const ROUNDING = 1e-9

/** Lower goes first: under the guarantee, then by weight, then the weightless. */
function standingOf({ used, guarantee, capacity, config }: Scope): [tier: number, level: number] {
  const { weight = 1 } = config
  if (!isNothing(guarantee) && level(used, guarantee) < 1) return [0, level(used, guarantee)]
  return [weight > 0 ? 1 : 2, level(used, capacity) / (weight || 1)]
}

/** Whether the rules put `rival` before `ask`. Ties, and past use, are left to the core. */
function isAhead(books: Books, rival: Ask, ask: Ask, pool: string): boolean {
  const [theirs, ours] = [rival.app.scopes.get(pool), ask.app.scopes.get(pool)]
  const hasMemory = books.model.config.halfLife !== undefined
  if (theirs === ours) {
    const served = ({ granted, priority }: Ask) => granted / Math.max(1, priority)
    return ask.app.record.askOrder === 'weighted'
      ? served(rival) < served(ask)
      : rival.priority > ask.priority
  }
  if (theirs.path[2] === ours.path[2]) {
    const [a, b] = [rival.app.record, ask.app.record]
    if (a.priority !== b.priority) return a.priority > b.priority
    if (ours.rules.order === 'fifo') return a.number < b.number
    return (
      !hasMemory && level(theirs.used, ours.capacity) < level(ours.used, ours.capacity) - ROUNDING
    )
  }
  const [[theirTier, theirLevel], [ourTier, ourLevel]] = [
    standingOf(theirs.path.findLast((scope) => !ours.path.includes(scope))),
    standingOf(ours.path.findLast((scope) => !theirs.path.includes(scope))),
  ]
  if (theirTier !== ourTier) return theirTier < ourTier
  return (ourTier === 0 || !hasMemory) && theirLevel < ourLevel - ROUNDING
}

/** Unless it holds room, an ask is granted only when none ahead of it in the pool could be. */
export function checkTurn(books: Books, ask: Ask, pool: string): void {
  // The facts do not show which apps are throttled, or which timers a cut tick has left.
  if (LIMITS.passSteps < 100) return
  for (const app of books.model.apps) {
    for (const rival of app.asks) {
      if (rival === ask || pendingOf(rival) === 0 || rival.holds.length > 0) continue
      const place = app.scopes.get(pool)
      if (!books.placesOf(rival).includes(place) || !isAhead(books, rival, ask, pool)) continue
      if (isPlaceable(books, rival, place))
        fail('in turn', `${nameOf(ask)} passes ${nameOf(rival)}`)
    }
  }
}
