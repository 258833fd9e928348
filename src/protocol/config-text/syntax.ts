import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  type LineCounter,
  type Node,
  parseDocument,
  type Scalar,
  visit,
  type YAMLMap,
} from 'yaml'
import { LIMITS } from '../limits.ts'

export interface Fault {
  offset: number
  cause: string
}

const TOO_DEEP = `nested deeper than ${LIMITS.jsonDepth} levels`
const PLAIN_CAUSES = new Map([
  ['MULTIPLE_DOCS', 'a second document starts here, but a configuration is one'],
  ['TAB_AS_INDENT', 'indent with spaces: YAML does not allow tabs'],
  ['RESOURCE_EXHAUSTION', TOO_DEEP],
])
/** What pasting brings along. The parser takes it for text, or blames something else. */
const STRAYS: [pattern: RegExp, cause: string][] = [
  [/^[ \t]*```/m, 'remove the ``` lines around the configuration'],
  [/(?<=^|\s)\/[/*]/m, 'a comment starts with #, in JSON too'],
  [/\u00a0|^[“‘„]/, 'replace the typographic quotes or no-break spaces here with plain ones'],
]

/** YAML or JSON as a document without aliases, and its first fault: later ones mostly echo it. */
export function parseSyntax(
  anyText: string,
  lineCounter: LineCounter,
): { document: Document; fault: Fault | undefined } {
  const text = anyText.replace(/\r\n?/g, '\n')
  const document = parseDocument(text, {
    lineCounter,
    stringKeys: true,
    uniqueKeys: false,
    merge: true,
    prettyErrors: false,
  })
  return { document, fault: faultOfText(document, text) ?? expandAliases(document) }
}

export function offsetOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0
}

function faultOfText({ errors, warnings }: Document, text: string): Fault | undefined {
  const unreadable = text.search(/[\0\ufffd]/)
  if (unreadable >= 0)
    return { offset: unreadable, cause: 'this is not UTF-8: save the file as UTF-8' }
  const error = errors[0] ?? warnings[0]
  if (!error) return undefined
  return (
    strayIn(text) ?? { offset: error.pos[0], cause: PLAIN_CAUSES.get(error.code) ?? error.message }
  )
}

function strayIn(text: string): Fault | undefined {
  const found = STRAYS.find(([pattern]) => pattern.test(text))
  return found && { offset: text.search(found[0]), cause: found[1] }
}

/** Checks each value on the way. The library's own aliases and key checks take quadratic time. */
function expandAliases(document: Document): Fault | undefined {
  const anchored = new Map<string, Node>()
  let values = 0
  let fault: Fault | undefined
  const stop = (node: unknown, cause: string): symbol => {
    fault = { offset: offsetOf(node), cause }
    return visit.BREAK
  }
  visit(document, {
    Node(_key, node, ancestors) {
      if (++values > LIMITS.configValues)
        return stop(node, `the file expands to more than ${LIMITS.configValues} values`)
      // Each level is a block and a pair in it.
      if (ancestors.length > 2 * LIMITS.jsonDepth) return stop(node, TOO_DEEP)
      if (isAlias(node)) {
        const target = anchored.get(node.source)
        if (!target) return stop(node, `*${node.source} has no &${node.source} before it`)
        return ancestors.includes(target)
          ? stop(node, `*${node.source} refers to the block that it is in`)
          : target
      }
      if (node.anchor) anchored.set(node.anchor, node)
      delete node.anchor
      const repeated = isMap(node) && repeatedKey(node)
      if (repeated) return stop(repeated, `"${repeated.source}" was given before in the same block`)
      const stray = isScalar(node) && node.type === 'PLAIN' && strayIn(node.source ?? '')
      return stray ? stop(node, stray.cause) : undefined
    },
  })
  return fault
}

function repeatedKey({ items }: YAMLMap): Scalar | undefined {
  const seen = new Set<unknown>()
  const keys = items.map(({ key }) => key).filter(isScalar)
  return keys.find(({ value }) => seen.has(value) || !seen.add(value))
}
