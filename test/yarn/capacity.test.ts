import { describe, expect, test } from 'vitest'
import { runOnHeddle } from '../../bench/yarn/oracle/heddle.ts'
import { capacity, imported, sample } from './support.ts'

const TWO = { 'root.queues': 'a,b', 'root.a.capacity': 60, 'root.b.capacity': 40 }
const DOMINANT = {
  'resource-calculator': 'org.apache.hadoop.yarn.util.resource.DominantResourceCalculator',
}

test.each(['capacity-scheduler.xml', 'ambari.txt', 'scheduler-conf.json'])(
  '%s gives the same short configuration',
  (name) => {
    expect(imported(sample(name)).config).toEqual({
      maxMasterPercent: 10,
      acl: { administer: { groups: ['ops'] } },
      preemption: { mode: 'off' },
      queues: {
        prod: {
          guarantee: '62.5%',
          weight: 62.5,
          order: 'fifo',
          userLimit: { factor: 2 },
          acl: { submit: { users: ['etl', 'zoë'], groups: ['ops'] } },
        },
        dev: {
          guarantee: '37.5%',
          max: '50%',
          weight: 37.5,
          userLimit: { factor: 1, minPercent: 25 },
          acl: { submit: { groups: ['ops', 'staff'] } },
        },
      },
      placement: [
        { user: 'etl', queue: 'prod' },
        { group: 'staff', queue: 'dev' },
      ],
    })
  },
)

describe('shares', () => {
  test("YARN's defaults are written out, and its default calculator shares memory alone", () => {
    expect(
      capacity({ ...TWO, 'root.a.maximum-capacity': 80, 'root.b.maximum-capacity': -1 }).config,
    ).toEqual({
      order: 'fifo',
      userLimit: { factor: 1 },
      maxMasterPercent: 10,
      preemption: { mode: 'off' },
      queues: {
        a: { guarantee: { memory: '60%' }, max: { memory: '80%' }, weight: 60 },
        b: { guarantee: { memory: '40%' }, weight: 40 },
      },
    })
  })

  test('weights become guarantees that never pass 100%', () => {
    const { queues } = capacity({
      ...DOMINANT,
      'root.queues': 'a,b',
      'root.a.capacity': '2w',
      'root.b.capacity': '1w',
    })
    expect(queues).toEqual({
      a: { guarantee: '66.6666%', weight: 2 },
      b: { guarantee: '33.3333%' },
    })
  })

  test("absolute resources keep YARN's units, in which G is a power of ten", () => {
    const { queues } = capacity({
      ...DOMINANT,
      'root.queues': 'a,b',
      'root.a.capacity': '[memory=10G,vcores=4]',
      'root.b.capacity': '[memory=8Gi, vcores=2, yarn.io/gpu=1]',
    })
    expect(queues.a?.guarantee).toEqual({ memory: 9536, cpu: 4 })
    expect(queues.b?.guarantee).toEqual({ memory: '8Gi', cpu: 2, gpu: 1 })
  })

  test('notations mix resource by resource outside legacy mode', () => {
    const mixed = {
      ...DOMINANT,
      'root.queues': 'a,b',
      'root.a.capacity': '[memory=25%,vcores=3w]',
      'root.b.capacity': '1w',
    }
    const { queues } = capacity({ ...mixed, 'legacy-queue-mode.enabled': 'false' })
    expect(queues.a?.guarantee).toEqual({ memory: '25%', cpu: '75%' })
    expect(queues.b?.guarantee).toEqual({ memory: '75%', cpu: '25%' })
    expect(() => capacity(mixed)).toThrow(/line 5: .* mix notations/)
  })

  test('percentages and weights share what absolute siblings leave', () => {
    const nodes = [{ memory: 1280 * 1024, cpu: 1280 }]
    const { queues } = runOnHeddle(imported(sample('mixed.txt')).config, {
      nodes,
      apps: [],
      site: {},
    })
    const cpus = ['fixed', 'most', 'rest'].map(
      (name) => queues?.[`root.${name}`]?.['']?.guarantee.cpu,
    )
    expect(cpus).toEqual([256, 768, 256])
  })

  test('a guarantee is cut to its maximum only if it passes it in the whole cluster', () => {
    const nested = { ...DOMINANT, ...TWO, 'root.b.queues': 'x', 'root.b.x.capacity': 100 }
    expect(
      capacity({ ...nested, 'root.b.x.maximum-capacity': 50 }).queues.b?.queues?.x?.guarantee,
    ).toBe('100%')
    expect(
      capacity({ ...nested, 'root.b.x.maximum-capacity': 20 }).queues.b?.queues?.x?.guarantee,
    ).toBe('50%')
  })

  test("children of a queue with no capacity get none of their grandparent's", () => {
    const { queues } = capacity({
      ...TWO,
      'root.a.capacity': 0,
      'root.b.capacity': 100,
      'root.a.queues': 'x',
      'root.a.x.capacity': 100,
    })
    expect(queues.a).toEqual({ weight: 0, queues: { x: {} } })
  })

  test('a label is a pool, closed to queues that may not use it', () => {
    const { config, queues } = capacity({
      ...DOMINANT,
      ...TWO,
      'root.a.accessible-node-labels': 'gpu',
      'root.a.accessible-node-labels.gpu.capacity': 100,
      'root.a.default-node-label-expression': 'gpu',
      'root.b.accessible-node-labels': ' ',
    })
    expect(config.pools).toEqual({ gpu: {} })
    expect(queues.a).toMatchObject({ pool: 'gpu', pools: { gpu: { guarantee: '100%' } } })
    expect(queues.b?.pools).toEqual({ gpu: { max: '0%' } })
  })

  test.each([
    [{ 'root.b.capacity': 30 }, /line 4: .*add up to 90, not 100 \(a 60, b 30\)/],
    [{ 'root.b.capacity': '40%' }, /line 4: .*root.b.capacity is "40%"; expected a number/],
    [{ 'root.b.capacity': '39,5' }, /line 4: .*"39,5"/],
    [{ 'root.acl_submit_applications': '\u00a0ops' }, /line 5: .*not no-break ones/],
    [{ 'root.a.state': 'paused' }, /line 5: .*RUNNING or STOPPED/],
    [{ 'queue-mappings': 'u:x:nowhere' }, /line 5: .*"nowhere", which is no leaf/],
    [{ 'root.queues': '' }, /line \d: .*root.queues is not set/],
  ])('%o is refused with its line, as YARN refuses it', (change, message) => {
    expect(() => capacity({ ...TWO, ...change })).toThrow(message)
  })
})

