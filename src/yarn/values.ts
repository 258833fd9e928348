import { LIMITS } from '../protocol/limits.ts'
import { shortQueue } from '../protocol/words.ts'
import { badValue, type Setting } from './notes.ts'

/** Tools write it for "no limit". */
export const JAVA_LARGEST_INT = 2 ** 31 - 1
/** As Java reads a float, but for NaN and the infinities. */
const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?[fd]?$/i

export function toNumber(text: string): number {
  return NUMBER.test(text.trim()) ? Number.parseFloat(text) : Number.NaN
}

export function readNumber(setting: Setting): number {
  const value = toNumber(setting.value)
  if (!Number.isFinite(value)) throw badValue(setting, 'a number, such as 2 or 0.5')
  return value
}

export function readInteger(setting: Setting): number {
  const value = toNumber(setting.value)
  if (!Number.isInteger(value)) throw badValue(setting, 'a whole number')
  return value
}

/** A limit on apps. YARN writes "none" as a negative number or as Java's largest int. */
export function readCount(setting: Setting | undefined): number | undefined {
  const count = setting ? readInteger(setting) : -1
  return count >= 0 && count < JAVA_LARGEST_INT ? count : undefined
}

/** A user's own limit on apps, where "none" must still override the limit for all users. */
export function readUserCount(setting: Setting): { maxRunningApps: number } {
  return { maxRunningApps: readCount(setting) ?? JAVA_LARGEST_INT + 1 }
}

export function splitList(text: string): string[] {
  return [...new Set(text.split(/[,\n]/).map((item) => item.trim()))].filter(Boolean)
}

/** Cuts off the dust of binary fractions, and rounds down so that parts never pass their whole. */
export function trimDigits(value: number): number {
  return Math.floor(value * 1e4 + 1e-4) / 1e4
}

export function toPercent(fraction: number): number {
  return trimDigits(Math.min(1, fraction) * 100)
}

const DURATION_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 })

/** The exact span in its largest whole unit. */
export function toDuration(spanMs: number): string {
  const wholeMs = Math.round(Math.min(Math.max(0, spanMs), LIMITS.durationMs))
  const [unit, unitMs] = DURATION_UNITS.find(([, ms]) => wholeMs % ms === 0) ?? ['ms', 1]
  return wholeMs === 0 ? '0s' : `${wholeMs / unitMs}${unit}`
}

/** A YARN name in the letters that Heddle allows. */
export function toName(name: string): string {
  return name
    .replace(/[^\0-\x7f]/gu, (letter) => `u${letter.codePointAt(0)?.toString(16)}`)
    .replace(/[^\w-]/g, '_')
}

const VARIABLE = /(\{(?:user|group|secondaryGroup|name|queue)\})/

/** A queue's path without `root.`, keeping variables such as `{user}`. */
export function toPath(path: string): string {
  return shortQueue(path)
    .split(VARIABLE)
    .map((part) => (VARIABLE.test(part) ? part : part.replace(/[^.]+/g, toName)))
    .join('')
    .replace(/\.{2,}/g, '.')
    .replace(/^\.|\.$/g, '')
}

/** Without its undefined fields; undefined if none is left. */
export function compact<T extends object>(fields: T): T | undefined {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined)
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined
}
