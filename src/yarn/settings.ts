import type { Property } from './files/properties.ts'
import { type Notes, refusal, type Setting } from './notes.ts'
import { readNumber } from './values.ts'

/** What the keys of capacity-scheduler.xml start with. */
export const CAPACITY = 'yarn.scheduler.capacity.'

// Hadoop's own bound.
const MOST_SUBSTITUTIONS = 20
const LONGEST_SUBSTITUTED_VALUE = 2 ** 20

/** Hadoop properties. It remembers which were read, so that the rest can be accounted for. */
export class Settings {
  readonly notes: Notes
  /** Every name that was looked for, without its prefix: the words to suggest. */
  readonly soughtNames = new Set<string>()
  readonly #byKey = new Map<string, Property>()
  readonly #readKeys = new Set<string>()

  /** Of two properties with one key the later holds, unless the earlier is final. */
  constructor(properties: Property[], notes: Notes) {
    this.notes = notes
    for (const property of properties) {
      const earlier = this.#byKey.get(property.key)
      if (earlier?.isFinal) {
        notes.add(property, 'ignored', 'an earlier setting of this key is final')
        continue
      }
      if (earlier) notes.add(earlier, 'ignored', 'a later setting of this key replaces it')
      this.#byKey.set(property.key, property)
    }
  }

  keys(): string[] {
    return [...this.#byKey.keys()]
  }

  /** The setting `name` under the first of `prefixes` that has it. */
  take(name: string, prefixes: readonly string[] = ['']): Setting | undefined {
    this.soughtNames.add(name)
    const found = prefixes.flatMap((prefix) => this.#byKey.get(prefix + name) ?? [])
    for (const { key } of found) this.#readKeys.add(key)
    const setting = found[0] && this.#substitute(found[0])
    // An empty ACL is most likely a lone space that an editor trimmed, and that means nobody.
    if (setting?.value !== '' || name.startsWith('acl_')) return setting
    this.notes.add(setting, 'ignored', 'it is empty, so the default holds')
    return undefined
  }

  number(name: string, prefixes?: readonly string[]): number | undefined {
    const setting = this.take(name, prefixes)
    return setting && readNumber(setting)
  }

  flag(name: string, prefixes?: readonly string[]): boolean | undefined {
    const setting = this.take(name, prefixes)
    const word = setting?.value.trim().toLowerCase()
    if (word === 'true' || word === 'false') return word === 'true'
    if (setting) this.notes.add(setting, 'ignored', 'neither true nor false, so the default holds')
    return undefined
  }

  unread(): Setting[] {
    return [...this.#byKey.values()].filter(({ key }) => !this.#readKeys.has(key))
  }

  /** Fills in `${key}` from the other properties. The environment is never read. */
  #substitute(setting: Setting): Setting {
    let { value } = setting
    for (let count = 0; count < MOST_SUBSTITUTIONS; count++) {
      const [variable, key = ''] = /\$\{([^}$ ]+)\}/.exec(value) ?? []
      if (variable === undefined) return count === 0 ? setting : { ...setting, value }
      const source = this.#byKey.get(key)
      if (!source) throw refusal(setting, `${variable} is not set in these files; write its value`)
      this.#readKeys.add(key)
      value = value.replace(variable, () => source.value)
      if (value.length > LONGEST_SUBSTITUTED_VALUE) break
    }
    throw refusal(setting, `the variables in ${setting.key} expand without end`)
  }
}
