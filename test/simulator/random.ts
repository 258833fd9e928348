/** Each run leaves some of these out, so that rare mixtures get runs to themselves. */
export const FEATURES = [
  'guarantees',
  'maximums',
  'userLimits',
  'weights',
  'fairPreemption',
  'protections',
  'askOrders',
  'priorities',
  'resize',
  'gangs',
  'runtimes',
  'pools',
  'labels',
  'locality',
  'affinity',
  'spread',
  'avoid',
  'gpus',
  'customResource',
  'jobs',
  'masters',
  'signals',
  'dynamicQueues',
  'appLimits',
  'moves',
  'drains',
  'nodeChanges',
  'halfLife',
  'rounding',
  'reconfiguration',
  'network',
  'restarts',
  'deaths',
  'smallLimits',
] as const
export type Feature = (typeof FEATURES)[number]

export function mix(a: number, b: number): number {
  let x = Math.imul(a ^ 0x9e3779b9, 0x85ebca6b) + b
  x = Math.imul(x ^ (x >>> 16), 0x7feb352d)
  x = Math.imul(x ^ (x >>> 15), 0x846ca68b)
  return (x ^ (x >>> 16)) >>> 0
}

export class Random {
  readonly #seed: number
  readonly #features: ReadonlySet<Feature>
  #draws = 0

  constructor(seed: number, features: ReadonlySet<Feature> = new Set()) {
    this.#seed = seed | 0
    this.#features = features
  }

  /** From 0 up to, but not including, `bound`. */
  below(bound: number): number {
    return mix(this.#seed, ++this.#draws) % bound
  }

  between(least: number, most: number): number {
    return least + this.below(most - least + 1)
  }

  percent(chance: number): boolean {
    return this.below(100) < chance
  }

  pick<const T>(items: readonly T[]): T {
    return items[this.below(items.length || 1)] as T
  }

  uses(feature: Feature, chance = 100): boolean {
    return this.percent(chance) && this.#features.has(feature)
  }

  /** `make` draws from its own stream, so shrinking a feature away leaves the rest as it was. */
  maybe<T>(feature: Feature, chance: number, make: (random: Random) => T): T | undefined {
    const seed = this.below(2 ** 31)
    return this.uses(feature, chance) ? make(new Random(seed, this.#features)) : undefined
  }
}
