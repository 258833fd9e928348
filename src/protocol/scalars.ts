import { z } from 'zod'
import { LIMITS } from './limits.ts'
import { toAmount, toFraction, toMs } from './units.ts'

export const Id = z.string().min(1).max(LIMITS.idLength)
export const Time = z.number().meta({ description: 'Epoch milliseconds' })
export const Counter = z.int().min(0)
export const QueryCounter = z.coerce.number().int().min(0)
export const Priority = z.int().min(-LIMITS.priority).max(LIMITS.priority)

export const NAME_PATTERN = /^[A-Za-z0-9_-]{1,256}$/
export const NAME_RULE = 'use letters, digits, "-" and "_"'
const RESOURCE_PATTERN = /^[A-Za-z_][\w./-]{0,127}$/

export const Duration = z
  .string()
  .max(64)
  .refine((text) => !Number.isNaN(toMs(text)), {
    error: 'expected a duration of up to ten years, such as "500ms", "30s" or "1h30m"',
  })
  .meta({ id: 'Duration', example: '30s' })

// Zod's records skip the key `__proto__`, an ordinary name here, so it crosses under another.
const PROTO = '__proto__'
const PROTO_STAND_IN = '__proto__\u200b'

function renameKey<T>(value: T, from: string, to: string): T {
  if (typeof value !== 'object' || value === null || !Object.hasOwn(value, from)) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, entry]) => [key === from ? to : key, entry]),
  ) as T
}

interface KeyRule {
  pattern: RegExp
  rule: string
  most: number
}

/** An object used as a map. Read the result with `Object.entries` or `Object.hasOwn`. */
export function dictionary<T>(
  values: z.ZodType<T>,
  { pattern, rule, most }: KeyRule,
): z.ZodType<Record<string, T>> {
  const record = z
    .record(z.string(), values)
    .overwrite((entries) => renameKey(entries, PROTO_STAND_IN, PROTO))
    .superRefine((entries, context) => {
      const keys = Object.keys(entries)
      if (keys.length > most) context.addIssue(`has ${keys.length} entries; the limit is ${most}`)
      const bad = keys.find((key) => !pattern.test(key))
      if (bad === undefined) return
      // A variable mistyped as NAME=secret must not be echoed.
      const shown = bad.replace(/=.*/s, '=…').slice(0, 64)
      context.addIssue(`${JSON.stringify(shown)} is not a valid name: ${rule}`)
    })
  return z.preprocess((value) => renameKey(value, PROTO, PROTO_STAND_IN), record)
}

export const ANY_KEY = { pattern: /^.{1,256}$/s, rule: 'use 1 to 256 characters' }

function quantities(mayBePercent: boolean): z.ZodType<Record<string, number | string>> {
  return dictionary(z.union([z.number(), z.string().max(64)], 'expected a number or a string'), {
    pattern: RESOURCE_PATTERN,
    rule: 'start with a letter, then use letters, digits, ".", "_", "-" and "/"',
    most: LIMITS.resourceNames,
  }).superRefine((entries, context) => {
    for (const [name, quantity] of Object.entries(entries)) {
      const fraction = mayBePercent ? toFraction(quantity) : undefined
      if (fraction === undefined ? !Number.isNaN(toAmount(name, quantity)) : fraction <= 1) continue
      const amount =
        name === 'memory'
          ? 'MiB from 0 to 2^40, or a size such as "4Gi"'
          : 'a number from 0 to 1,000,000,000'
      const message = `expected ${amount}${mayBePercent ? ', or a percentage up to "100%"' : ''}`
      context.addIssue({ code: 'custom', path: [name], message })
    }
  })
}

/** Resources as callers write them. */
export const ResourcesInput = quantities(false).meta({
  id: 'ResourcesInput',
  example: { memory: '4Gi', cpu: 0.5 },
})
export type ResourcesInput = z.infer<typeof ResourcesInput>

/** Resources as replies give them: memory in MiB, and zeros perhaps left out. */
export const Resources = z.record(z.string(), z.number()).meta({ id: 'Resources' })
export type Resources = z.infer<typeof Resources>

const PERCENT_RULE = 'expected a percentage up to "100%", or resources such as {memory: "4Gi"}'

/** A guarantee or maximum: one percentage, or an amount or percentage for each resource. */
export const Portion = z
  .union(
    [z.string().refine((text) => (toFraction(text) ?? 2) <= 1, PERCENT_RULE), quantities(true)],
    PERCENT_RULE,
  )
  .meta({ id: 'Portion' })
export type Portion = z.infer<typeof Portion>

export const Labels = dictionary(z.string().max(LIMITS.idLength), {
  ...ANY_KEY,
  most: LIMITS.labels,
})

export function listOf<T extends z.ZodType>(
  item: T,
): z.ZodObject<{ items: z.ZodArray<T>; next: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next: z.string().nullable() })
}

export interface List<T> {
  items: T[]
  /** The `cursor` of the next page; null on the last. */
  next: string | null
}

const CURSOR_HELP = 'The `next` of the page before.'

export const PageQuery = z.object({
  limit: z.coerce
    .number()
    .int()
    .min(1)
    .max(LIMITS.listPageItems)
    .optional()
    .describe('The most items in a page.'),
  cursor: z.string().max(8192).optional().describe(CURSOR_HELP),
})
export type PageQuery = z.infer<typeof PageQuery>

export const CURSOR_RULE = 'expected the "next" of an earlier reply'

/** For a list whose cursors are numbers. */
export const NumberedPageQuery = PageQuery.extend({
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, CURSOR_RULE)
    .optional()
    .describe(CURSOR_HELP),
})
