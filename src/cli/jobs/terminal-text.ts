import { safe } from '../output/print.ts'

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: escape sequences are the subject
const SEQUENCE_OR_CONTROL = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\p{Cc}/gu
/** Colours, and what progress bars need: erasing a line, and moving up or along. */
const HARMLESS = /^(?:\x1b\[[\d;:]*[mKAG]|[\n\r\t\b])$/
const UNFINISHED = /\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,1024}\x1b?)?$/
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: escape sequences are the subject

/**
 * A filter for one stream of a task's output on its way to a terminal. Colours and progress bars
 * pass; sequences that set the title, write the clipboard or make the terminal answer do not.
 */
export function terminalFilter(): (bytes: Uint8Array) => Buffer {
  const decoder = new TextDecoder()
  let heldBack = ''
  return (bytes) => {
    const text = heldBack + decoder.decode(bytes, { stream: true })
    heldBack = UNFINISHED.exec(text)?.[0] ?? ''
    const whole = text.slice(0, text.length - heldBack.length)
    return Buffer.from(
      whole.replace(SEQUENCE_OR_CONTROL, (found) => {
        if (HARMLESS.test(found)) return found
        return found.length === 1 ? safe(found) : ''
      }),
    )
  }
}
