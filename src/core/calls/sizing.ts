import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { ResourcesInput } from '../../protocol/scalars.ts'
import type { QueueSettings } from '../queues/settings.ts'
import { resourcesNamedIn } from '../queues/validate.ts'
import type { Cluster } from '../state/cluster.ts'
import { markStale } from '../state/pool.ts'
import type { Size } from '../state/sizes.ts'
import {
  type Amounts,
  at,
  GPU,
  isZero,
  NOTHING,
  timesWithin,
  type Vector,
  WHOLE_GPU,
} from '../state/vector.ts'

/** Refuses resource names that the cluster has no room for, after forgetting any that are unused. */
export function checkNames(cluster: Cluster, names: Iterable<string>, field: string): void {
  const table = cluster.resources
  const fresh = (): number => [...names].filter((name) => !table.names.includes(name)).length
  const isOver = (): boolean => table.names.filter(Boolean).length + fresh() > LIMITS.resourceNames
  if (fresh() === 0 || !isOver()) return
  const sizes = new Set<Size>()
  for (const { capacity } of cluster.nodes.values()) sizes.add(capacity)
  for (const { size } of cluster.asks.values()) sizes.add(size)
  for (const { size } of cluster.containers.values()) sizes.add(size)
  const inUse = resourcesNamedIn(cluster.settings.config)
  for (const { resources } of sizes) for (const name of Object.keys(resources)) inUse.add(name)
  table.keepOnly((name) => inUse.has(name))
  cluster.pools.forEach(markStale)
  if (!isOver()) return
  const known = table.names.filter(Boolean).join(', ')
  throw new Refusal(
    'clusterFull',
    `${field}: a cluster may use ${LIMITS.resourceNames} resource names, and this has ${known}`,
  )
}

/** Rounds up to the cluster's steps, in the resources that differ from `unchanged`. */
export function roundUp(cluster: Cluster, vector: Vector, unchanged: Amounts = NOTHING): Vector {
  const { roundTo } = cluster.settings.config
  if (roundTo === undefined) return vector
  const steps = cluster.resources.toVector(roundTo)
  return vector.map((amount, i) => {
    const step = amount === at(unchanged, i) ? 0 : at(steps, i)
    const rounded = step > 0 ? Math.ceil(amount / step) * step : amount
    return i === GPU && amount <= WHOLE_GPU ? Math.min(rounded, WHOLE_GPU) : rounded
  })
}

/** The size of an ask's containers. Its names must have passed `checkNames`. */
export function containerSize(cluster: Cluster, resources: ResourcesInput, field: string): Size {
  const vector = roundUp(cluster, cluster.resources.toVector(resources))
  if (isZero(vector)) {
    throw new Refusal(
      'malformed',
      `${field}: asks for nothing; name some memory, cpu or other resource`,
    )
  }
  if (at(vector, GPU) > WHOLE_GPU && at(vector, GPU) % WHOLE_GPU > 0) {
    throw new Refusal('malformed', `${field}.gpu: ask for a part of one GPU, or for whole ones`)
  }
  return cluster.resources.sizeOf(vector)
}

export function tooLargeFor(
  cluster: Cluster,
  { maxContainer }: QueueSettings,
  size: Amounts,
): string | undefined {
  if (maxContainer === undefined) return undefined
  const table = cluster.resources
  const most = table.toLimit(maxContainer)
  if (timesWithin(size, NOTHING, most) > 0) return undefined
  return `${table.describe(size)} is above the queue's maxContainer of ${table.describe(most, Infinity)}`
}
