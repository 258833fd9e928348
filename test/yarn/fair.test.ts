import { expect, test } from 'vitest'
import { fair, imported, sample } from './support.ts'

const DRF = '<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>'
const queue = (name: string, body = '') => `<queue name="${name}">${body}</queue>`
const rules = (body: string) => `<queuePlacementPolicy>${body}</queuePlacementPolicy>`
const min = (text: string) => `<minResources>${text}</minResources>`
const max = (text: string) => `<maxResources>${text}</maxResources>`

test('a file with its yarn-site.xml', () => {
  expect(imported(sample('fair-scheduler.xml'), sample('yarn-site.xml')).config).toEqual({
    maxMasterPercent: 50,
    maxContainer: { memory: '32Gi', cpu: 4 },
    roundTo: { memory: '1Gi', cpu: 1 },
    timeouts: { node: '90s' },
    acl: { administer: { groups: ['ops'] } },
    preemption: { mode: 'guarantee', after: '1m' },
    queues: {
      prod: {
        guarantee: { memory: '64Gi', cpu: 32 },
        weight: 2.5,
        acl: { submit: { users: ['etl', 'zoë'], groups: ['ops'] } },
      },
      dev: {
        max: '50%',
        acl: { submit: { groups: ['ops', 'staff'] } },
        // A fifth of the cluster is two fifths of dev's half.
        queues: { ci: { max: '40%', order: 'fifo', maxRunningApps: 40 } },
        template: {},
      },
    },
    placement: [
      { queue: '{queue}', create: false, override: true },
      { queue: 'dev.{user}', override: true },
      { reject: true, override: true },
    ],
  })
})

test("with no rules, apps go to a queue of their user's name, made on demand", () => {
  expect(fair('').config).toMatchObject({
    template: {},
    placement: [{ queue: '{user}' }],
    preemption: { mode: 'off' },
  })
  const closed = {
    'yarn.scheduler.fair.allow-undeclared-pools': 'false',
    'yarn.scheduler.fair.user-as-default-queue': 'false',
  }
  const { config } = fair('', closed)
  expect(config.template).toBeUndefined()
  expect(config.placement?.at(-1)).toEqual({ queue: 'default', override: true })
})

test.each([
  ['2048 mb, 2 vcores', { memory: '2Gi', cpu: 2 }],
  ['2vcores,1500MB ', { memory: 1500, cpu: 2 }],
  ['\n  2048 mb,\n  2 vcores\n', { memory: '2Gi', cpu: 2 }],
  ['memory-mb=2048, vcores=2, yarn.io/gpu=1', { memory: '2Gi', cpu: 2, gpu: 1 }],
  ['memory-mb=2048', { memory: '2Gi' }],
  ['30.0%', '30%'],
  ['30% memory, 70% cpu', { memory: '30%', cpu: '70%' }],
  ['memory-mb=30%, vcores=70%', { memory: '30%', cpu: '70%' }],
  ['0 mb,0 vcores', { memory: 0, cpu: 0 }],
  ['150%', undefined],
])('the maximum %j is %j', (text, expected) => {
  expect(fair(queue('a', max(text))).queues.a?.max).toEqual(expected)
})

test.each([
  [
    queue('a', `\n${max('10 gb, 2 vcores')}`),
    /line 2: <maxResources> of root.a is "10 gb, 2 vcores"/,
  ],
  [queue('a', max('10,240 mb, 2 vcores')), /line 1: .*expected "2048 mb/],
  [queue('a', '<weight>much</weight>'), /<weight> of root.a is "much"/],
  [queue('a.b'), /must not be empty or hold a dot/],
  [`${queue('root')}\n${queue('b')}`, /line 2: the queue b must be inside root/],
  [rules('<rule name="primarygroup"/>'), /did you mean primaryGroup\?/],
  [rules('<rule name="nestedUserQueue"/>'), /needs a rule inside/],
])('%s is refused', (body, message) => {
  expect(() => fair(body)).toThrow(message)
})

test('the policy "fair" guarantees memory alone', () => {
  expect(fair(queue('a', min('4096 mb, 1 vcores'))).queues.a?.guarantee).toEqual({ memory: '4Gi' })
})

test('a maximum below the minimum is raised to it, as in YARN', () => {
  const { queues } = fair(DRF + queue('a', min('4096 mb, 1 vcores') + max('1024 mb, 8 vcores')))
  expect(queues.a?.max).toEqual({ memory: '4Gi', cpu: 8 })
})

test("a parent's guarantee rises to cover its children's, as far as its maximum allows", () => {
  const children = queue('x', min('4096 mb, 0 vcores')) + queue('y', min('4096 mb, 0 vcores'))
  const parent = min('1024 mb, 0 vcores') + children
  expect(fair(queue('a', parent)).queues.a?.guarantee).toEqual({ memory: '8Gi' })
  expect(fair(queue('a', max('2048 mb, 9 vcores') + parent)).queues.a).toMatchObject({
    guarantee: { memory: '2Gi' },
    queues: { x: { guarantee: { memory: '1Gi' } } },
  })
})

test('preemption needs both the switch and a timeout', () => {
  const body =
    queue('a', '<fairSharePreemptionTimeout>30</fairSharePreemptionTimeout>') +
    queue('b', '<allowPreemptionFrom>false</allowPreemptionFrom>')
  const { config, queues } = fair(body, { 'yarn.scheduler.fair.preemption': 'true' })
  expect(config.preemption).toEqual({ mode: 'off' })
  expect(queues.a?.preemption).toEqual({ mode: 'fair', after: '30s' })
  expect(queues.b?.preemption).toEqual({ preemptible: false })
  expect(fair(body).queues.a?.preemption?.mode).toBeUndefined()
})

test('a queue made on demand is as closed as its parent, and under maxChildResources', () => {
  const root = `<aclSubmitApps>ann</aclSubmitApps><maxChildResources>1024 mb, 1 vcores</maxChildResources>${queue('open', '<aclSubmitApps>*</aclSubmitApps>')}`
  expect(fair(queue('root', root)).config.template).toEqual({
    max: { memory: '1Gi', cpu: 1 },
    acl: { submit: { users: ['ann'] } },
  })
})

test('limits on apps', () => {
  const { config } = fair(
    '<queueMaxAppsDefault>9</queueMaxAppsDefault><userMaxAppsDefault>2</userMaxAppsDefault><user name="ann"><maxRunningApps>5</maxRunningApps></user>',
  )
  expect(config).toMatchObject({
    maxRunningApps: 9,
    maxRunningAppsPerUser: 2,
    users: { ann: { maxRunningApps: 5 } },
  })
})

test.each([
  ['<wieght>2</wieght>', 'did you mean weight?'],
  ['<userMaxAppsDefault>2</userMaxAppsDefault>', 'it belongs directly in <allocations>'],
  ['<reservation/>', 'no advance reservations'],
  ['<weight>1</weight><weight>2</weight>', 'a later element of this name replaces it'],
])('%s in a queue is listed', (body, reason) => {
  expect(fair(queue('a', body)).report).toMatch(
    new RegExp(`${reason.replace('?', '\\?')}\n {2}f.xml:1 <`),
  )
})