describe('ACLs', () => {
  const submitters = (acl: string) =>
    capacity({
      ...TWO,
      'root.acl_submit_applications': ' ',
      'root.a.acl_submit_applications': acl,
      'root.b.acl_submit_applications': '*',
    }).queues.a?.acl?.submit

  test.each([
    ['ann,bo ops', { users: ['ann', 'bo'], groups: ['ops'] }],
    [' ops', { groups: ['ops'] }],
    ['ann ', { users: ['ann'] }],
    ['ann, bo', { users: ['ann'], groups: ['bo'] }],
    ['ann,*', { users: ['ann'] }],
    [' ', {}],
    ['* ', undefined],
  ])('%j admits %j', (acl, people) => {
    expect(submitters(acl)).toEqual(people)
  })

  test('a leaf admits those named above it too', () => {
    const { queues } = capacity({
      ...TWO,
      'root.acl_submit_applications': 'yarn',
      'root.a.acl_submit_applications': 'ann',
    })
    expect(queues.a?.acl?.submit).toEqual({ users: ['yarn', 'ann'] })
    expect(queues.b?.acl?.submit).toEqual({ users: ['yarn'] })
  })

  test('a list under an open root is enforced, with a note', () => {
    const { queues, report } = capacity({ ...TWO, 'root.a.acl_submit_applications': 'ann' })
    expect(queues.a?.acl?.submit).toEqual({ users: ['ann'] })
    expect(queues.b?.acl).toBeUndefined()
    expect(report).toMatch(/YARN let everyone in.*\n {2}c.xml:5 /)
  })

  test("an editor that trims Ambari's text does not open root", () => {
    const text = sample('ambari.txt').text.replace(/ +$/gm, '')
    expect(imported({ name: 'a.txt', text }).config).toEqual(imported(sample('ambari.txt')).config)
  })
})

