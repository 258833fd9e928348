import { describe, expect, test } from 'vitest'
import { ADMIN, gb, World } from './world.ts'

const person = (user, groups = []) => ({ user, groups, isAdmin: false })
const finish = (world, app) => world.run({ type: 'finishApp', app: app.id, status: 'succeeded' })

describe('placement rules', () => {
  const config = {
    queues: { default: {}, etl: {}, ops: {}, users: { template: { max: '10%' } } },
    placement: [
      { user: 'guest*', reject: true, override: true },
      { name: 'etl-*-daily', queue: 'etl' },
      { group: '*', queue: '{group}' },
      { user: '*.*', queue: 'users.{user}' },
    ],
  }

  test.each([
    [{ name: 'etl-sales-daily' }, 'root.etl'],
    [{ groups: ['ops'] }, 'root.ops'],
    [{ groups: ['unknown'] }, 'root.default'],
    [{ user: 'ann.lee' }, 'root.users.ann_dot_lee'],
    [{ user: 'zoë.a' }, 'root.users.zo_eb__dot_a'],
    [{ user: 'ann.lee', queue: 'ops' }, 'root.ops'],
  ])('%j goes to %s', (submission, path) => {
    expect(new World(config).app(undefined, submission).view.queue).toBe(path)
  })

  test('a rule may reject, and an unknown or parent queue is refused', () => {
    const world = new World(config)
    expect(world.refusal(() => world.app('ops', { user: 'guest7' })).code).toBe('forbidden')
    for (const queue of ['nope', 'users', 'users.a.b', 'ops.', 'users.a b']) {
      expect(world.refusal(() => world.app(queue)).code).toBe('unknownQueue')
    }
  })

  test('a queue is made from its template, and removed when it is empty', () => {
    const world = new World(config).nodes(1, 100)
    const app = world.app('users.bob').ask(50, 1)
    expect([app.count, world.restart('snapshot').queue('users.bob').dynamic]).toEqual([10, true])
    finish(world, app)
    expect(() => world.queue('users.bob')).toThrow('no queue')
  })
})

describe('ACLs', () => {
  const queues = {
    lab: {
      acl: { submit: { groups: ['lab'] }, administer: { users: ['head'] } },
      queues: { open: {}, locked: { acl: { submit: { users: ['alice'] } } } },
    },
  }

  test('restricting a child really restricts it, and a parent restricts its children', () => {
    const world = new World({ queues, acl: { submit: { users: ['*'] } } })
    world.app('lab.locked', { groups: ['lab'] })
    world.app('lab.open', { user: 'bob', groups: ['lab'] })
    expect(
      world.refusal(() => world.app('lab.locked', { user: 'bob', groups: ['lab'] })).code,
    ).toBe('forbidden')
    expect(world.refusal(() => world.app('lab.locked')).code).toBe('forbidden')
  })

  test("only its owner or a queue's administrator may kill an app", () => {
    const world = new World({ queues })
    const kill = (by) => world.run({ type: 'killApp', app: 'app-1', by })
    world.app('lab.open', { groups: ['lab'] })
    expect(world.refusal(() => kill(person('bob', ['lab']))).code).toBe('forbidden')
    expect(kill(person('head')).state).toBe('killed')
  })
})

describe('limits on apps', () => {
  test.each([
    [{ queues: { q: { maxRunningApps: 1 } } }, 'runningApps'],
    [{ queues: { q: { maxRunningAppsPerUser: 1 } } }, 'userRunningApps'],
    [{ queues: { q: {} }, users: { alice: { maxRunningApps: 1 } } }, 'userRunningApps'],
  ])('under %j, apps wait and start by priority', (config, blocker) => {
    const world = new World(config).nodes(1, 8)
    const [first, second, urgent] = [0, 0, 1].map((priority) =>
      world.app('q', { priority }).ask(1, 1),
    )
    expect([second.view.state, second.blockers]).toEqual(['waiting', [blocker]])
    finish(world.restart('snapshot'), first)
    expect([second.count, urgent.count]).toEqual([0, 1])
  })

  test('app masters run as jobs cannot fill a queue', () => {
    const world = new World().nodes(1, 8)
    const jobs = [0, 1, 2].map(() =>
      world.job({ master: true, resources: { memory: '2G', cpu: 0 } }),
    )
    expect([jobs.map(({ count }) => count), jobs[2].blockers]).toEqual([[1, 1, 0], ['masterShare']])
    world.exits(jobs[0].ids[0])
    expect(jobs[2].count).toBe(1)
  })

  test('sizes are capped, and rounded only on request', () => {
    const world = new World({ maxContainer: { memory: '4G' }, roundTo: { memory: '1G' } }).nodes(
      1,
      8,
    )
    const app = world.app().ask(1, { memory: 1500 }).ask(1, 5)
    expect(app.events).toMatchObject([
      { resources: { memory: 2048 } },
      { code: 'tooLarge', ask: 'k1' },
    ])
  })

  test('an app is killed at the end of its lifetime', () => {
    const world = new World({ maxLifetime: '1h' }).nodes(1, 8)
    const app = world.app().ask(1, 1)
    world.after('1h')
    expect(app.view).toMatchObject({ state: 'killed', containers: 0 })
  })
})

describe('changing queues and apps', () => {
  test('a stopped queue takes no new apps, and drains', () => {
    const world = new World({ queues: { p: { queues: { q: {} } } } }).nodes(1, 8)
    const app = world.app('p.q')
    world.configure({ queues: { p: { state: 'stopped', queues: { q: {} } } } })
    expect(world.refusal(() => world.app('p.q')).code).toBe('queueStopped')
    expect([app.ask(1, 1).count, world.queue('p.q').state]).toEqual([1, 'draining'])
    finish(world, app)
    expect(world.queue('p.q').state).toBe('stopped')
  })

  test('a moved app takes its use along, if it fits', () => {
    const queues = { a: { max: '50%' }, b: {}, tiny: { max: '10%' } }
    const world = new World({ queues }).nodes(1, 10)
    const app = world.app('a').ask(8, 1)
    const move = (queue) =>
      world.run({ type: 'changeApp', app: app.id, change: { queue }, by: ADMIN })
    expect(world.refusal(() => move('tiny')).code).toBe('queueFull')
    move('b')
    expect([gb(world.restart().queue('a').used), gb(world.queue('b').used)]).toEqual([0, 8])
  })

  test('a new priority changes the line at once', () => {
    const world = new World({ order: 'fifo' })
    const [first, second] = [0, 1].map(() => world.app().ask(1, 1))
    world.run({ type: 'changeApp', app: second.id, change: { priority: 1 }, by: person('alice') })
    expect([first, second].map(({ explanation }) => explanation[0].placeInLine)).toEqual([2, 1])
    world.nodes(1, 1)
    expect([first.count, second.count]).toEqual([0, 1])
  })
})
