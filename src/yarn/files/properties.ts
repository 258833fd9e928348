import { parse, type ValueNode } from '@humanwhocodes/momoa'
import { suggestion } from '../../protocol/suggestion.ts'
import { type Notes, type Place, quote, refusal, type Setting } from '../notes.ts'
import type { Element, YarnFile } from './xml.ts'

export interface Property extends Setting {
  /** Later settings of the same key do not replace it. */
  isFinal?: boolean
}

const PROPERTY_PARTS = ['name', 'value', 'final', 'description', 'source', 'tag']

/** Hadoop's `<configuration>` of `<property>` elements. */
export function xmlProperties(configuration: Element, notes: Notes): Property[] {
  return configuration.children.flatMap((element) => {
    if (element.key === 'configuration') return xmlProperties(element, notes)
    if (element.key !== 'property') {
      notes.add(element, 'ignored', `not a <property>${suggestion(element.key, ['property'])}`)
      return []
    }
    for (const child of element.children.filter(({ key }) => !PROPERTY_PARTS.includes(key))) {
      notes.add(
        child,
        'ignored',
        `not part of a <property>${suggestion(child.key, PROPERTY_PARTS)}`,
      )
    }
    const parts = (tag: string): Element[] => element.children.filter(({ key }) => key === tag)
    const part = (tag: string): string => parts(tag).at(-1)?.value ?? element.attributes[tag] ?? ''
    for (const lost of parts('name').slice(0, -1)) {
      notes.add(
        { ...lost, key: lost.value.trim() },
        'ignored',
        'a later <name> in its <property> wins',
      )
    }
    const { file, line = 1 } = parts('name').at(-1) ?? element
    const property = { file, line, key: part('name').trim(), value: part('value') }
    if (property.key === '') notes.add(element, 'ignored', 'it has no <name>')
    else if (property.value === '')
      notes.add(property, 'ignored', 'it is empty, so the default holds')
    else return [{ ...property, isFinal: part('final').trim() === 'true' }]
    return []
  })
}

/**
 * Ambari's `key=value` lines. No library for Java properties will do: they drop a value's leading
 * space, and so turn an ACL's groups into users.
 */
export function textProperties({ name: file, text }: YarnFile): Property[] {
  return text.split(/\r\n|\r|\n/).flatMap((content, index) => {
    if (/^\s*([#!]|$)/.test(content)) return []
    const place = { file, line: index + 1 }
    const equals = content.indexOf('=')
    if (equals < 1) throw refusal(place, `expected key=value, found ${quote(content)}`)
    const key = content.slice(0, equals)
    // In `key = value`, the first space after the sign is layout, like those before it.
    const value = content.slice(equals + 1).replace(/\s$/.test(key) ? /^\s/ : /^/, '')
    return [{ ...place, key: key.trim(), value }]
  })
}

function member(node: ValueNode, name: string): ValueNode | undefined {
  if (node.type !== 'Object') return undefined
  return node.members.findLast((one) => 'value' in one.name && one.name.value === name)?.value
}

function parseJson({ name: file, text }: YarnFile): ValueNode {
  try {
    return parse(text.replace(/^\ufeff/, ''), { mode: 'jsonc', allowTrailingCommas: true }).body
  } catch (error) {
    if (error instanceof RangeError) throw refusal({ file }, 'the JSON nests too deep')
    const { line, message } = error as Error & { line: number }
    throw refusal(
      { file, line },
      `the JSON is malformed: ${message.replace(/\.? \(\d+:\d+\)$/, '')}`,
    )
  }
}

/** The ResourceManager's `scheduler-conf` reply: `{"property": [{"name", "value"}]}`. */
export function jsonProperties(source: YarnFile): Property[] {
  const body = parseJson(source)
  const placeOf = ({ loc }: ValueNode): Place => ({ file: source.name, line: loc.start.line })
  const list = member(body, 'property')
  if (list?.type !== 'Array') {
    throw refusal(placeOf(body), 'expected {"property": […]}, as scheduler-conf gives')
  }
  return list.elements.map(({ value: entry }) => {
    const [name, value] = [member(entry, 'name'), member(entry, 'value')]
    if (name?.type !== 'String' || !value || !('value' in value)) {
      throw refusal(placeOf(entry), 'expected a property such as {"name": "…", "value": "…"}')
    }
    return { ...placeOf(name), key: name.value.trim(), value: String(value.value) }
  })
}
