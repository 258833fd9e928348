import type { Container } from '../../core/index.ts'
import type { UsageLine } from '../../protocol/history.ts'
import type { Resources } from '../../protocol/scalars.ts'
import { DAY_MS, type Size } from './labels.ts'
import type { AppLabel } from './segment.ts'

const HOUR_MS = 3_600_000
const MODEL_LABEL = 'model'

export type DayLine = Required<Omit<UsageLine, 'day'>>

interface Tally {
  size: Size
  model: string
  /** By days since the epoch. */
  heldMs: Map<number, number>
}

/**
 * The time that one app held containers, while in one queue. A container is charged when it ends,
 * for its whole life at its last size, so nothing is kept for it while it runs. A resize or a move
 * charges the time so far as it was, and credits it as it will be charged.
 */
export class UsageAccount {
  readonly #label: AppLabel
  readonly #tallies = new Map<Size, Tally[]>()
  #last: Tally | undefined

  constructor(label: AppLabel) {
    this.#label = label
  }

  /** From the container's grant to `untilMs`. A `sign` of -1 credits. */
  charge(container: Container, size: Size, untilMs: number, sign = 1): void {
    const model = (size.resources.gpu && container.node.labels.get(MODEL_LABEL)) || ''
    const { heldMs } = this.#tally(size, model)
    for (let fromMs = container.grantedAtMs; fromMs < untilMs; ) {
      const day = Math.floor(fromMs / DAY_MS)
      const toMs = Math.min(untilMs, (day + 1) * DAY_MS)
      heldMs.set(day, (heldMs.get(day) ?? 0) + sign * (toMs - fromMs))
      fromMs = toMs
    }
  }

  #tally(size: Size, model: string): Tally {
    if (this.#last?.size === size && this.#last.model === model) return this.#last
    const tallies = this.#tallies.get(size) ?? []
    this.#tallies.set(size, tallies)
    this.#last = tallies.find((tally) => tally.model === model)
    if (!this.#last) {
      this.#last = { size, model, heldMs: new Map() }
      tallies.push(this.#last)
    }
    return this.#last
  }

  *lines(): Generator<[day: number, line: DayLine]> {
    const { app, name, queue, user } = this.#label
    for (const { size, model, heldMs } of [...this.#tallies.values()].flat()) {
      for (const [day, spanMs] of heldMs) {
        const hours = addHours(noHours(), size.resources, spanMs / HOUR_MS)
        yield [day, { app, name, queue, user, model, hours }]
      }
    }
  }
}

/** Without a prototype, since a resource may be named `__proto__`. */
export function noHours(): Resources {
  return Object.create(null)
}

export function addHours(total: Resources, more: Resources, factor = 1): Resources {
  for (const name in more) total[name] = (total[name] ?? 0) + (more[name] as number) * factor
  return total
}
