import type { z } from 'zod'
import { LIMITS } from './limits.ts'
import { describeIssues, Refusal } from './problems.ts'

export function bodyTooLarge(): Refusal {
  const limitMib = LIMITS.bodyBytes / 2 ** 20
  return new Refusal('tooLarge', `the body is over ${limitMib} MiB; send it in several calls`)
}

/** Reads a body as JSON, within the limits on size and nesting. An empty body is `{}`. */
export function parseJson(text: string): unknown {
  if (text.length > LIMITS.bodyBytes) throw bodyTooLarge()
  if (text.trim() === '') return {}
  if (nestsTooDeep(text)) {
    throw new Refusal('malformed', `the body nests more than ${LIMITS.jsonDepth} levels deep`)
  }
  try {
    return JSON.parse(text)
  } catch (error) {
    // The parser's own message quotes the body, which may hold a secret.
    const place = /at position \d+/.exec(String(error))?.[0]
    throw new Refusal('malformed', `the body is not valid JSON${place ? ` ${place}` : ''}`)
  }
}

export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  throw new Refusal('malformed', describeIssues(result.error))
}

const QUOTE = 0x22
const BACKSLASH = 0x5c
const CASE_BIT = 0x20
const OPENING = 0x7b
const CLOSING = 0x7d

function nestsTooDeep(text: string): boolean {
  let depth = 0
  let isInString = false
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code === QUOTE) isInString = !isInString
    else if (isInString) at += code === BACKSLASH ? 1 : 0
    // Brackets and braces differ in one bit.
    else if ((code | CASE_BIT) === CLOSING) depth--
    else if ((code | CASE_BIT) === OPENING && ++depth > LIMITS.jsonDepth) return true
  }
  return false
}
