import { z } from 'zod'
import type { Resources } from '../../protocol/scalars.ts'

export interface YarnResources {
  memory: number
  vCores: number
}

/** YARN's clients read whole numbers, so parts of a CPU are rounded up. */
export function toYarnResources({ memory = 0, cpu = 0 }: Resources): YarnResources {
  return { memory: Math.ceil(memory), vCores: Math.ceil(cpu) }
}

/** What is left of `total`, in whole units. */
export function available(total: Resources, ...taken: Resources[]): YarnResources {
  const left = (name: string): number =>
    Math.max(0, Math.floor(taken.reduce((rest, one) => rest - (one[name] ?? 0), total[name] ?? 0)))
  return { memory: left('memory'), vCores: left('cpu') }
}

/** In the resource of `whole` where `part` is largest. */
export function percentOf(part: Resources, whole: Resources): number {
  const ratios = Object.entries(whole).map(([name, all]) => (all > 0 ? (part[name] ?? 0) / all : 0))
  return Math.round(Math.max(0, ...ratios) * 1e6) / 1e4
}

export function words(text: string | undefined): string[] {
  return (text ?? '')
    .split(',')
    .map((word) => word.trim().toUpperCase())
    .filter(Boolean)
}

/** A query parameter that lists some of `names`, with commas and in any case. */
export function someOf(names: readonly string[]): z.ZodOptional<z.ZodString> {
  const error = `expected some of ${names.join(', ')}`
  return z
    .string()
    .refine((text) => words(text).every((word) => names.includes(word)), error)
    .optional()
}
