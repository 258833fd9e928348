import { describe, expect, test } from 'vitest'
import { gb, World } from './world.ts'

const EAGER = { after: '0s', maxNodesPercent: 100 }
const taken = (queue) => gb(queue.used) + gb(queue.reserved)

describe('YARN-3434: reservations respect the user limit', () => {
  test('a burst of 1,000 × 8 GB stays within a factor of 1: YARN reached 1.4', () => {
    const queues = { q: { guarantee: '10%', userLimit: { factor: 1 } }, other: {} }
    const world = new World({ queues, reservations: EAGER, preemption: { mode: 'off' } })
    const other = world.nodes(1000, 8).app('other').ask(1000, 5)
    const burst = world.app('q').ask(1000, 8)
    expect(gb(world.queue('q').reserved)).toBe(800)
    for (let i = 0; i < 10; i++) {
      other.release(other.ids.slice(-30))
      expect(taken(world.queue('q'))).toBe(800)
    }
    expect([burst.count, gb(world.queue('q').reserved)]).toEqual([100, 0])
  })

  /** Hadoop's first test: two 8 GB nodes, and asks of 1 × 2, 2 × 3 and 2 × 5. */
  function scene(limitGb) {
    const config = (memory) => ({
      queues: { q: { userLimit: { max: { memory } } } },
      reservations: { after: '0s' },
    })
    const world = new World(config('100G')).nodes(2, 8)
    const app = world.app('q').put('n0', 1, 2).put('n0', 1, 3).put('n1', 1, 3)
    // YARN offers n0 first. Here n1 would be taken at once, so a neighbour holds it for now.
    const neighbour = world.app('q', { user: 'bob' }).put('n1', 1, 5)
    app.ask(2, 5)
    expect(world.queue('q').users[0]).toMatchObject({
      used: { memory: 8192 },
      reserved: { memory: 5120 },
    })
    world.configure(config(`${limitGb}G`))
    return { world, app, neighbour }
  }

  test('used 8 and reserved 5, under a limit of 14: it takes a free node and drops the reservation', () => {
    const { world, app, neighbour } = scene(14)
    expect(gb(app.call() && app.headroom)).toBe(0)
    neighbour.release(neighbour.ids)
    // YARN would go on to reserve again, since its check leaves out the size asked for.
    expect([gb(app.view.used), gb(app.view.reserved), taken(world.queue('q'))]).toEqual([13, 0, 13])
    expect(gb(app.call() && app.headroom)).toBe(1)
  })

  test('under a limit of 12 the reservation is dropped: YARN keeps it and ends at 13', () => {
    const { app, neighbour } = scene(12)
    neighbour.release(neighbour.ids)
    expect([gb(app.view.used), gb(app.view.reserved), app.blockers]).toEqual([8, 0, ['userLimit']])
  })

  test("Hadoop's second test: past the queue's maximum, it neither reserves nor is placed", () => {
    const world = new World({ queues: { q: { max: { memory: '10G' } } }, reservations: EAGER })
    const app = world.nodes(3, 8).app('q').put('n0', 1, 5).put('n1', 1, 3).ask(1, 5)
    world.after('1m')
    expect([taken(world.queue('q')), gb(app.headroom)]).toEqual([8, 2])
  })
})

describe('the parts of a limit', () => {
  const limited = (userLimit, more = {}) =>
    new World({ queues: { q: { guarantee: '20%', userLimit, ...more } } }).nodes(1, 100)

  test('with no limit set, one user may borrow everything', () => {
    expect(limited(undefined).app('q').ask(200, 1).count).toBe(100)
  })

  test('factor × guarantee, scaled by weight, and never past max', () => {
    const world = limited({ factor: 0.5, weights: { bob: 2, carol: 4 }, max: { memory: '30G' } })
    const counts = ['alice', 'bob', 'carol'].map(
      (user) => world.app('q', { user }).ask(99, 1).count,
    )
    expect(counts).toEqual([10, 20, 30])
    expect(world.queue('q').users.map(({ limit }) => gb(limit))).toEqual([10, 20, 30])
  })

  test('a limit of 8, holding 8 and asking 4 stays at 8: YARN ends at 12', () => {
    expect(gb(limited({ factor: 0.4 }).app('q').ask(3, 4).view.used)).toBe(8)
  })

  test('a user with nothing may pass it by one container, but not past max, nor with a gang', () => {
    const world = limited({ factor: 0.1, max: { memory: '10G' } })
    expect(world.app('q').ask(2, 8).count).toBe(1)
    expect(world.app('q', { user: 'bob' }).ask(1, 11).count).toBe(0)
    expect(world.app('q', { user: 'carol' }).ask(2, 2, { gang: true }).count).toBe(0)
  })

  test.each([
    [2, 50],
    [4, 25],
    [5, 25],
  ])('with %i users waiting and minPercent 25, each may have %i', (users, each) => {
    const world = new World({ queues: { q: { order: 'fifo', userLimit: { minPercent: 25 } } } })
    const apps = Array.from({ length: users }, (_, i) =>
      world.app('q', { user: `u${i}` }).ask(200, 1),
    )
    world.nodes(1, 100)
    expect(apps.map(({ count }) => count)).toEqual(apps.map((_, i) => (i < 4 ? each : 0)))
  })

  test('the limit lifts as soon as nobody else waits', () => {
    const world = new World({ queues: { q: { order: 'fifo', userLimit: { minPercent: 25 } } } })
    const first = world.app('q').ask(200, 1)
    const second = world.app('q', { user: 'bob' }).ask(10, 1)
    world.nodes(1, 100)
    expect([first.count, second.count]).toEqual([90, 10])
  })

  test('a limit speaks only of the resources that the guarantee names', () => {
    const queues = { q: { guarantee: { gpu: 1 }, userLimit: { factor: 1 } } }
    const app = new World({ queues }).nodes(1, { gpu: 4, cpu: 8 }).app('q')
    expect(app.ask(4, { gpu: 1 }).ask(8, { cpu: 1 }).view.used).toEqual({ gpu: 1, cpu: 8 })
  })

  test('headroom is the least of the user limit, the maximums and the free room', () => {
    const world = limited({ factor: 1 }, { max: { memory: '30G' } })
    expect(gb(world.app('q').ask(15, 1).headroom)).toBe(5)
    expect(gb(world.app('q', { user: 'bob' }).ask(12, 1).headroom)).toBe(3)
  })
})

test.each(['log', 'snapshot'])('small asks cannot starve a large one at a limit (%s)', (from) => {
  const world = new World({ queues: { q: { max: { memory: '8G' } } } }).nodes(1, 100)
  const small = world.app('q').ask(1000, 1)
  const large = world.app('q').ask(1, 6)
  small.release(small.ids[0])
  expect(small.count).toBe(8)
  world.after('2s').restart(from)
  small.release(small.ids[0])
  expect([small.count, small.blockers]).toEqual([7, ['heldBack']])
  for (let i = 0; i < 5; i++) small.release(small.ids[0])
  expect([small.count, large.count]).toEqual([2, 1])
  expect(small.release(small.ids[0]).count).toBe(2)
})
