import type { ClusterConfig, QueueConfig } from '../../protocol/config.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Portion } from '../../protocol/scalars.ts'
import { toAmount, toFraction, toMs } from '../../protocol/units.ts'
import { own } from '../structures/support.ts'
import { fullPath, leadsToLeaf, rootConfig, walkConfig } from './queue.ts'
import { PLACEHOLDER } from './routing.ts'

/** Hand-written thirds, such as 33.334%, may pass 100% by this much. */
const PERCENT_SLACK = 1e-4

function refuse(field: string, why: string): never {
  throw new Refusal('invalidConfig', `${field}: ${why}`)
}

/** A queue's guarantee and maximum as written for one pool. */
export function portionsIn(
  config: QueueConfig,
  pool: string,
): { guarantee?: Portion | undefined; max?: Portion | undefined } {
  return pool === '' ? config : (own(config.pools, pool) ?? {})
}

/** What a portion says of one resource: a fraction, an amount, or nothing. */
export function partOf(
  portion: Portion | undefined,
  resource: string,
): { fraction?: number; amount?: number } {
  const part = typeof portion === 'string' ? portion : own(portion, resource)
  if (part === undefined) return {}
  const fraction = toFraction(part)
  return fraction === undefined ? { amount: toAmount(resource, part) } : { fraction }
}

/** Every resource that the configuration names. */
export function resourcesNamedIn(config: ClusterConfig): Set<string> {
  const names = new Set(['memory', 'cpu', 'gpu', ...Object.keys(config.roundTo ?? {})])
  const visit = (queue: QueueConfig): void => {
    const bounds = [queue, ...Object.values(queue.pools ?? {})].flatMap((b) => [b.guarantee, b.max])
    for (const part of [...bounds, queue.userLimit?.max, queue.maxContainer]) {
      if (typeof part === 'object') for (const name of Object.keys(part)) names.add(name)
    }
    for (const child of Object.values(queue.queues ?? {})) visit(child)
    if (queue.template !== undefined) visit(queue.template)
  }
  visit(rootConfig(config))
  return names
}

/** Refuses a configuration that has passed its schema but contradicts itself. */
export function validateConfig(config: ClusterConfig): void {
  const root = rootConfig(config)
  const pools = ['', ...Object.keys(config.pools ?? {})]
  const queueCount = validateQueue(root, '', 0, pools)
  if (queueCount > LIMITS.queues || queueCount * pools.length > 2 * LIMITS.queues) {
    refuse('queues', `the limit is ${LIMITS.queues} queues, and twice that in queues × pools`)
  }
  if (own(root.queues, 'root') !== undefined) {
    refuse('queues.root', 'these are the children of root already; move its queues up a level')
  }
  const resources = resourcesNamedIn(config)
  if (resources.size > LIMITS.resourceNames) {
    refuse('queues', `name ${resources.size} resources; the limit is ${LIMITS.resourceNames}`)
  }
  for (const pool of pools) {
    for (const resource of resources) validateShares(root, '', pool, resource, Infinity)
  }
  config.placement?.forEach(({ queue }, index) => {
    if (queue !== undefined) validateTarget(root, queue, `placement[${index}].queue`)
  })
  if (toMs(config.halfLife ?? '1s') === 0) refuse('halfLife', 'must be above zero; or leave it out')
}

/** Returns the number of queues beneath it. */
function validateQueue(config: QueueConfig, field: string, depth: number, pools: string[]): number {
  if (depth > LIMITS.queueDepth) {
    refuse(field.slice(0, -1), `queues may be nested ${LIMITS.queueDepth} deep`)
  }
  for (const pool of [...Object.keys(config.pools ?? {}), config.pool ?? '']) {
    if (pools.includes(pool)) continue
    const where = pool === config.pool ? 'pool' : `pools.${pool}`
    refuse(field + where, `there is no pool "${pool}"; declare it under the top-level "pools"`)
  }
  let count = 0
  for (const [name, child] of Object.entries(config.queues ?? {})) {
    count += 1 + validateQueue(child, `${field}queues.${name}.`, depth + 1, pools)
  }
  if (config.template === undefined) return count
  return count + validateQueue(config.template, `${field}template.`, depth + 1, pools)
}

/** Returns the absolute guarantee that the subtree needs of one resource. */
function validateShares(
  config: QueueConfig,
  field: string,
  pool: string,
  resource: string,
  maxAbove: number,
): number {
  const where = pool === '' ? field : `${field}pools.${pool}.`
  const portions = portionsIn(config, pool)
  const guarantee = partOf(portions.guarantee, resource)
  const max = partOf(portions.max, resource)
  const maxAmount = Math.min(maxAbove, max.amount ?? Infinity)
  if ((guarantee.amount ?? 0) > maxAmount) {
    refuse(`${where}guarantee`, `its ${resource} is above the max of this queue or one above it`)
  }
  // Lower down, the two are percentages of different wholes.
  const isTopLevel = field.split('.').length === 3
  if (isTopLevel && (guarantee.fraction ?? 0) > (max.fraction ?? 1)) {
    refuse(`${where}guarantee`, `is above ${where}max; lower the one or raise the other`)
  }
  let [fractions, amounts] = [0, 0]
  for (const [name, child] of Object.entries(config.queues ?? {})) {
    fractions += partOf(portionsIn(child, pool).guarantee, resource).fraction ?? 0
    amounts += validateShares(child, `${field}queues.${name}.`, pool, resource, maxAmount)
  }
  if (config.template !== undefined) {
    validateShares(config.template, `${field}template.`, pool, resource, maxAmount)
  }
  const inPool = pool === '' ? '' : ` in pool ${pool}`
  if (fractions > 1 + PERCENT_SLACK) {
    const total = Number((fractions * 100).toFixed(3))
    refuse(`${field}queues`, `the guarantees${inPool} add up to ${total}%; the most is 100%`)
  }
  if (amounts > Math.min(guarantee.amount ?? Infinity, maxAmount)) {
    refuse(
      `${field}queues`,
      `the guarantees of ${resource}${inPool} add up to more than the parent's guarantee or max`,
    )
  }
  return guarantee.amount ?? amounts
}

function validateTarget(root: QueueConfig, target: string, field: string): void {
  const plain = target.replaceAll(PLACEHOLDER, 'x')
  if (!/^[\w-]+(\.[\w-]+)*$/.test(plain)) {
    refuse(
      field,
      'expected a queue path, which may hold {user}, {group}, {secondaryGroup}, {name} or {queue}',
    )
  }
  if (plain === target && !leadsToLeaf(walkConfig(root, fullPath(target)))) {
    refuse(field, `there is no leaf queue "${target}"`)
  }
}
