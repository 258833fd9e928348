import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import type { QueueConfig } from '../../src/protocol/config.ts'
import { Refusal } from '../../src/protocol/problems.ts'
import { importYarn } from '../../src/yarn/import.ts'
import { capacity, imported, properties, sample } from './support.ts'

const RUNS = { seed: 1, numRuns: Number(process.env.PROPERTY_RUNS ?? 200) }
const PREFIX = 'yarn.scheduler.capacity.'

/** The import is refused in words, or it gives a configuration that a cluster takes. */
function expectSound(text: string) {
  try {
    importYarn({ name: 'f', text })
  } catch (error) {
    expect(error).toBeInstanceOf(Refusal)
    expect((error as Refusal).message).toMatch(/^f(, line \d+)?: /)
    return
  }
  imported({ name: 'f', text })
}

test.each([
  'capacity-scheduler.xml',
  'ambari.txt',
  'scheduler-conf.json',
  'fair-scheduler.xml',
  'weights.txt',
  'mixed.txt',
])('damage to %s is refused in words or survived', async (name) => {
  const { text } = sample(name)
  const patch = fc.oneof(
    fc.string({ maxLength: 3 }),
    fc.constantFrom('<', '"', '\n', '=', '.', '-', '9', '%', ',', '\0', '__proto__'),
  )
  const edits = fc.array(fc.tuple(fc.nat(text.length), fc.nat(4), patch), {
    minLength: 1,
    maxLength: 3,
  })
  await fc.assert(
    fc.property(edits, (list) => {
      expectSound(
        list.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), text),
      )
    }),
    RUNS,
  )
})

const PATHS = [
  'root',
  'root.a',
  'root.b',
  'root.a.x',
  'root.a.y',
  'root.b.leaf-queue-template',
  'root.a.auto-queue-creation-v2.template',
]
const share = fc.constantFrom(
  '0',
  '30',
  '70',
  '100',
  '1w',
  '0w',
  '3w',
  '[memory=4096,vcores=2]',
  '[memory=1024]',
  '[memory=50%,vcores=2w]',
  '[memory=8192,vcores=10%,gpu=1]',
)
const ceiling = fc.constantFrom('-1', '0', '20', '100', '[memory=2048,vcores=1]', '[memory=10%]')
const setting = fc.oneof(
  fc.tuple(fc.constantFrom('capacity', 'accessible-node-labels.g.capacity'), share),
  fc.tuple(
    fc.constantFrom('maximum-capacity', 'accessible-node-labels.g.maximum-capacity'),
    ceiling,
  ),
  fc.tuple(
    fc.constantFrom('accessible-node-labels', 'default-node-label-expression'),
    fc.constantFrom('g', ' ', '*'),
  ),
  fc.tuple(
    fc.constantFrom(
      'auto-create-child-queue.enabled',
      'auto-queue-creation-v2.enabled',
      'disable_preemption',
    ),
    fc.constant('true'),
  ),
  fc.tuple(
    fc.constantFrom(
      'user-limit-factor',
      'minimum-user-limit-percent',
      'maximum-am-resource-percent',
      'maximum-applications',
      'maximum-application-lifetime',
      'user-settings.u.weight',
    ),
    fc.constantFrom('-1', '0', '2', '1000'),
  ),
)
const TREE = { 'root.queues': 'a,b', 'root.a.queues': 'x,y', 'legacy-queue-mode.enabled': 'false' }

test('any mix of capacity settings gives a configuration that a cluster takes', async () => {
  const mapping = fc.constantFrom(
    '',
    'u:%user:b.%user',
    'u:%user:a.%primary_group.%user',
    'g:g:x',
    'u:u:b.new',
    'u:u:a.p.q',
    'u:u:%nonsense',
  )
  await fc.assert(
    fc.property(
      fc.array(fc.tuple(fc.constantFrom(...PATHS), setting), { maxLength: 25, size: 'max' }),
      fc.boolean(),
      mapping,
      (list, isDominant, mappings) => {
        const entries = Object.fromEntries(
          list.map(([path, [key, value]]) => [`${path}.${key}`, value]),
        )
        const calculator = isDominant ? 'DominantResourceCalculator' : ''
        expectSound(
          properties(
            { ...TREE, ...entries, 'resource-calculator': calculator, 'queue-mappings': mappings },
            PREFIX,
          ).text,
        )
      },
    ),
    RUNS,
  )
})

