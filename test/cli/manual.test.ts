import { existsSync, globSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Command } from 'commander'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { COMMANDS } from '../../src/cli/commands.ts'
import { parseConfig } from '../../src/cli/config/parse.ts'
import { withRunOptions } from '../../src/cli/jobs/flags.ts'
import { ClusterConfig } from '../../src/protocol/config.ts'
import { ROOT } from '../support/build.ts'

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8')

function missingFrom(path: string, names: string[]) {
  const spans = read(path).match(/```.*?```|`.*?`/gs)!
  const words = new Set(spans.join(' ').split(/[^\w-]+/))
  return names.filter((name) => !words.has(name))
}

test('the page on the command line names every command, and every flag of run', () => {
  const commands = Object.values(COMMANDS).flatMap((entries) => entries.map(([name]) => name))
  const flags = withRunOptions(new Command()).options.map(({ long }) => long!)
  expect(missingFrom('docs/cli.md', [...commands, ...flags])).toEqual([])
})

test('the page on configuration names every setting, and its examples can be read', () => {
  const settings: string[] = []
  z.toJSONSchema(ClusterConfig, {
    unrepresentable: 'any',
    override: ({ jsonSchema }) => void settings.push(...Object.keys(jsonSchema.properties ?? {})),
  })
  expect(settings).toContain('minPercent')
  expect(missingFrom('docs/configuration.md', settings)).toEqual([])

  const examples = [...read('docs/configuration.md').matchAll(/^```yaml\n(.*?)^```/gms)]
  expect(examples).not.toEqual([])
  for (const [, text] of examples)
    expect(parseConfig({ name: 'example', text: text! })).toHaveProperty('queues')
})

test('every link within the manual leads to a file, and to a heading in it', () => {
  const anchorsOf = (path: string) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading!
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const links = globSync(['README.md', 'docs/*.md'], { cwd: ROOT }).flatMap((page) =>
    [...read(page).matchAll(/\]\(([^:#)]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? join(dirname(page), file) : page,
      anchor,
    })),
  )
  expect(links).not.toEqual([])
  const broken = links.filter(
    ({ target, anchor }) =>
      !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
  )
  expect(broken).toEqual([])
})
