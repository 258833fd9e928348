// The checker's own arithmetic. It shares none with the core, so that one slip cannot hide itself.

/** MiB, then thousandths of a CPU, a GPU and a disk. */
export type Amounts = number[]
export const NAMES = ['memory', 'cpu', 'gpu', 'disk']
export const GPU = 2
export const WIDTH = 4

export class Violation extends Error {
  readonly rule: string

  constructor(rule: string, detail: string) {
    super(`${rule}: ${detail}`)
    this.rule = rule
  }
}

export function fail(rule: string, detail: string): never {
  throw new Violation(rule, detail)
}

export function build(amountAt: (index: number) => number): Amounts {
  return [amountAt(0), amountAt(1), amountAt(2), amountAt(3)]
}

export function none(): Amounts {
  return [0, 0, 0, 0]
}

export function amountOf(index: number, quantity: unknown): number {
  return Math.round(Number(quantity) * (index === 0 ? 1 : 1000))
}

export function read(resources: Record<string, unknown>, omitted = 0): Amounts {
  return build((i) =>
    resources[NAMES[i]] === undefined ? omitted : amountOf(i, resources[NAMES[i]]),
  )
}

export function add(target: Amounts, amounts: Amounts, times = 1): Amounts {
  target[0] += amounts[0] * times
  target[1] += amounts[1] * times
  target[2] += amounts[2] * times
  target[3] += amounts[3] * times
  return target
}

export function clear(target: Amounts): Amounts {
  target[0] = target[1] = target[2] = target[3] = 0
  return target
}

export function sum(a: Amounts, b: Amounts, times = 1): Amounts {
  return add([a[0], a[1], a[2], a[3]], b, times)
}

export function isNothing(amounts: Amounts): boolean {
  return amounts[0] === 0 && amounts[1] === 0 && amounts[2] === 0 && amounts[3] === 0
}

/** How many times `size` goes into `room`, in the resources that it needs. */
export function timesIn(size: Amounts, room: Amounts): number {
  let times = Infinity
  for (let i = 0; i < WIDTH; i++) if (size[i] > 0) times = Math.min(times, room[i] / size[i])
  return Math.max(0, Math.floor(times))
}

/** The largest use ÷ due, over the resources that are due. */
export function level(use: Amounts, due: Amounts): number {
  let most = 0
  for (let i = 0; i < WIDTH; i++) if (due[i] > 0) most = Math.max(most, use[i] / due[i])
  return most
}

export function whole(amount: number): number {
  return Math.floor(amount + 1e-6)
}

const MS_IN = { s: 1000, m: 60_000, h: 3_600_000 }

export function ms(duration: string | undefined, otherwiseMs: number): number {
  return duration === undefined ? otherwiseMs : Number.parseFloat(duration) * MS_IN[duration.at(-1)]
}
