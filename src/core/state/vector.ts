/**
 * Whole inner units (MiB, or thousandths) by resource index. A vector is only as long as its last
 * resource needs: past its end an amount is zero, and a limit is unlimited.
 */
export type Vector = number[]
export type Amounts = readonly number[]

export const MEMORY = 0
export const CPU = 1
export const GPU = 2
export const WHOLE_GPU = 1000

export function zeros(): Vector {
  return [0, 0, 0]
}

export const NOTHING: Amounts = zeros()

export function at(amounts: Amounts, index: number): number {
  return index < amounts.length ? (amounts[index] as number) : 0
}

export function limitAt(limit: Amounts | undefined, index: number): number {
  return limit?.[index] ?? Infinity
}

export function addTo(target: Vector, amounts: Amounts, times: number): Vector {
  for (let i = 0; i < amounts.length; i++) {
    target[i] = at(target, i) + (amounts[i] as number) * times
  }
  return target
}

export function plus(a: Amounts, b: Amounts, times = 1): Vector {
  return addTo(a.slice(), b, times)
}

export function combine(a: Amounts, b: Amounts, pick: (a: number, b: number) => number): Vector {
  return (a.length < b.length ? b : a).map((_, i) => pick(at(a, i), at(b, i)))
}

export function isZero(amounts: Amounts): boolean {
  return amounts.every((amount) => amount === 0)
}

export function isEqual(a: Amounts, b: Amounts): boolean {
  return a.every((amount, i) => amount === at(b, i)) && b.every((amount, i) => amount === at(a, i))
}

/** Only resources that are needed count: a deficit in another blocks nothing. */
export function fits(need: Amounts, room: Amounts): boolean {
  for (let i = 0; i < need.length; i++) {
    const amount = need[i] as number
    if (amount > 0 && amount > at(room, i)) return false
  }
  return true
}

export function timesFit(need: Amounts, room: Amounts): number {
  let times = Infinity
  for (let i = 0; i < need.length; i++) {
    const amount = need[i] as number
    if (amount > 0) times = Math.min(times, at(room, i) / amount)
  }
  return Math.max(0, Math.floor(times))
}

/** How many times `need` can be added to `taken` within `limit`. */
export function timesWithin(need: Amounts, taken: Amounts, limit: Amounts | undefined): number {
  let times = Infinity
  for (let i = 0; i < need.length; i++) {
    const amount = need[i] as number
    if (amount > 0) times = Math.min(times, (limitAt(limit, i) - at(taken, i)) / amount)
  }
  return Math.max(0, Math.floor(times))
}

/** The largest use ÷ whole, over the resources that the whole has. */
export function largestRatio(use: Amounts, whole: Amounts): number {
  let ratio = 0
  for (let i = 0; i < use.length; i++) {
    const total = at(whole, i)
    if (total > 0) ratio = Math.max(ratio, (use[i] as number) / total)
  }
  return ratio
}

/** Rounds a computed share down, but not past an error in its last bits. */
export function roundDown(amount: number): number {
  return Math.floor(amount * (1 + 1e-12) + 1e-9)
}
