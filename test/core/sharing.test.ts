import { describe, expect, test } from 'vitest'
import { validateConfig } from '../../src/core/index.ts'
import { ClusterConfig } from '../../src/protocol/config.ts'
import { gb, World } from './world.ts'

/** Every queue asks for plenty before a 100 GB node joins. Returns what each then has. */
function settle(queues, wants = {}) {
  const world = new World({ queues })
  const apps = Object.keys(queues).map((name) => world.app(name).ask(wants[name] ?? 200, 1))
  world.nodes(1, 100)
  const shares = Object.keys(queues).map((name) => gb(world.queue(name).fairShare))
  expect(apps.map(({ count }) => count)).toEqual(shares)
  return shares
}

describe('queues', () => {
  test('they share by weight', () => {
    expect(settle({ a: {}, b: { weight: 3 } })).toEqual([25, 75])
  })

  test('a share is at least the guarantee and at most the maximum', () => {
    const queues = { a: {}, b: { guarantee: '60%' }, c: { weight: 2, max: '10%' } }
    expect(settle(queues)).toEqual([30, 60, 10])
  })

  test('what a queue does not want goes to the others', () => {
    expect(settle({ a: { guarantee: '80%' }, b: {}, c: {} }, { a: 10 })).toEqual([10, 45, 45])
  })

  test('a weight of zero gets only what is left', () => {
    expect(settle({ a: { weight: 0 }, b: {} }, { b: 70 })).toEqual([30, 70])
  })

  test('guarantees that exceed the machines shrink in proportion', () => {
    const queues = { a: { guarantee: { memory: '300G' } }, b: { guarantee: { memory: '100G' } } }
    expect(settle(queues)).toEqual([75, 25])
  })

  test('percentages are of the parent, and a parent with no guarantee has the sum of its children', () => {
    const queues = {
      p: { guarantee: '60%', max: '80%', queues: { x: { guarantee: '50%', max: '50%' } } },
      q: { queues: { y: { guarantee: '10%' }, z: { guarantee: { memory: '5G' } } } },
    }
    const world = new World({ queues }).nodes(1, 100)
    const { guarantee, max } = world.queue('root.p.x')
    expect([gb(guarantee), gb(max), gb(world.queue('q').guarantee)]).toEqual([30, 40, 15])
  })

  test("dominant resource fairness gives the paper's example, on any named resources", () => {
    const world = new World({ queues: { a: {}, b: {} } })
    const a = world.app('a').ask(99, { seats: 1, 'example.org/disks': 4 })
    const b = world.app('b').ask(99, { seats: 3, 'example.org/disks': 1 })
    world.nodes(1, { seats: 9, 'example.org/disks': 18 })
    expect([a.count, b.count]).toEqual([3, 2])
    expect(world.queue('a').fairShare).toEqual({ seats: 3, 'example.org/disks': 12 })
  })

  test('`__proto__`, `constructor` and `007` are ordinary names', () => {
    const config = JSON.parse(
      '{"queues": {"__proto__": {"weight": 3}, "constructor": {}, "007": {}}}',
    )
    const world = new World(config).nodes(1, 8)
    for (const name of ['__proto__', 'constructor', '007']) {
      expect(world.app(name, { user: name }).ask(1, 1, { labels: {} }).view.queue).toBe(
        `root.${name}`,
      )
    }
    expect(world.restart('snapshot').queue('__proto__').weight).toBe(3)
  })
})

describe('apps in a leaf', () => {
  test.each([
    ['fair', [0, 0], [5, 5]],
    ['fifo', [0, 0], [10, 0]],
    ['fair', [0, 1], [0, 10]],
    ['fifo', [0, 1], [0, 10]],
  ])('in %s order with priorities %j get %j', (order, priorities, counts) => {
    const world = new World({ queues: { q: { order } } })
    const apps = priorities.map((priority, i) =>
      world.app('q', { priority, user: `u${i}` }).ask(20, 1),
    )
    world.nodes(1, 10)
    expect(apps.map(({ count }) => count)).toEqual(counts)
  })

  test('fractions of a CPU never drift', () => {
    const world = new World().nodes(1, { cpu: 7 })
    const app = world.app().ask(101, { cpu: 0.07 })
    expect([app.count, world.node('n0').used]).toEqual([100, { cpu: 7 }])
  })
})

describe('with a half-life', () => {
  test.each([
    ['queues', ['a', 'alice'], ['b', 'alice']],
    ['users', ['a', 'alice'], ['a', 'bob']],
  ])('past use counts against %s, and then fades', (_, [firstQueue, firstUser], [queue, user]) => {
    const contest = (idle) => {
      const world = new World({ queues: { a: {}, b: {}, hog: {} }, halfLife: '1h' }).nodes(1, 10)
      const before = world.app(firstQueue, { user: firstUser }).ask(10, 1)
      world.after('1h').run({ type: 'finishApp', app: before.id, status: 'succeeded' })
      const hog = world.after(idle).restart('snapshot').app('hog').ask(1, 10)
      const apps = [world.app(firstQueue, { user: firstUser }), world.app(queue, { user })]
      for (const app of apps) app.ask(10, 1)
      hog.release(hog.ids)
      return apps.map(({ count }) => count)
    }
    expect(contest('0s')).toEqual([3, 7])
    expect(contest('10h')).toEqual([5, 5])
  })
})

describe('reconfiguration', () => {
  test('it takes effect at once, and keeps what runs', () => {
    const world = new World({ queues: { q: { max: '20%' } } }).nodes(1, 10)
    const app = world.app('q').ask(9, 1)
    world.configure({ queues: { q: { max: '50%' } } })
    expect(app.count).toBe(5)
    world.configure({ queues: { q: { max: '10%' } } })
    expect(app.release(app.ids[0]).count).toBe(4)
  })

  test.each([{ queues: { other: {} } }, { queues: { q: { queues: { child: {} } } } }])(
    'it refuses to remove a queue in use: %j',
    (config) => {
      const world = new World({ queues: { q: {} } })
      const app = world.app('q')
      expect(world.refusal(() => world.configure(config)).code).toBe('queueInUse')
      world.run({ type: 'finishApp', app: app.id, status: 'succeeded' })
      world.configure(config)
    },
  )

  test.each([
    [
      { queues: { a: { guarantee: '60%' }, b: { guarantee: '50%' } } },
      'queues: the guarantees add up to 110%',
    ],
    [{ queues: { a: { guarantee: '60%', max: '50%' } } }, 'queues.a.guarantee'],
    [{ queues: { a: { guarantee: { cpu: 4 }, max: { cpu: 2 } } } }, 'queues.a.guarantee'],
    [
      { queues: { a: { guarantee: { cpu: 4 }, queues: { b: { guarantee: { cpu: 5 } } } } } },
      'queues.a.queues',
    ],
    [{ queues: { a: { pool: 'gpu' } } }, 'queues.a.pool'],
    [{ queues: { root: {} } }, 'queues.root'],
    [{ placement: [{ queue: 'missing' }] }, 'placement[0].queue'],
    [{ placement: [{ queue: 'users.{usr}' }] }, 'placement[0].queue'],
  ])('%j contradicts itself', (config, field) => {
    expect(() => validateConfig(ClusterConfig.parse(config))).toThrow(field)
  })
})
