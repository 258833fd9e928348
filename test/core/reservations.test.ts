import { describe, expect, test } from 'vitest'
import { gb, World } from './world.ts'

const reservedNodes = (world, count) =>
  Array.from({ length: count }, (_, i) => `n${i}`).filter((id) => gb(world.node(id).reserved) > 0)

describe('YARN-8546: a reservation is dropped once', () => {
  test('70,200 CPUs in units of 100 give 702 containers, never 701', () => {
    const queues = { q: { max: { cpu: 70_200 } }, other: {} }
    const world = new World({ queues, reservations: { after: '0s' } }).nodes(800, { cpu: 100 })
    const other = world.app('other').ask(800, { cpu: 60 })
    const app = world.app('q').ask(1000, { cpu: 100 })
    expect(world.queue('q').reserved).toEqual({ cpu: 8000 })
    while (other.count > 0) {
      other.release(other.ids.slice(-37))
      const { used, reserved } = world.queue('q')
      expect(used.cpu + (reserved.cpu ?? 0)).toBeLessThanOrEqual(70_200)
    }
    expect([app.count, world.queue('q').reserved]).toEqual([702, {}])
  })

  /** Hadoop's test: a 4 GB app master on the first node, and an ask of 3 × 5 that reserves it. */
  function scene() {
    const queues = { q: { max: { memory: '9G' } }, other: {} }
    const world = new World({ queues, reservations: { after: '0s' } }).nodes(3, 8)
    const other = world.app('other').put('n1', 1, 8).put('n2', 1, 8)
    const app = world.app('q').put('n0', 1, 4).ask(3, 5)
    expect(reservedNodes(world, 3)).toEqual(['n0'])
    return { world, app, other }
  }

  test('two nodes come free together, and only one takes the place of the reservation', () => {
    const { world, app, other } = scene()
    other.release(other.ids)
    expect([gb(world.queue('q').used), world.queue('q').reserved, app.count]).toEqual([9, {}, 2])
  })

  test('a node that has been drained is not taken', () => {
    const { world, app, other } = scene()
    for (const node of ['n1', 'n2']) world.run({ type: 'drainNode', node })
    other.release(other.ids)
    expect([app.count, reservedNodes(world, 3)]).toEqual([1, ['n0']])
  })

  test.each([
    ['its ask is cancelled', ({ app }) => app.call({ asks: [{ id: 'k1', count: 0 }] })],
    [
      'its app ends',
      ({ world, app }) => world.run({ type: 'finishApp', app: app.id, status: 'failed' }),
    ],
    ['its node is removed', ({ world }) => world.run({ type: 'removeNode', node: 'n0' })],
    ['its app avoids the node', ({ app }) => app.call({ avoidNodes: ['n0'] })],
    [
      'its limit is lowered',
      ({ world }) => world.configure({ queues: { q: { max: { memory: '8G' } }, other: {} } }),
    ],
  ])('it is dropped exactly once when %s', (_, act) => {
    const given = scene()
    act(given)
    const drops = given.world.log
      .flatMap(([, facts]) => facts)
      .filter((f) => f[0] === 'holdDropped')
    expect(drops.filter((fact) => fact[2] === 1)).toHaveLength(1)
  })
})

