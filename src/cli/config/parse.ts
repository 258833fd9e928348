import { closest, distance } from 'fastest-levenshtein'
import { type Document, isMap, isScalar, isSeq, LineCounter, type Pair, type Scalar } from 'yaml'
import { z } from 'zod'
import { ClusterConfig } from '../../protocol/config.ts'
import { safe } from '../output/print.ts'
import type { TextFile } from '../text-file.ts'
import { type Fault, offsetOf, parseSyntax } from './syntax.ts'

type Issue = z.core.$ZodIssue

const MOST_FAULTS_SHOWN = 10
const TRUTHS = new Map([
  ['true', true],
  ['false', false],
  ['yes', true],
  ['on', true],
  ['no', false],
  ['off', false],
])

/** A configuration from YAML or JSON. The error has a line for each fault: `FILE:LINE: cause`. */
export function parseConfig({ name, text }: TextFile): ClusterConfig {
  const lineCounter = new LineCounter()
  const errorOf = (faults: Fault[]): Error => {
    const lines = faults
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, cause }) => safe(`${name}:${lineCounter.linePos(offset).line}: ${cause}`))
    return new Error(lines.slice(0, MOST_FAULTS_SHOWN).join('\n'))
  }
  const { document, fault } = parseSyntax(text, lineCounter)
  if (fault) throw errorOf([fault])
  let value: unknown
  try {
    value = document.toJS()
  } catch (error) {
    throw new Error(`${name}: ${(error as Error).message}`)
  }
  if (value === null) throw new Error(`${name} is empty; for the default configuration, write {}`)

  const first = ClusterConfig.safeParse(value)
  if (first.success) return first.data
  for (const issue of first.error.issues) rereadScalar(document, issue)
  const second = ClusterConfig.safeParse(document.toJS())
  if (second.success) return second.data
  throw errorOf(
    second.error.issues.slice(0, MOST_FAULTS_SHOWN).flatMap((issue) => faultsOf(document, issue)),
  )
}

/** The deepest key and value that the file has along a path. */
function locate(document: Document, path: PropertyKey[]): { key?: unknown; value: unknown } {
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
function nameOf(step: PropertyKey): string {
  return String(step).replace(/^(__proto__)\u200b$/, '$1')
}

/** YAML guesses types, and the schema knows them: a user `007` is text, and `no` is false. */
function rereadScalar(document: Document, issue: Issue): void {
  const { value: node } = locate(document, issue.path)
  if (!isScalar(node) || node.value === null || !node.source) return
  const word = node.source.trim().toLowerCase()
  if (issue.code === 'invalid_value' && issue.values.includes(word)) node.value = word
  if (issue.code !== 'invalid_type') return
  if (issue.expected === 'string') node.value = node.source
  if (issue.expected === 'boolean') node.value = TRUTHS.get(word) ?? node.value
  if (issue.expected === 'number' && /^\d+(\.\d+)?$/.test(word)) node.value = Number(word)
}

function faultsOf(document: Document, issue: Issue): Fault[] {
  const faultAt = (path: PropertyKey[], cause: string): Fault => {
    const { key, value } = locate(document, path)
    const where = path.length > 0 ? `${path.map(nameOf).join('.')}: ` : ''
    return { offset: offsetOf(key ?? value), cause: where + cause }
  }
  if (issue.code === 'unrecognized_keys') {
    return issue.keys
      .slice(0, MOST_FAULTS_SHOWN)
      .map((key) => faultAt([...issue.path, key], describeUnknown(key)))
  }
  const cause = issue.message
    .replace(/^Invalid (input|option): /, '')
    .replace(/^expected (object|record)/, 'expected a block of "name: value" lines')
    .replace('received null', 'found nothing')
  return [faultAt(issue.path, cause)]
}

function describeUnknown(key: string): string {
  const settings: string[] = []
  z.toJSONSchema(ClusterConfig, {
    unrepresentable: 'any',
    override: ({ jsonSchema }) => void settings.push(...Object.keys(jsonSchema.properties ?? {})),
  })
  if (settings.includes(key)) return 'this setting does not belong here; check its indentation'
  const nearest = closest(key, settings)
  const isNear = distance(key.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, key.length / 4)
  return isNear ? `unknown setting; did you mean "${nearest}"?` : 'unknown setting'
}
