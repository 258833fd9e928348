import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { validateConfig } from '../../src/core/index.ts'
import type { YarnFile } from '../../src/yarn/files/xml.ts'
import { importYarn } from '../../src/yarn/import.ts'
import { formatNotes } from '../../src/yarn/notes.ts'

export const SAMPLES = join(import.meta.dirname, 'samples')

export function sample(name: string): YarnFile {
  return { name, text: readFileSync(join(SAMPLES, name), 'utf8') }
}

/** Imports a file, and makes sure that a cluster would take the result. */
export function imported(file: YarnFile, site?: YarnFile) {
  const { config, notes } = importYarn(file, site)
  validateConfig(config)
  return { config, queues: config.queues ?? {}, notes, report: formatNotes(notes).join('\n') }
}

export function properties(entries: Record<string, string | number>, prefix = ''): YarnFile {
  const lines = Object.entries(entries).map(
    ([key, value]) => `<property><name>${prefix}${key}</name><value>${value}</value></property>`,
  )
  return { name: 'c.xml', text: ['<configuration>', ...lines, '</configuration>'].join('\n') }
}

/** The first entry is on line 2. */
export function capacity(
  entries: Record<string, string | number>,
  site?: Record<string, string | number>,
) {
  return imported(properties(entries, 'yarn.scheduler.capacity.'), site && properties(site))
}

export function fair(body: string, site?: Record<string, string | number>) {
  return imported(
    { name: 'f.xml', text: `<allocations>${body}</allocations>` },
    site && properties(site),
  )
}
