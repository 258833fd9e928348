import { formatQuantity } from '../protocol/units.ts'
import { boundsOf, type Draft, descend, offspring } from './draft.ts'
import type { Notes } from './notes.ts'
import { type Quantity, quantityOf } from './quantities.ts'

/** What a parent passes down, for one resource in one pool. Fractions are of the pool. */
interface Room {
  guaranteeFraction: number
  maxFraction: number
  guaranteeAmount: number
  maxAmount: number
}

/** YARN lets guarantees pass a maximum that makes them void. Heddle refuses that, so cut them. */
export function fitGuarantees(root: Draft, notes: Notes): void {
  const queues = descend(root)
  const whole = {
    guaranteeFraction: 1,
    maxFraction: 1,
    guaranteeAmount: Infinity,
    maxAmount: Infinity,
  }
  for (const pool of new Set(queues.flatMap(({ bounds }) => [...bounds.keys()]))) {
    const named = queues.flatMap((queue) => [...boundsOf(queue, pool).guarantee.keys()])
    for (const resource of new Set(named)) cutToFit(root, whole, { pool, resource, notes })
  }
}

function cutToFit(
  queue: Draft,
  above: Room,
  at: { pool: string; resource: string; notes: Notes },
): void {
  const { pool, resource, notes } = at
  const guarantee = boundsOf(queue, pool).guarantee.get(resource)
  const max = quantityOf(boundsOf(queue, pool).max, resource)
  const room = { ...above }
  if (max?.unit === 'percent') room.maxFraction *= max.value / 100
  if (max?.unit === 'amount') room.maxAmount = Math.min(room.maxAmount, max.value)
  if (guarantee) {
    const most =
      guarantee.unit === 'amount'
        ? room.maxAmount
        : (100 * room.maxFraction) / above.guaranteeFraction
    if (guarantee.value > most + 1e-9) {
      guarantee.value = most
      notes.add(queue, 'changed', 'its guarantee is cut to its maximum, which it could never pass')
    }
    // Below an absolute guarantee, the fraction of the pool is unknown; 0 lifts the check.
    room.guaranteeFraction *= guarantee.unit === 'percent' ? guarantee.value / 100 : 0
    room.guaranteeAmount = guarantee.unit === 'amount' ? guarantee.value : Infinity
  }
  const absolute = absoluteBelow(queue, pool, resource)
  const wanted = absolute.reduce((sum, { value }) => sum + value, 0)
  const available = Math.min(room.guaranteeAmount, room.maxAmount)
  if (wanted > available) {
    for (const quantity of absolute)
      quantity.value = Math.floor((quantity.value * available) / wanted)
    const limit = `${formatQuantity(resource, available)} of ${resource}`
    notes.add(
      queue,
      'changed',
      `its children's guarantees shrink in proportion to fit its ${limit}`,
    )
  }
  for (const child of offspring(queue)) cutToFit(child, room, at)
}

/** The topmost absolute guarantees under a queue. */
function absoluteBelow(queue: Draft, pool: string, resource: string): Quantity[] {
  return queue.children.flatMap((child) => {
    const own = boundsOf(child, pool).guarantee.get(resource)
    return own?.unit === 'amount' ? [own] : absoluteBelow(child, pool, resource)
  })
}
