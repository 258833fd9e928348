import type { Resources } from '../client/index.ts'
import { formatDuration, formatQuantity } from '../protocol/units.ts'

const FIRST_RESOURCES = ['cpu', 'memory', 'gpu']
const TITLES = new Map([
  ['cpu', 'CPU'],
  ['memory', 'Memory'],
  ['gpu', 'GPU'],
])

export function count(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 2 : 0 })
}

export function quantity(resource: string, value: number): string {
  return resource === 'memory' && value > 0 ? formatQuantity(resource, value) : count(value)
}

export function percent(part: number, whole: number): string {
  return `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`
}

export function resourceTitle(resource: string): string {
  return TITLES.get(resource) ?? resource
}

/** The resources named in any of these, the usual ones first. */
export function resourceNames(...amounts: object[]): string[] {
  const names = new Set(amounts.flatMap(Object.keys))
  return [...new Set([...FIRST_RESOURCES.filter((name) => names.has(name)), ...[...names].sort()])]
}

/** Undefined where it is left out, even for a resource named `constructor`. */
export function amountOf(resources: Resources, name: string): number | undefined {
  return Object.hasOwn(resources, name) ? resources[name] : undefined
}

/** Whether any of the amounts or counts is above zero. */
export function hasAny(amounts: Record<string, number>): boolean {
  return Object.values(amounts).some(Boolean)
}

export function size(resources: Resources): string {
  const parts = resourceNames(resources)
    .filter((name) => resources[name])
    .map((name) => {
      const amount = quantity(name, resources[name] ?? 0)
      return name === 'memory' ? amount : `${amount} ${resourceTitle(name)}`
    })
  return parts.join(' · ') || '–'
}

export function span(spanMs: number): string {
  return formatDuration(Math.max(0, spanMs))
}

export function ago(atMs: number): string {
  const spanMs = Date.now() - atMs
  return spanMs < 1000 ? 'just now' : `${span(spanMs).replace(/(\D)\d.*/, '$1')} ago`
}

export function clock(atMs: number): string {
  const date = new Date(atMs)
  const time = date.toLocaleTimeString('en-GB')
  if (date.toDateString() === new Date().toDateString()) return time
  return `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} ${time}`
}

/** `nodeLost` as `node lost`. */
export function words(code: string): string {
  return code.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1)
}

interface Ending {
  reason?: string
  exitCode?: number
}

export function endText({ reason = 'ended', exitCode }: Ending): string {
  return reason === 'exited' && exitCode !== undefined ? `exit ${exitCode}` : words(reason)
}

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'plain'

export function endTone({ reason, exitCode }: Ending): Tone {
  if (reason === 'exited') return exitCode ? 'bad' : 'good'
  if (reason === 'released' || reason === 'killed') return 'plain'
  return reason === 'preempted' || reason === 'drained' ? 'warn' : 'bad'
}
