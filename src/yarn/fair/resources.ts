import { formatQuantity } from '../../protocol/units.ts'
import { boundsOf, DEFAULT_POOL, type Draft, offspring } from '../draft.ts'
import { badValue, type Notes, type Setting } from '../notes.ts'
import { amounts, OTHERS, quantityOf, readPairs, type Vector } from '../quantities.ts'
import { JAVA_LARGEST_INT, toNumber } from '../values.ts'

const EXPECTED = '"2048 mb, 2 vcores", "memory-mb=2048, vcores=2" or "30% memory, 70% cpu"'

/** Percentages are of the cluster. */
export function readResources(setting: Setting): Vector {
  const text = setting.value.toLowerCase().replace(/\s+/g, ' ').trim()
  const before = (unit: string): number =>
    toNumber(new RegExp(`(?:^|[ ,a-z])([\\d.]+) ?${unit}`).exec(text)?.[1] ?? '')
  let vector: Vector
  if (text.includes('=')) vector = readPairs(setting)
  else if (text.endsWith('%'))
    vector = new Map([[OTHERS, { unit: 'percent', value: toNumber(text.slice(0, -1)) }]])
  else if (text.includes('%')) {
    vector = new Map([
      ['memory', { unit: 'percent', value: before('% ?memory') }],
      ['cpu', { unit: 'percent', value: before('% ?cpu') }],
    ])
  } else vector = amounts({ memory: Math.floor(before('mb')), cpu: Math.floor(before('vcores')) })
  const isSound = [...vector.values()].every(({ unit, value }) => unit !== 'weight' && value >= 0)
  // "10,240 mb" would be read as 240.
  if (!isSound || /\d,\d/.test(text)) throw badValue(setting, EXPECTED)
  return new Map([...vector].filter(([, { value }]) => value < JAVA_LARGEST_INT))
}

export function readMinimum(setting: Setting, isMemoryOnly: boolean, notes: Notes): Vector {
  const entries = [...readResources(setting)].filter(([, { value }]) => value > 0)
  if (entries.some(([, { unit }]) => unit === 'percent')) {
    notes.add(setting, 'ignored', 'a minimum cannot be a percentage')
    return new Map()
  }
  const counted = entries.filter(([resource]) => !isMemoryOnly || resource === 'memory')
  if (counted.length < entries.length) {
    notes.add(
      setting,
      'changed',
      'the policy "fair" weighs memory alone, so only memory is guaranteed',
    )
  }
  return new Map(counted)
}

/** YARN lifts a maximum that is below the minimum. */
export function liftMaximum(queue: Draft, minimum: Vector, notes: Notes): void {
  for (const [resource, max] of boundsOf(queue, DEFAULT_POOL).max) {
    const least = minimum.get(resource)
    if (max.unit !== 'amount' || least?.unit !== 'amount' || least.value <= max.value) continue
    max.value = least.value
    notes.add(queue, 'changed', 'its maximum is raised to its minimum, as YARN does')
  }
}

/** Heddle wants a parent's guarantee to cover its children's. Gives what the subtree is promised. */
export function coverChildren(queue: Draft, notes: Notes): Map<string, number> {
  const promised = new Map<string, number>()
  for (const [resource, value] of queue.children.flatMap((child) => [
    ...coverChildren(child, notes),
  ])) {
    promised.set(resource, (promised.get(resource) ?? 0) + value)
  }
  for (const [resource, own] of boundsOf(queue, DEFAULT_POOL).guarantee) {
    const below = promised.get(resource) ?? 0
    if (below > own.value) {
      const change = `from ${formatQuantity(resource, own.value)} to ${formatQuantity(resource, below)}`
      notes.add(
        queue,
        'changed',
        `its guarantee of ${resource} is raised ${change}, the sum of its children's`,
      )
      own.value = below
    }
    promised.set(resource, own.value)
  }
  return promised
}

/** Restates percentages of the cluster as percentages of the parent's maximum. */
export function relateMaximums(queue: Draft, notes: Notes, above: Vector = new Map()): void {
  const { max } = boundsOf(queue, DEFAULT_POOL)
  const others = max.get(OTHERS)
  // The parent may limit one resource more than another.
  for (const resource of others && above.size > 0 ? ['memory', 'cpu', ...above.keys()] : []) {
    if (others && !max.has(resource)) max.set(resource, { ...others })
  }
  const reach = new Map(above)
  for (const [resource, own] of max) {
    const limit = quantityOf(above, resource) ?? { unit: 'percent', value: 100 }
    if (own.unit === 'amount') reach.set(resource, own)
    else if (limit.unit === 'amount') {
      const reason =
        "its maximum is now that percentage of its parent's absolute one, not of the cluster"
      if (own.value < 100) notes.add(queue, 'changed', reason)
      own.value = Math.min(own.value, 100)
    } else {
      const percent = Math.min(own.value, limit.value)
      reach.set(resource, { unit: 'percent', value: percent })
      own.value = limit.value > 0 ? (100 * percent) / limit.value : 100
    }
  }
  for (const child of offspring(queue)) relateMaximums(child, notes, reach)
}
