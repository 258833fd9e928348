import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { LIMITS } from '../../src/protocol/limits.ts'
import { isYarnFile } from '../../src/yarn/import.ts'
import { heddleBin } from '../support/server.ts'
import { capacity, imported, SAMPLES, sample } from './support.ts'

const FORMS = ['capacity-scheduler.xml', 'ambari.txt', 'scheduler-conf.json', 'fair-scheduler.xml']
const read = (text: string) => imported({ name: 'f', text })

describe.each(FORMS)('%s', (name) => {
  const { text } = sample(name)

  test.each<[string, string]>([
    ['CRLF', text.replaceAll('\n', '\r\n')],
    ['CR', text.replaceAll('\n', '\r')],
    ['a byte order mark', `\ufeff${text}`],
    ['blank lines first', `\n\n  ${text}`],
    ['no last line end', text.trimEnd()],
  ])('reads the same with %s', (_, variant) => {
    expect(isYarnFile(variant)).toBe(true)
    expect(read(variant).config).toEqual(read(text).config)
  })
})

test("Heddle's own configuration is not taken for YARN's", () => {
  for (const text of [
    '{}',
    '{"queues": {"property": {}}}',
    'queues:\n  a: {}\n# yarn.scheduler.x=1',
    '',
  ]) {
    expect(isYarnFile(text)).toBe(false)
  }
})

test("spaces around = are layout, but a further one still means an ACL's groups", () => {
  const { text } = sample('ambari.txt')
  expect(read(text.replaceAll('=', ' = ')).config).toEqual(read(text).config)
})

test('the last of two settings holds, unless the first is final', () => {
  const twice = (first: string) =>
    sample('capacity-scheduler.xml').text.replace(
      '<configuration>',
      `$&<property><name>yarn.scheduler.capacity.root.dev.maximum-capacity</name><value>90</value>${first}</property>`,
    )
  expect(read(twice('')).queues.dev?.max).toBe('50%')
  expect(read(twice('<final>true</final>')).queues.dev?.max).toBe('90%')
})

test('variables come from the files, and never from the environment', () => {
  const withCapacity = (name: string) => ({ 'root.queues': 'a', 'root.a.capacity': `\${${name}}` })
  expect(capacity(withCapacity('all'), { all: 100 }).queues.a?.guarantee).toEqual({
    memory: '100%',
  })
  expect(() => capacity(withCapacity('env.HOME'))).toThrow(/line 3: .*is not set in these files/)
  expect(() => capacity(withCapacity('yarn.scheduler.capacity.root.a.capacity'))).toThrow(
    /without end/,
  )
})

test.each<[string, string, RegExp]>([
  [
    'an outside entity',
    `<!DOCTYPE a [<!ENTITY x SYSTEM "${join(SAMPLES, 'ambari.txt')}">]>\n<allocations>&x;</allocations>`,
    /line 2: .*entities are never expanded/,
  ],
  [
    'nested entities',
    '<!DOCTYPE a [<!ENTITY x "x"><!ENTITY y "&x;&x;">]><allocations>&y;</allocations>',
    /never expanded/,
  ],
  ['an include', '<configuration><xi:include href="x.xml"/></configuration>', /is not followed/],
  ['deep XML', '<a>'.repeat(100_000), /nest more than 64/],
  ['deep JSON', '['.repeat(100_000), /nests too deep/],
  [
    'deep queues',
    `<allocations>${'<queue name="a">'.repeat(17)}${'</queue>'.repeat(17)}</allocations>`,
    /more than 16 deep/,
  ],
  ['a huge file', ' '.repeat(LIMITS.yarnFileBytes + 1), /over 16 MiB/],
  ['an unclosed tag', '<configuration>\n<property>\n', /line 3: .*unclosed tag: property/],
  ['broken JSON', '{"property": [\n{"name" "a"}]}', /line 2: the JSON is malformed/],
  ['another kind of XML', '<project/>', /expected <configuration> or <allocations>/],
  ['prose', 'hello', /line 1: expected key=value/],
  ['nothing', '\n', /is empty/],
])('%s is refused', (_, text, message) => {
  expect(() => read(text)).toThrow(message)
})

describe('heddle import', () => {
  const run = (args: string[], input?: Buffer) =>
    spawnSync(process.execPath, [heddleBin(), 'import', ...args], {
      cwd: SAMPLES,
      encoding: 'utf8',
      input,
    })

  test('prints the configuration, and what did not carry over on standard error', () => {
    const { status, stdout, stderr } = run(['fair-scheduler.xml', '--site', 'yarn-site.xml'])
    expect(status).toBe(0)
    expect(parse(stdout)).toEqual(
      imported(sample('fair-scheduler.xml'), sample('yarn-site.xml')).config,
    )
    expect(stderr).toContain('yarn-site.xml:20 yarn.resourcemanager.zk-auth')
  })

  test('reads UTF-16 from standard input, and prints JSON', () => {
    const { stdout } = run(
      ['-', '--json'],
      Buffer.from(`\ufeff${sample('ambari.txt').text}`, 'utf16le'),
    )
    expect(JSON.parse(stdout)).toEqual(imported(sample('ambari.txt')).config)
  })

  test('a refusal is one line, and prints no configuration', () => {
    const { status, stdout, stderr } = run(['-'], Buffer.from('<allocations>\n<queue>'))
    expect({ status, stdout }).toEqual({ status: 1, stdout: '' })
    expect(stderr).toMatch(/^heddle: standard input, line 2: the XML is malformed: .*\n$/)
  })
})
