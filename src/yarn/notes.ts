import { Refusal } from '../protocol/problems.ts'

/** Where something stands in a file. What is true of the whole file has no line. */
export interface Place {
  file: string
  line?: number
}

/** A named value of a YARN file: a property or an element. */
export interface Setting extends Place {
  key: string
  value: string
}

const HEADINGS = {
  unsupported: 'not supported',
  changed: 'changed',
  ignored: 'no effect in YARN either',
  unneeded: 'not needed',
}
export type NoteKind = keyof typeof HEADINGS

/** What became of a setting that was not carried over as it stood. It never quotes a secret. */
export interface Note extends Place {
  kind: NoteKind
  key: string
  reason: string
}

export type Verdict = [kind: NoteKind, reason: string]

export class Notes {
  readonly list: Note[] = []

  add({ file, line, key }: Place & { key: string }, kind: NoteKind, reason: string): void {
    this.list.push({ kind, key, reason, file, ...(line === undefined ? {} : { line }) })
  }
}

function formatPlace({ file, line }: Place): string {
  return line === undefined ? file : `${file}:${line}`
}

export function refusal(place: Place, cause: string): Refusal {
  const at = place.line === undefined ? place.file : `${place.file}, line ${place.line}`
  return new Refusal('invalidConfig', `${at}: ${cause}`)
}

export function badValue(setting: Setting, expected: string): Refusal {
  return refusal(setting, `${setting.key} is ${quote(setting.value)}; expected ${expected}`)
}

export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text)
}

/** The notes as lines, gravest first, with each reason given once above its settings. */
export function formatNotes(notes: readonly Note[]): string[] {
  const groups = new Map<string, Set<string>>()
  for (const [kind, heading] of Object.entries(HEADINGS)) {
    for (const note of notes.filter((one) => one.kind === kind)) {
      const title = `${heading}: ${note.reason}`
      groups.set(title, (groups.get(title) ?? new Set()).add(`  ${formatPlace(note)} ${note.key}`))
    }
  }
  return [...groups].flatMap(([title, settings]) => [title, ...settings])
}