describe('placement and templates', () => {
  test('a mapping finds a leaf by its last name, and falls back to default', () => {
    const { config } = capacity({
      'root.queues': 'default,team',
      'root.default.capacity': 50,
      'root.team.capacity': 50,
      'root.team.queues': 'etl',
      'root.team.etl.capacity': 100,
      'queue-mappings': 'g:data:etl, u:%user:%user',
      'queue-mappings-override.enable': 'true',
    })
    expect(config.placement).toEqual([
      { group: 'data', queue: 'team.etl', override: true },
      { queue: '{user}', override: true },
      { queue: 'team.{user}', override: true },
      { queue: 'default', override: true },
    ])
  })

  test('JSON rules and flexible auto-creation', () => {
    const { config, queues } = imported(sample('weights.txt'))
    expect(config.placement).toEqual([
      { user: 'banned', reject: true },
      { group: 'data', queue: 'prod.etl' },
      { queue: 'users.{user}' },
      { reject: true },
    ])
    expect(queues.users).toEqual({
      guarantee: '25%',
      max: '50%',
      maxMasterPercent: 100,
      template: {},
    })
  })

  test('a legacy template keeps its capacity and settings', () => {
    const { queues } = capacity({
      ...DOMINANT,
      ...TWO,
      'root.a.auto-create-child-queue.enabled': 'true',
      'root.a.leaf-queue-template.capacity': 10,
      'root.a.leaf-queue-template.max-parallel-apps': 3,
    })
    expect(queues.a?.template).toEqual({ guarantee: '10%', maxRunningApps: 3 })
  })
})

test('a child may lift what its parent set', () => {
  const { queues } = capacity({
    ...TWO,
    'root.disable_preemption': 'true',
    'root.maximum-application-lifetime': 5400,
    'root.user-settings.ann.weight': 2,
    'root.b.disable_preemption': 'false',
    'root.b.maximum-application-lifetime': 0,
    'root.b.user-limit-factor': -1,
  })
  expect(queues.a).toMatchObject({
    preemption: { preemptible: false },
    maxLifetime: '90m',
    userLimit: { factor: 1, weights: { ann: 2 } },
  })
  expect(queues.b).toEqual({
    guarantee: { memory: '40%' },
    weight: 40,
    userLimit: { weights: { ann: 2 } },
  })
})

test('yarn-site.xml brings preemption, sizes and timeouts, and its values are never printed', () => {
  const { config, report } = imported(sample('capacity-scheduler.xml'), sample('yarn-site.xml'))
  expect(config).toMatchObject({
    preemption: { mode: 'guarantee', after: '3s' },
    roundTo: { memory: '1Gi', cpu: 1 },
    maxContainer: { memory: '32Gi', cpu: 4 },
    timeouts: { node: '90s' },
  })
  expect(report).toContain('yarn.resourcemanager.zk-auth')
  expect(report).not.toContain('hunter2')
})

test.each([
  ['root.a.maximum-capactiy', 'did you mean maximum-capacity?'],
  ['root.a.max-capacity', 'did you mean maximum-capacity?'],
  ['root.a.acl_submit_aplications', 'did you mean acl_submit_applications?'],
  ['a.user-limit-factor', 'did you mean yarn.scheduler.capacity.root.a.user-limit-factor?'],
  ['root.A.user-limit-factor', 'not listed in root.queues; did you mean a?'],
  ['queue-mapings', 'did you mean queue-mappings?'],
  ['root.a.reservable', 'not supported: Heddle has no advance reservations'],
  ['node-locality-delay', 'not needed: Heddle waits for preferred nodes by time'],
  ['root.a.leaf-queue-template.capacity', 'makes no queues on demand'],
])('%s is listed with its line and a reason', (key, reason) => {
  const { notes, report } = capacity({ ...TWO, [key]: 5 })
  expect(notes).toContainEqual(
    expect.objectContaining({ key: `yarn.scheduler.capacity.${key}`, line: 5 }),
  )
  expect(report).toContain(reason)
})

test('any name is a queue', () => {
  const { queues, report } = capacity({
    'root.queues': '__proto__,r&amp;d',
    'root.__proto__.capacity': 50,
    'root.r&amp;d.capacity': 50,
  })
  expect(Object.keys(queues)).toEqual(['__proto__', 'r_d'])
  expect(report).toContain('renamed r_d')
})
