import { type Document, isMap, isSeq, type Pair, type Scalar } from 'yaml'
import { type Fault, offsetOf } from './syntax.ts'

/** What the schema says of a setting, at its place in the text and in YAML's words. */
export function faultAt(document: Document, path: PropertyKey[], message: string): Fault {
  const { key, value } = locate(document, path)
  const cause = message
    .replace(/Invalid (input|option): /, '')
    .replace(/expected (object|record)/, 'expected a block of "name: value" lines')
    .replace('received null', 'found nothing')
  return { offset: offsetOf(key ?? value), cause }
}

/** The deepest key and value that the text has along a path. */
export function locate(document: Document, path: PropertyKey[]): { key?: unknown; value: unknown } {
  let found: { key?: unknown; value: unknown } = { value: document.contents }
  for (const name of path.map(nameOf)) {
    const next = isSeq(found.value)
      ? { value: found.value.items[Number(name)] }
      : pairOf(found.value, name)
    if (!next) break
    found = next
  }
  return found
}

/** Looks in what the block merges with `<<` too. */
function pairOf(block: unknown, name: string): Pair | undefined {
  if (!isMap(block)) return undefined
  return (
    block.items.find(({ key }) => (key as Scalar).value === name) ??
    block.items
      .filter(({ key }) => (key as Scalar).source === '<<')
      .flatMap(({ value }) => (isSeq(value) ? value.items : [value]))
      .map((merged) => pairOf(merged, name))
      .find(Boolean)
  )
}

/** The schema marks `__proto__` with a zero-width space while it checks it. */
export function nameOf(step: PropertyKey): string {
  return String(step).replace(/^(__proto__)\u200b$/, '$1')
}