test('any tree of fair queues gives a configuration that a cluster takes', async () => {
  const amount = fc.constantFrom(
    '0 mb, 0 vcores',
    '1024 mb, 9 vcores',
    '9000 mb, 1 vcores',
    'memory-mb=5000',
    '30%',
    '10% memory, 90% cpu',
  )
  const field = fc
    .oneof(
      fc.tuple(
        fc.constantFrom(
          'minResources',
          'maxResources',
          'maxChildResources',
          'maxContainerAllocation',
        ),
        amount,
      ),
      fc.tuple(
        fc.constantFrom('weight', 'maxAMShare', 'maxRunningApps', 'minSharePreemptionTimeout'),
        fc.constantFrom('-1', '0', '7'),
      ),
      fc.tuple(fc.constant('schedulingPolicy'), fc.constantFrom('fair', 'drf', 'fifo')),
    )
    .map(([tag, value]) => `<${tag}>${value}</${tag}>`)
  const body = (depth: number): fc.Arbitrary<string> => {
    const child = () =>
      fc
        .tuple(fc.constantFrom('a', 'b', 'default', 'root'), body(depth - 1))
        .map(([name, inner]) => `<queue name="${name}">${inner}</queue>`)
    return fc
      .array(depth > 0 ? fc.oneof(field, child()) : field, { maxLength: 5 })
      .map((parts) => parts.join(''))
  }
  const plain = fc
    .tuple(
      fc.constantFrom(
        'specified',
        'user',
        'primaryGroup',
        'default',
        'default" queue="a.b',
        'reject',
      ),
      fc.boolean(),
    )
    .map(([name, create]) => `<rule name="${name}" create="${create}"/>`)
  const rules = fc.array(
    fc.oneof(
      plain,
      plain.map((inner) => `<rule name="nestedUserQueue">${inner}</rule>`),
    ),
    { minLength: 1, maxLength: 3 },
  )
  await fc.assert(
    fc.property(body(3), rules, (queues, policy) => {
      expectSound(
        `<allocations><queue name="root">${queues}</queue><queuePlacementPolicy>${policy.join('')}</queuePlacementPolicy></allocations>`,
      )
    }),
    RUNS,
  )
})

test('whoever may submit could in YARN too', async () => {
  const acl = fc.option(
    fc.string({ unit: fc.constantFrom('u', 'g', 'x', ' ', ',', '*'), minLength: 1, maxLength: 5 }),
    { nil: undefined },
  )
  // Hadoop's AccessControlList, for the user u in the group g.
  const yarnAdmits = (text: string) => {
    const [, users = '', groups = ''] = /^([^ ]*) ?(.*)$/.exec(text) ?? []
    const has = (list: string, name: string) =>
      list.trim() === '*' || list.split(',').some((one) => one.trim() === name)
    return has(users, 'u') || has(groups, 'g')
  }
  const heddleAdmits = (queue: QueueConfig | undefined) => {
    const people = queue?.acl?.submit
    return (
      !people ||
      people.users?.includes('u') ||
      people.users?.includes('*') ||
      people.groups?.includes('g')
    )
  }
  await fc.assert(
    fc.property(acl, acl, acl, acl, (root, a, x, y) => {
      const given = Object.entries({ root, 'root.a': a, 'root.a.x': x, 'root.a.y': y }).flatMap(
        ([path, text]) => (text ? [[`${path}.acl_submit_applications`, text]] : []),
      )
      const { config, queues } = capacity({ ...TREE, ...Object.fromEntries(given) })
      const isAdmitted = [config as QueueConfig, queues.a, queues.a?.queues?.x].every(heddleAdmits)
      if (isAdmitted) expect([root ?? '*', a ?? ' ', x ?? ' '].some(yarnAdmits)).toBe(true)
    }),
    RUNS,
  )
})

test('no unknown key is dropped in silence', async () => {
  const word = fc.constantFrom(
    'root',
    'a',
    'x',
    'zz',
    'queue',
    'size',
    'template',
    'accessible-node-labels',
    'user-settings',
    'user',
    '*',
  )
  await fc.assert(
    fc.property(fc.array(word, { maxLength: 5 }), (words) => {
      const key = [...words, 'oddity'].join('.')
      expect(capacity({ ...TREE, [key]: 1 }).notes.map((note) => note.key)).toContain(PREFIX + key)
    }),
    RUNS,
  )
})
