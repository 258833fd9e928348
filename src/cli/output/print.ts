import picocolors from 'picocolors'

// `hasColors` exists only on a terminal, and honours NO_COLOR.
export const colors = picocolors.createColors(
  process.stdout.isTTY === true && process.stdout.hasColors(),
)
const noteColors = picocolors.createColors(
  process.stderr.isTTY === true && process.stderr.hasColors(),
)

const CONTROLS = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu

function spell(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}

/** Users' text as one line that cannot steer a terminal. */
export function safe(text: string): string {
  return text.replace(CONTROLS, spell)
}

/** As `safe`, but keeps line ends and tabs. */
export function safeLines(text: string): string {
  return text.replace(CONTROLS, (found) => ('\n\t'.includes(found) ? found : spell(found)))
}

/** Writes a result to standard output as it is: pass users' text through `safe` first. */
export function print(text: string): void {
  process.stdout.write(`${text}\n`)
}

export function printJson(value: unknown): void {
  print(safeLines(JSON.stringify(value, null, 2)))
}

/** One value of a stream, on a line of its own. */
export function printJsonLine(value: unknown): void {
  print(safe(JSON.stringify(value)))
}

/** Prints `value` if `--json` was given, and else the sentence. */
export function printResult({ json }: { json?: boolean }, value: unknown, sentence: string): void {
  if (json) printJson(value)
  else print(safe(sentence))
}

/** A remark on standard error, which leaves standard output to results. */
export function note(text: string): void {
  process.stderr.write(`${noteColors.dim(`heddle: ${safe(text)}`)}\n`)
}

export function printError(text: string): void {
  process.stderr.write(`${noteColors.red('heddle:')} ${safeLines(text)}\n`)
}
