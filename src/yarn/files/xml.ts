import { SaxesParser } from 'saxes'
import { LIMITS } from '../../protocol/limits.ts'
import { refusal, type Setting } from '../notes.ts'

export interface YarnFile {
  /** For messages. */
  name: string
  text: string
}

/** `key` is the tag, and `value` the text directly inside it, spaces and all. */
export interface Element extends Setting {
  attributes: Record<string, string>
  children: Element[]
}

/** The parser reads no DTD, so it knows only XML's five entities and never opens another file. */
export function parseXml({ name: file, text }: YarnFile): Element {
  // Pasting often leaves blank lines above the declaration, where XML allows none.
  const body = text.trimStart()
  const skippedLines = text.slice(0, text.length - body.length).split('\n').length - 1
  const parser = new SaxesParser()
  const here = (): { file: string; line: number } => ({ file, line: parser.line + skippedLines })
  const document: Element = { file, key: '', value: '', attributes: {}, children: [] }
  const open = [document]
  const append = (data: string): void => {
    const element = open.at(-1)
    if (element) element.value += data
  }
  parser.on('opentag', ({ name: key, attributes }) => {
    if (open.length > LIMITS.yarnFileDepth) {
      throw refusal(here(), `elements nest more than ${LIMITS.yarnFileDepth} deep`)
    }
    if (/(^|:)include$/.test(key)) {
      throw refusal(here(), `<${key}> is not followed; paste the included settings in its place`)
    }
    const element = { ...here(), key, value: '', attributes, children: [] }
    open.at(-1)?.children.push(element)
    open.push(element)
  })
  parser.on('text', append)
  parser.on('cdata', append)
  parser.on('closetag', () => open.pop())
  parser.on('error', ({ message }) => {
    const cause = message.replace(/^\d+:\d+: /, '').replace(/\.$/, '')
    const hint = cause.includes('entity')
      ? ' (entities are never expanded; write the text out)'
      : ''
    throw refusal(here(), `the XML is malformed: ${cause}${hint}`)
  })
  parser.write(body).close()
  return document.children[0] ?? document
}
