import { type Document, isScalar, LineCounter } from 'yaml'
import type { z } from 'zod'
import { ClusterConfig } from '../../protocol/config.ts'
import { faultAt, locate, nameOf } from '../../protocol/config-text/locate.ts'
import { type Fault, parseSyntax } from '../../protocol/config-text/syntax.ts'
import { safe } from '../output/print.ts'
import type { TextFile } from '../text-file.ts'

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
    return new Error(lines.join('\n'))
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
    second.error.issues.slice(0, MOST_FAULTS_SHOWN).map((issue) => faultOf(document, issue)),
  )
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

function faultOf(document: Document, issue: Issue): Fault {
  const { path, message } = issue
  const unknown = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : []
  const where = path.length > 0 ? `${path.map(nameOf).join('.')}: ` : ''
  return faultAt(document, [...path, ...unknown], where + message)
}