describe('when and where', () => {
  test.each(['log', 'snapshot'])('small containers cannot starve a large ask (%s)', (from) => {
    const world = new World().nodes(1, 8)
    const small = world.app().ask(1000, 1)
    const large = world.app().ask(1, 8)
    small.release(small.ids[0])
    expect([small.count, gb(large.view.reserved)]).toEqual([8, 0])
    world.after('2s').restart(from)
    expect(gb(large.view.reserved)).toBe(8)
    for (let i = 0; i < 8; i++) small.release(small.ids[0])
    expect([small.count, large.count]).toEqual([0, 1])
  })

  test('nor can an older app in a fifo queue that asks again as it releases', () => {
    const world = new World({ order: 'fifo' }).nodes(1, 8)
    const small = world.app().ask(8, 1)
    const large = world.app().ask(1, 8)
    world.after('2s')
    for (let count = 9; count <= 16; count++) {
      small.call({ release: [small.ids[0]], asks: [{ id: 'k0', count }] })
    }
    expect(large.count).toBe(1)
  })

  test("the cluster's own size, or all of it as a maximum, never limits a reservation", () => {
    const world = new World({ queues: { q: { max: '100%' } } }).nodes(1, 8)
    const app = world.app('q').ask(1, 6).ask(1, 6)
    world.after('2s')
    expect(gb(app.view.reserved)).toBe(6)
  })

  test('an ask that no node could hold reserves nothing, and blocks nobody', () => {
    const world = new World().nodes(2, 8)
    const huge = world.app().ask(1, 9)
    world.after('1m')
    expect([huge.view.reserved, huge.blockers]).toEqual([{}, ['nodeTooSmall']])
    expect(world.app().ask(16, 1).count).toBe(16)
    world.nodes(1, 9)
    expect(huge.nodes).toEqual(['n2'])
  })

  test('it moves when another node is clearly closer to fitting it', () => {
    const world = new World().nodes(2, 8)
    const other = world.app().put('n0', 7, 1).put('n1', 8, 1)
    world.app().ask(1, 8)
    world.after('2s')
    other.release(other.on('n1').slice(0, 2))
    expect(reservedNodes(world, 2)).toEqual(['n0'])
    other.release(other.on('n1').slice(0, 4))
    expect(reservedNodes(world, 2)).toEqual(['n1'])
  })

  test('it does not change the order among asks of one size', () => {
    const world = new World({ queues: { a: {}, b: {} } }).nodes(1, 10)
    const a = world.app('a').ask(100, 1)
    world.after('1m')
    const b = world.app('b').ask(100, 1)
    for (let i = 0; i < 5; i++) a.release(a.ids[0])
    expect([a.count, b.count]).toEqual([5, 5])
  })

  test("a backlog's reservation gives way to a less served queue's smaller ask", () => {
    const world = new World({ queues: { a: {}, b: {} } }).nodes(1, 8)
    const a = world.app('a').ask(100, 2)
    world.after('1m')
    const b = world.app('b').ask(2, 1)
    a.release(a.ids[0])
    expect([a.count, b.count]).toEqual([3, 2])
  })

  test('resources that it does not want stay in use', () => {
    const world = new World().nodes(1, { gpu: 1, cpu: 8 })
    world.app().ask(2, { gpu: 1, cpu: 1 })
    world.after('2s')
    expect(world.app().ask(8, { cpu: 1 }).count).toBe(6)
  })
})

describe('backfill', () => {
  function scene() {
    const world = new World({ reservations: { after: '0s' } }).nodes(1, 10)
    const first = world.app().ask(1, 6, { maxRuntime: '1h' })
    const large = world.app().ask(1, 9)
    return { world, first, large }
  }

  test('only work that ends in time uses reserved room, and the reservation is not delayed', () => {
    const { world, large } = scene()
    const startMs = world.nowMs + 3_600_000
    expect(large.explanation[0].estimatedStart).toBe(startMs)
    const long = world.app().ask(1, 2, { maxRuntime: '61m' })
    const endless = world.app().ask(1, 2)
    const short = world.app().ask(2, 2, { maxRuntime: '1h' })
    expect([long.count, endless.count, short.count]).toEqual([0, 0, 2])
    world.after('1h')
    expect(large.containers).toMatchObject([{ grantedAt: startMs }])
  })

  test('room that the reservation will leave over is open to any work', () => {
    expect(scene().world.app().ask(3, 1).count).toBe(1)
  })

  test('maxRuntime is enforced, after a warning', () => {
    const { world, first } = scene()
    world.running(first.ids[0])
    world.after('59m50s')
    expect(first.heard('preempting')).toMatchObject([{ cause: 'timeLimit' }])
    expect(world.after('10s').sync('n0')).toMatchObject([{ type: 'stop' }])
    world.exits(first.ids[0], 0)
    expect(first.heard('finished')).toMatchObject([{ reason: 'timeLimit' }])
  })
})
