/**
 * An export is lines of JSON: a head, the snapshot's chunks, the rows of the other tables, and an
 * end with the checksum of every line before it.
 */
import { base64 } from '@scure/base'
import { z } from 'zod'
import type { Fact } from '../../../core/index.ts'
import { LIMITS } from '../../../protocol/limits.ts'
import { Refusal } from '../../../protocol/problems.ts'
import { Counter } from '../../../protocol/scalars.ts'

export type BodyReader = ReadableStreamDefaultReader<Uint8Array>

const Cell = z.union([z.string(), z.number(), z.null(), z.strictObject({ base64: z.string() })])
type Cell = z.infer<typeof Cell>

export const Head = z.object({
  heddle: z.literal('export'),
  format: z.int().min(1),
  commit: Counter,
})
export type Head = z.infer<typeof Head>

export const Line = z.union([
  // Only replaying the facts can tell whether they are sound.
  z.strictObject({ facts: z.custom<Fact[]>(Array.isArray) }),
  z.strictObject({ table: z.string(), row: z.array(Cell).min(1).max(16) }),
  z.strictObject({ checksum: z.int() }),
])
export type Line = z.infer<typeof Line>

/** Copied as they are. Each gives the columns of its primary key, which come first. */
export const PLAIN_TABLES = {
  shelf: ['app', 'ask'],
  submit_keys: ['key'],
  older_submit_keys: ['key'],
}

export function toCell(value: SqlStorageValue): Cell {
  return value instanceof ArrayBuffer ? { base64: base64.encode(new Uint8Array(value)) } : value
}

export function fromCell(cell: Cell): SqlStorageValue {
  return cell !== null && typeof cell === 'object'
    ? (base64.decode(cell.base64).buffer as ArrayBuffer)
    : cell
}

/** The lines of a stream, without their ends. Blank ones are left out. */
export async function* readLines(reader: BodyReader): AsyncGenerator<string> {
  const decoder = new TextDecoder()
  let rest = ''
  for (let bytes = await readSoon(reader); bytes; bytes = await readSoon(reader)) {
    const lines = decoder.decode(bytes, { stream: true }).split('\n')
    lines[0] = rest + lines[0]
    rest = lines.pop() ?? ''
    if (rest.length > LIMITS.exportLineBytes) {
      throw new Refusal(
        'tooLarge',
        'the body has a longer line than any export: send the export as it is',
      )
    }
    yield* lines.map((line) => line.trim()).filter(Boolean)
  }
  if (rest.trim()) yield rest.trim()
}

/** A sender that is still writing when its connection closes never reads the refusal. */
export async function discardRest(reader: BodyReader): Promise<void> {
  for (let leftBytes = LIMITS.archiveBytes; leftBytes > 0; ) {
    leftBytes -= (await readSoon(reader))?.length ?? leftBytes
  }
}

async function readSoon(reader: BodyReader): Promise<Uint8Array | undefined> {
  const timer = setTimeout(() => reader.cancel(), LIMITS.transferStallMs)
  // A body that breaks off is a body that ends too soon.
  const { value } = await reader.read().catch(() => ({ value: undefined }))
  clearTimeout(timer)
  return value
}
