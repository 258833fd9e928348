import { LIMITS } from './limits.ts'

const MIB_PER_PREFIX: Record<string, number> = {
  k: 2 ** -10,
  m: 1,
  g: 2 ** 10,
  t: 2 ** 20,
  p: 2 ** 30,
}
const MS_PER_UNIT: Record<string, number> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
  w: 604_800_000,
}

const MEMORY_PATTERN = /^\s*(\d+(?:\.\d+)?)\s*(?:([kKmMgGtTpP])[iI]?[bB]?)?\s*$/
const DURATION_PATTERN = /^(?:\d+(?:\.\d+)?(?:ms|s|m|h|d|w))+$/
const PERCENT_PATTERN = /^\s*\d+(?:\.\d+)?\s*%\s*$/

/** Inner units in one unit of the wire: memory counts MiB, all else thousandths. */
export function scaleOf(resource: string): number {
  return resource === 'memory' ? 1 : 1000
}

/** A quantity as a whole number of inner units, rounded up; NaN if it cannot be read. */
export function toAmount(resource: string, quantity: number | string): number {
  const value = typeof quantity === 'number' ? quantity : readText(resource, quantity)
  const scaled = value * scaleOf(resource)
  // The margin keeps 0.07 × 1000 = 70.00000000000001 from becoming 71.
  const amount = value > 0 ? Math.max(1, Math.ceil(scaled - 1e-3)) : 0
  return value >= 0 && amount <= LIMITS.amount ? amount : Number.NaN
}

function readText(resource: string, text: string): number {
  const [, digits, prefix] = MEMORY_PATTERN.exec(text) ?? []
  if (prefix === undefined) return Number(digits)
  if (resource !== 'memory') return Number.NaN
  return Number(digits) * (MIB_PER_PREFIX[prefix.toLowerCase()] ?? Number.NaN)
}

/** `"1h30m"` as milliseconds; NaN if it cannot be read. */
export function toMs(duration: string): number {
  if (!DURATION_PATTERN.test(duration)) return Number.NaN
  let totalMs = 0
  for (const [, digits, unit = ''] of duration.matchAll(/([\d.]+)(ms|[smhdw])/g)) {
    totalMs += Number(digits) * (MS_PER_UNIT[unit] ?? Number.NaN)
  }
  return totalMs <= LIMITS.durationMs ? Math.round(totalMs) : Number.NaN
}

/** `"60%"` as 0.6; undefined for anything that is not a percentage. */
export function toFraction(value: unknown): number | undefined {
  if (typeof value !== 'string' || !PERCENT_PATTERN.test(value)) return undefined
  return Number.parseFloat(value) / 100
}

/** A quantity of the wire for people: `4 GiB`, `0.5`. */
export function formatQuantity(resource: string, quantity: number): string {
  if (resource !== 'memory') return `${Number(quantity.toFixed(3))}`
  if (quantity >= 2 ** 20) return `${Number((quantity / 2 ** 20).toFixed(2))} TiB`
  if (quantity >= 2 ** 10) return `${Number((quantity / 2 ** 10).toFixed(2))} GiB`
  return `${Math.round(quantity)} MiB`
}

/** Resources for people: `4 GiB, 2 cpu`. */
export function formatResources(resources: Record<string, number>): string {
  const parts = Object.entries(resources).map(([name, quantity]) =>
    name === 'memory'
      ? formatQuantity(name, quantity)
      : `${formatQuantity(name, quantity)} ${name}`,
  )
  return parts.join(', ') || 'nothing'
}

/** A span for people, in its two largest units: `1h30m`, `45s`, `120ms`. */
export function formatDuration(spanMs: number): string {
  if (spanMs < 1000) return `${Math.round(spanMs)}ms`
  const seconds = Math.floor(spanMs / 1000)
  const parts = [
    `${Math.floor(seconds / 86_400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ]
  const first = parts.findIndex((part) => !part.startsWith('0'))
  return parts
    .slice(first, first + 2)
    .filter((part) => !part.startsWith('0'))
    .join('')
}
