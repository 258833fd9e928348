import type { Resources } from '../../protocol/scalars.ts'
import { formatDuration, formatQuantity, formatResources } from '../../protocol/units.ts'
import { counted } from '../../protocol/words.ts'
import { colors } from './print.ts'

const STATE_COLORS = new Map([
  ['running', colors.green],
  ['active', colors.green],
  ['succeeded', colors.cyan],
  ['waiting', colors.yellow],
  ['pending', colors.yellow],
  ['draining', colors.yellow],
  ['stopping', colors.yellow],
  ['failed', colors.red],
  ['lost', colors.red],
  ['suspended', colors.red],
  ['disabled', colors.red],
])

export function paintState(state: string): string {
  return (STATE_COLORS.get(state) ?? colors.dim)(state)
}

/** Resources for a table's cell: empty if there are none. */
export function resourcesCell(resources: Resources): string {
  return Object.values(resources).some(Boolean)
    ? formatResources(Object.fromEntries(Object.entries(resources).filter(([, amount]) => amount)))
    : ''
}

export function amountOf(resources: Resources, name: string): number {
  return (Object.hasOwn(resources, name) && resources[name]) || 0
}

/** `2 / 8`; empty for a resource that is not there. */
export function usedOf(name: string, used: Resources, total: Resources): string {
  const amounts = [amountOf(used, name), amountOf(total, name)]
  if (!amounts.some(Boolean)) return ''
  return amounts.map((amount) => (amount ? formatQuantity(name, amount) : '0')).join(' / ')
}

/** The resources that any of these name, the usual three first. */
export function resourceNames(all: readonly Resources[]): string[] {
  return [...new Set(['cpu', 'memory', 'gpu', ...all.flatMap(Object.keys)])]
}

export function formatPairs(pairs: Record<string, unknown> = {}): string {
  return Object.entries(pairs)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ')
}

/** `2027-01-31 14:05:09`, in this machine's time zone. */
export function formatTime(atMs: number): string {
  const offsetMs = new Date(atMs).getTimezoneOffset() * 60_000
  return new Date(atMs - offsetMs).toISOString().slice(0, 19).replace('T', ' ')
}

/** `5m ago` or `in 2h`. */
export function fromNow(atMs: number): string {
  const aheadMs = atMs - Date.now()
  const span = formatDuration(Math.max(1000, Math.abs(aheadMs)))
  return aheadMs > 0 ? `in ${span}` : `${span} ago`
}

/** A word that a POSIX shell reads back as this text. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`
}

export function formatBytes(bytes: number): string {
  if (bytes >= 2 ** 20) return formatQuantity('memory', Math.ceil(bytes / 2 ** 20))
  return bytes >= 2 ** 10 ? `${Math.round(bytes / 2 ** 10)} KiB` : counted(bytes, 'byte')
}
