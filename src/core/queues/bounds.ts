import type { Portion } from '../../protocol/scalars.ts'
import { rerankLine } from '../placement/line.ts'
import { type Account, childrenOf, NO_BOUNDS } from '../state/account.ts'
import type { Pool } from '../state/pool.ts'
import {
  type Amounts,
  addTo,
  at,
  isZero,
  limitAt,
  NOTHING,
  roundDown,
  type Vector,
  zeros,
} from '../state/vector.ts'
import { compareText } from '../structures/support.ts'
import { partOf, portionsIn } from './validate.ts'

/** Turns guarantees and maximums into amounts of the pool as it is now, if they are out of date. */
export function refreshPool(pool: Pool): void {
  if (!pool.isStale) return
  pool.isStale = false
  pool.mayPreempt = false
  declare(pool.root, pool.capacity, pool.capacity, undefined)
  shrink(pool.root, pool.capacity)
  for (const account of pool.blocked) pool.refunded.add(account)
  rerankLine(pool)
}

function queuesUnder(account: Account): Account[] {
  return account.queue.children.size === 0 ? [] : childrenOf(account)
}

/** A portion as amounts, with percentages taken of `whole`, and `omitted` for the unnamed. */
function resolve(pool: Pool, portion: Portion, whole: Amounts, omitted: number): Vector {
  if (typeof portion === 'object') {
    for (const name of Object.keys(portion)) pool.resources.indexOf(name)
  }
  return pool.resources.names.map((name, i) => {
    const { fraction, amount } = name === undefined ? {} : partOf(portion, name)
    return amount ?? (fraction === undefined ? omitted : fraction * at(whole, i))
  })
}

/**
 * Sets bounds as written, from the top down. `above` is the nearest guarantee above, of which a
 * plain percentage is taken; `whole` fills its unnamed resources from further up.
 */
function declare(account: Account, above: Amounts, whole: Amounts, maxAbove?: Amounts): void {
  const { pool, queue } = account
  const portions = portionsIn(queue.config, pool.name)
  const base = typeof portions.guarantee === 'string' ? above : whole
  const named = portions.guarantee ? resolve(pool, portions.guarantee, base, -1) : undefined
  const written = named?.map((amount) => Math.max(0, amount))
  const guarantee = written && !isZero(written) ? written : undefined
  const { max, limit } = resolveMax(pool, portions.max, maxAbove)
  const wholeBelow = named ? named.map((amount, i) => (amount < 0 ? at(whole, i) : amount)) : whole
  const children = queuesUnder(account).sort((a, b) => compareText(a.name, b.name))
  const sum = zeros()
  const left = leftForPercentages(account, children)
  children.forEach((child, ordinal) => {
    // By name, so that ties fall the same way however the configuration was written.
    child.ordinal = ordinal
    declare(child, left(written ?? above), left(wholeBelow), max)
    addTo(sum, child.bounds.guarantee ?? NOTHING, 1)
  })
  const effective = guarantee ?? (isZero(sum) ? undefined : sum)
  const userMax =
    queue.settings.userLimit?.max && pool.resources.toLimit(queue.settings.userLimit.max)
  account.bounds =
    effective || max || userMax ? { guarantee: effective, max, limit, userMax } : NO_BOUNDS
  account.weight = queue.config.weight ?? 1
  account.demand = undefined
  const { mode } = queue.settings
  pool.mayPreempt ||= mode === 'fair' || effective !== undefined
}

/** With `absoluteFirst`, takes the children's absolute guarantees off the base of a percentage. */
function leftForPercentages(parent: Account, children: Account[]): (base: Amounts) => Amounts {
  const { pool } = parent
  if (!parent.queue.config.absoluteFirst) return (base) => base
  const absolute = zeros()
  for (const { queue } of children) {
    const { guarantee = {} } = portionsIn(queue.config, pool.name)
    addTo(absolute, resolve(pool, guarantee, NOTHING, 0), 1)
  }
  return (base) => base.map((amount, i) => Math.max(0, amount - at(absolute, i)))
}

function resolveMax(
  pool: Pool,
  portion: Portion | undefined,
  maxAbove: Amounts | undefined,
): { max: Amounts | undefined; limit: Amounts | undefined } {
  if (portion === undefined) return { max: maxAbove, limit: undefined }
  const { capacity, resources } = pool
  const whole = resources.names.map((_, i) => {
    const amount = limitAt(maxAbove, i)
    return amount === Infinity ? at(capacity, i) : amount
  })
  const written = resolve(pool, portion, whole, Infinity).map(roundDown)
  const isFraction = (i: number): boolean =>
    partOf(portion, resources.names[i] ?? '').fraction !== undefined
  // A share of nothing says nothing, and all of the cluster must not limit a reservation.
  const own = written.map((amount, i) => (isFraction(i) && at(whole, i) === 0 ? Infinity : amount))
  const limit = own.map((amount, i) =>
    isFraction(i) && amount >= at(whole, i) ? Infinity : amount,
  )
  return {
    max: own.map((amount, i) => Math.min(amount, limitAt(maxAbove, i))),
    limit: limit.every((amount) => amount === Infinity) ? undefined : limit,
  }
}

/** Scales children's guarantees down to fit in `room`, and rounds them. */
function shrink(account: Account, room: Amounts): void {
  const children = queuesUnder(account)
  const sum = zeros()
  for (const child of children) addTo(sum, child.bounds.guarantee ?? NOTHING, 1)
  for (const child of children) {
    const { bounds } = child
    if (bounds.guarantee === undefined) continue
    const exact = bounds.guarantee.map((amount, i) => {
      const scale = amount > 0 ? Math.min(1, at(room, i) / at(sum, i)) : 0
      return Math.min(amount * scale, limitAt(bounds.max, i))
    })
    // A small guarantee must not round to none at all.
    const rounded = exact.map((amount) => (amount > 0 ? Math.max(1, roundDown(amount)) : 0))
    bounds.guarantee = isZero(rounded) ? undefined : rounded
    shrink(
      child,
      room.map((amount, i) => at(exact, i) || Math.min(amount, limitAt(bounds.max, i))),
    )
  }
}
