import type { Portion, ResourcesInput } from '../protocol/scalars.ts'
import { badValue, type Setting } from './notes.ts'
import { toNumber, trimDigits } from './values.ts'

/** Stands for every resource that a vector does not name. */
export const OTHERS = '*'

/** An amount is in the units of the wire: MiB for memory. */
export interface Quantity {
  unit: 'amount' | 'percent' | 'weight'
  value: number
}
export type Vector = Map<string, Quantity>

export function quantityOf(vector: Vector, resource: string): Quantity | undefined {
  return vector.get(resource) ?? vector.get(OTHERS)
}

const RESOURCES = new Map([
  ['memory-mb', 'memory'],
  ['vcores', 'cpu'],
  ['yarn.io/gpu', 'gpu'],
])

export function toResource(yarnName: string): string {
  return RESOURCES.get(yarnName) ?? yarnName
}

// Unlike Heddle's, YARN's G is a power of ten.
const SCALES = new Map([
  ...['k', 'M', 'G', 'T', 'P'].map((unit, index) => [unit, 1000 ** (index + 1)] as const),
  ...['Ki', 'Mi', 'Gi', 'Ti', 'Pi'].map((unit, index) => [unit, 1024 ** (index + 1)] as const),
  ['m', 0.001],
])

function toQuantity(resource: string, text: string): Quantity | undefined {
  const [, digits = '', suffix = ''] = /^([\d.]+) *([a-z%]*)$/i.exec(text.trim()) ?? []
  const value = toNumber(digits)
  if (!Number.isFinite(value)) return undefined
  if (suffix === '') return { unit: 'amount', value }
  if (suffix === '%') return { unit: 'percent', value }
  if (suffix === 'w') return { unit: 'weight', value }
  const scale = SCALES.get(suffix)
  if (scale === undefined) return undefined
  const amount = resource === 'memory' ? Math.floor((value * scale) / 2 ** 20) : value * scale
  return { unit: 'amount', value: amount }
}

/** `memory-mb=2048, vcores=50%`, with or without brackets. */
export function readPairs(setting: Setting): Vector {
  const vector: Vector = new Map()
  for (const pair of setting.value.replace(/[[\]]/g, '').split(',')) {
    if (pair.trim() === '') continue
    const [name = '', text = '', extra] = pair.split('=')
    const resource = toResource(name.trim())
    const quantity = toQuantity(resource, text)
    if (!quantity || extra !== undefined || !/^[A-Za-z][\w./-]{0,127}$/.test(resource)) {
      throw badValue(setting, 'resources such as memory-mb=4096,vcores=4')
    }
    vector.set(resource, quantity)
  }
  return vector
}

function write(resource: string, { unit, value }: Quantity): number | string {
  if (unit === 'percent') return `${trimDigits(value)}%`
  if (resource !== 'memory') return value
  return value > 0 && value % 1024 === 0 ? `${value / 1024}Gi` : value
}

export function toResources(vector: Vector): ResourcesInput {
  const named = [...vector].filter(([resource]) => resource !== OTHERS)
  return Object.fromEntries(named.map(([name, quantity]) => [name, write(name, quantity)]))
}

export function amounts(entries: Record<string, number | undefined>): Vector {
  const vector: Vector = new Map()
  for (const [resource, value] of Object.entries(entries)) {
    if (value !== undefined) vector.set(resource, { unit: 'amount', value })
  }
  return vector
}

/** The shortest way to write `vector`, leaving out what `saysNothing`. */
export function toPortion(
  vector: Vector,
  saysNothing: (quantity: Quantity) => boolean,
): Portion | undefined {
  const kept = new Map([...vector].filter(([, quantity]) => !saysNothing(quantity)))
  const others = kept.get(OTHERS)
  const isUniform = [...vector.values()].every(
    ({ unit, value }) => unit === 'percent' && value === others?.value,
  )
  if (others && isUniform) return `${trimDigits(others.value)}%`
  kept.delete(OTHERS)
  return kept.size > 0 ? toResources(kept) : undefined
}
