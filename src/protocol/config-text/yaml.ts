import { Document, isPair, isScalar, isSeq, visit, type YAMLMap, type YAMLSeq } from 'yaml'

/** Settings whose few plain values read best on one line. */
const INLINE_SETTINGS = new Set<unknown>([
  'guarantee',
  'max',
  'maxContainer',
  'resources',
  'perGpu',
  'roundTo',
  'userLimit',
  'users',
  'groups',
  'timeouts',
  'preemption',
  'reservations',
  'locality',
])
const LONGEST_INLINE = 70

/** Quotes what an older YAML reader would take for something else, such as `off`. */
export function configToYaml(config: unknown): string {
  const document = new Document(config, { compat: 'yaml-1.1', aliasDuplicateObjects: false })
  visit(document, {
    Collection(_key, node, ancestors) {
      const parent = ancestors.at(-1)
      const isSetting =
        isPair(parent) && isScalar(parent.key) && INLINE_SETTINGS.has(parent.key.value)
      node.flow = node.items.length === 0 || ((isSetting || isSeq(parent)) && isSmall(node))
    },
  })
  return document.toString({ lineWidth: 0, flowCollectionPadding: false })
}

function isSmall(node: YAMLMap | YAMLSeq): boolean {
  const isFlat = node.items.every((item) => isScalar(isPair(item) ? item.value : item))
  return isFlat && JSON.stringify(node).length <= LONGEST_INLINE
}
