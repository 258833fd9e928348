import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import * as fc from 'fast-check'
import { afterAll, expect, test } from 'vitest'
import { parseConfig } from '../../src/cli/config/parse.ts'
import { readConfigFile } from '../../src/cli/config/read.ts'
import { configToYaml } from '../../src/protocol/config-text/yaml.ts'

const dir = mkdtempSync(join(tmpdir(), 'heddle-config-'))
afterAll(() => rmSync(dir, { recursive: true }))

function read(contents: string | Buffer) {
  writeFileSync(join(dir, 'c.yaml'), contents)
  return readConfigFile(join(dir, 'c.yaml'))
}

const parse = (text: string) => parseConfig({ name: 'c.yaml', text })

const YAML = `queues:
  007:
    weight: 2
    acl: {submit: {users: [007, 1e3, true, zoë]}}
  __proto__:
    order: fifo
    preemption: {mode: off, preemptible: no}
  idle:
`
const JSON_TEXT =
  '{"queues":{"007":{"weight":2,"acl":{"submit":{"users":["007","1e3","true","zoë"]}}},' +
  '"__proto__":{"order":"fifo","preemption":{"mode":"off","preemptible":false}},"idle":{}}}'

test.each([
  ['plain', YAML],
  ['with a byte order mark and CRLF', `\ufeff${YAML.replaceAll('\n', '\r\n')}`],
  ['with CR alone', YAML.replaceAll('\n', '\r')],
  ['in UTF-16', Buffer.from(`\ufeff${YAML}`, 'utf16le')],
  ['with other spellings', YAML.replace('fifo', 'FIFO').replace('weight: 2', 'weight: "2"')],
  ['as JSON with tabs', JSON.stringify(JSON.parse(JSON_TEXT), null, '\t')],
  ['as JSON with a trailing comma', JSON_TEXT.replace('"idle":{}', '"idle":{},')],
])('a configuration saved %s reads the same', async (_how, contents) => {
  expect(JSON.stringify(await read(contents))).toBe(JSON_TEXT)
})

test('anchors and merges work, and names in them stay text', () => {
  const team = { weight: 2, pool: '007' }
  expect(
    parse('queues:\n  a: &team {weight: 2, pool: 007}\n  b: {<<: *team, weight: 3}\n  c: *team'),
  ).toEqual({
    queues: { a: team, b: { ...team, weight: 3 }, c: team },
  })
  expect(parse('queues:\n  b: {<<: {pool: 007}}')).toEqual({ queues: { b: { pool: '007' } } })
})

const BOMB = Array.from(
  { length: 12 },
  (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n}, `.repeat(9)}]`,
).join('\n')

test.each([
  [
    'queues:\n  a:\n    garantee: 5%',
    ':3: queues.a: unknown setting "garantee"; did you mean guarantee?',
  ],
  ['queue:\n  a:', ':1: unknown setting "queue"; did you mean queues?'],
  ['queues:\n  a:\nweight: 3', ':3: misplaced setting "weight"'],
  [
    'timeouts:\n  nod: 1m\n  ap: 1m',
    ':2: timeouts: unknown setting "nod"; did you mean node?; unknown setting "ap"',
  ],
  ['queues:\n  __proto__:\n    max: {memory: 4X}', ':3: queues.__proto__.max.memory: expected MiB'],
  ['order: fair\ntimeouts: {node: 30}', ':2: timeouts.node: expected a duration'],
  ['queues:\n  a:\n  a:\n', ':3: "a" was given before'],
  ['queues:\n\ta: {}', ':2: indent with spaces'],
  ['order: fair\n---\norder: fifo', ':2: a second document'],
  ['{\n  // why\n  "order": "fair"\n}', ':2: a comment starts with #'],
  ['```yaml\norder: fair\n```', ':1: remove the ```'],
  ['acl:\n  submit: {users: [“ada”]}', ':2: replace the typographic quotes'],
  ['queues: &all\n  a: {queues: *all}', ':2: *all refers to the block that it is in'],
  [`l0: &l0 x\n${BOMB}`, 'expands to more than'],
  ['['.repeat(20_000), ':1: nested deeper than 64 levels'],
  ['# nothing yet\n', 'is empty'],
  [Buffer.from('acl:\n  submit: {users: [zoë]}', 'latin1'), ':2: this is not UTF-8'],
])('fault %# is named with its line', async (contents, message) => {
  await expect(read(contents)).rejects.toThrow(message)
})

test('what is printed reads back the same', async () => {
  const name = fc.oneof(
    fc.constantFrom('007', '__proto__', 'null', 'off', '1e3', '0x1F'),
    fc.stringMatching(/^[\w-]{1,8}$/),
  )
  const user = fc.oneof(name, fc.constantFrom('*', '<<', 'a, b', '~'), fc.string({ minLength: 1 }))
  const queue = fc.record({ acl: fc.record({ submit: fc.record({ users: fc.array(user) }) }) })
  await fc.assert(
    fc.property(fc.array(fc.tuple(name, queue)), (entries) => {
      const config = { queues: Object.fromEntries(entries) }
      expect(JSON.stringify(parse(configToYaml(config)))).toBe(JSON.stringify(config))
    }),
    { seed: 1, numRuns: 60 },
  )
})

test('any text is read, or refused by the name of its file', async () => {
  const piece = fc.constantFrom(
    'queues',
    'a',
    ': ',
    '\n',
    '  ',
    '{',
    '}',
    '[',
    ']',
    '&x ',
    '*x',
    '<<',
    '- ',
    '!!set ',
    '? ',
    '"',
    ',',
    '7',
  )
  await fc.assert(
    fc.property(fc.array(piece, { maxLength: 14 }), (pieces) => {
      try {
        parse(pieces.join(''))
      } catch (error) {
        expect((error as Error).message).toMatch(/^c\.yaml/)
      }
    }),
    { seed: 1, numRuns: 500, examples: [[['<<', ': ', '7']]] },
  )
})
