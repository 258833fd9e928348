import type { ClusterConfig, QueueConfig } from '../src/protocol/config.ts'
import type { ResourcesInput } from '../src/protocol/scalars.ts'

// The same machines and containers as yarn/Cluster.java.

export const NODE_CPUS = 32
export const NODE: ResourcesInput = { memory: 128 * 1024, cpu: NODE_CPUS }

export function containerOf(appIndex: number): ResourcesInput {
  return { memory: 1024 * (1 + (appIndex % 4)), cpu: 1 }
}

export function equalQueues(count: number, settings: QueueConfig = {}): ClusterConfig {
  return { queues: Object.fromEntries(times(count, (index) => [`q${index}`, settings])) }
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index))
}

/** The same order at every run. */
export function shuffled<T>(items: T[], seed = 1): T[] {
  let state = seed
  const next = (): number => {
    state = (state * 48_271) % 2_147_483_647
    return state
  }
  return items
    .map((item) => ({ item, key: next() }))
    .sort((a, b) => a.key - b.key)
    .map(({ item }) => item)
}

export function percentile(sorted: ArrayLike<number>, fraction: number): number {
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))] ?? Number.NaN
}
