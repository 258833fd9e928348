import { closest, distance } from 'fastest-levenshtein'
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type Scalar,
  stringify,
  visit,
} from 'yaml'
import { z } from 'zod'
import { ClusterConfig } from '../../protocol/config.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { safe } from '../output/print.ts'
import type { TextFile } from '../text-file.ts'

type Issue = z.core.$ZodIssue

interface Fault {
  offset: number
  cause: string
}

const MOST_FAULTS_SHOWN = 10
const TRUTHS = new Map([
  ['yes', true],
  ['on', true],
  ['no', false],
  ['off', false],
])
const PLAIN_CAUSES = new Map([
  ['MULTIPLE_DOCS', 'a second document starts here, but a configuration is one'],
  ['TAB_AS_INDENT', 'indent with spaces: YAML does not allow tabs'],
  ['DUPLICATE_KEY', 'this key was given before in the same block'],
])

/** Quotes what an older YAML reader would take for something else, such as `off`. */
export function configToYaml(config: unknown): string {
  return stringify(config, { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 })
}

/** A configuration from YAML or JSON. The error has a line for each fault: `FILE:LINE: cause`. */
export function parseConfig({ name, text }: TextFile): ClusterConfig {
  const lineCounter = new LineCounter()
  const refuseAny = (faults: Fault[]): void => {
    if (faults.length === 0) return
    const lines = faults
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, cause }) => safe(`${name}:${lineCounter.linePos(offset).line}: ${cause}`))
    throw new Error([...new Set(lines)].slice(0, MOST_FAULTS_SHOWN).join('\n'))
  }
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), {
    lineCounter,
    stringKeys: true,
    merge: true,
    prettyErrors: false,
  })
  // What follows the first fault of syntax is mostly its echo.
  refuseAny(syntaxFaults(document, text).slice(0, 1))
  const check = (): z.ZodSafeParseResult<ClusterConfig> => {
    const value = document.toJS({ maxAliasCount: LIMITS.queues })
    if (value === null) throw new Error(`${name} is empty; for the default configuration, write {}`)
    return ClusterConfig.safeParse(value)
  }
  const first = check()
  if (first.success) return first.data
  for (const issue of first.error.issues) rereadScalar(document, issue)
  const second = check()
  refuseAny(second.error?.issues.flatMap((issue) => faultsOf(document, issue)) ?? [])
  return second.data as ClusterConfig
}

function syntaxFaults(document: Document, text: string): Fault[] {
  const unreadable = text.replaceAll('\r\n', '\n').search(/[\0\ufffd]/)
  if (unreadable >= 0)
    return [{ offset: unreadable, cause: 'this is not UTF-8: save the file as UTF-8' }]
  const faults = [...document.errors, ...document.warnings].map(({ pos, code, message }) => ({
    offset: pos[0],
    cause: PLAIN_CAUSES.get(code) ?? message,
  }))
  if (faults.length > 0) return faults
  visit(document, (_key, node, ancestors) => {
    const cause = isNode(node) && faultOfNode(document, node, ancestors)
    if (cause) faults.push({ offset: node.range?.[0] ?? 0, cause })
    return cause ? visit.BREAK : undefined
  })
  return faults
}

function faultOfNode(
  document: Document,
  node: unknown,
  ancestors: readonly unknown[],
): string | undefined {
  // Each level is a block and a pair in it.
  if (ancestors.length > 2 * LIMITS.jsonDepth)
    return `nested deeper than ${LIMITS.jsonDepth} levels`
  if (isScalar(node) && node.type === 'PLAIN' && /^[“‘„\u00a0]/.test(node.source ?? '')) {
    return 'replace the typographic quotes or no-break spaces here with plain ones'
  }
  if (!isAlias(node)) return undefined
  const target = node.resolve(document)
  if (!target)
    return `*${node.source} has no &${node.source} before it; quote text that starts with *`
  return ancestors.includes(target)
    ? `*${node.source} refers to the block that it is in`
    : undefined
}

/** The deepest key and value that the file has along a path. */
function locate(document: Document, path: PropertyKey[]): { key?: unknown; value: unknown } {
  let found: { key?: unknown; value: unknown } = { value: document.contents }
  for (const step of path) {
    const parent = isAlias(found.value) ? found.value.resolve(document) : found.value
    if (isSeq(parent)) found = { value: parent.items[Number(step)] }
    else if (isMap(parent))
      found = parent.items.find(({ key }) => (key as Scalar).value === nameOf(step)) ?? found
  }
  return found
}

/** The schema marks `__proto__` with a zero-width space while it checks it. */
function nameOf(step: PropertyKey): string {
  return String(step).replace(/^(__proto__)\u200b$/, '$1')
}

/** YAML guesses types, and the schema knows them: a user `007` is text, and `no` is false. */
function rereadScalar(document: Document, issue: Issue): void {
  const { value: node } = locate(document, issue.path)
  if (issue.code !== 'invalid_type' || !isScalar(node) || !node.source) return
  if (issue.expected === 'string' && node.value !== null) node.value = node.source
  if (issue.expected === 'boolean') node.value = TRUTHS.get(node.source.toLowerCase()) ?? node.value
}

function faultsOf(document: Document, issue: Issue): Fault[] {
  const faultAt = (path: PropertyKey[], cause: string): Fault => {
    const { key, value } = locate(document, path)
    const node = key ?? value
    const where = path.length > 0 ? `${path.map(nameOf).join('.')}: ` : ''
    return { offset: (isNode(node) && node.range?.[0]) || 0, cause: where + cause }
  }
  if (issue.code === 'unrecognized_keys') {
    return issue.keys
      .slice(0, MOST_FAULTS_SHOWN)
      .map((key) => faultAt([...issue.path, key], describeUnknown(key)))
  }
  return [faultAt(issue.path, issue.message.replace(/^Invalid (input|option): /, ''))]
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
