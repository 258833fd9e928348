import { describe, expect, test } from 'vitest'
import { gb, World } from './world.ts'

const AT_ONCE = { after: '0s', grace: '0s' }
const HALVES = { a: { guarantee: '50%' }, b: { guarantee: '50%' } }

describe.each([
  ['memory alone', (memory) => ({ memory: memory * 1024 })],
  ['two resources', (memory, cpu = memory) => ({ memory: memory * 1024, cpu })],
])("YARN-4752: Hadoop's table, on %s", (_, sized) => {
  function scene(mode, { parent = {}, masters = 0, starved = 'one.s' } = {}) {
    const leaf = mode === 'guarantee' ? { guarantee: sized(4) } : {}
    const queues = {
      one: { ...parent, queues: { g: leaf, s: leaf } },
      two: { queues: { s: leaf } },
    }
    // YARN's minimums are not scaled down, so the idle leaf is left out to keep them at 4 GB.
    if (starved === 'two.s') delete queues.one.queues.s
    else delete queues.two
    const world = new World({ queues, preemption: { mode, ...AT_ONCE } }).nodes(2, sized(4, 12))
    const g = world.app('one.g')
    for (const node of masters > 0 ? ['n0', 'n1'] : [])
      g.put(node, masters, sized(1), { master: true })
    g.ask(8 - 2 * masters, sized(1))
    const s = world.app(starved).ask(4, sized(2))
    world.after('1s')
    return { world, g, s }
  }

  describe.each(['guarantee', 'fair'])('in mode %s', (mode) => {
    test.each(['one.s', 'two.s'])('a starved app in %s gets half', (starved) => {
      const { g, s } = scene(mode, { starved })
      expect([g.count, s.count]).toEqual([4, 2])
    })

    test('a parent that opts out keeps its children safe', () => {
      const { g } = scene(mode, {
        starved: 'two.s',
        parent: { preemption: { preemptible: false } },
      })
      expect(g.count).toBe(8)
    })

    test('app masters are spared, so each node gives one container', () => {
      const { g, s } = scene(mode, { masters: 2 })
      expect([g.count, s.nodes.sort()]).toEqual([4, ['n0', 'n1']])
      expect(g.containers.map(({ ask }) => ask)).toEqual(['k0', 'k0', 'k1', 'k1'])
    })
  })

  test('within one leaf, only mode fair preempts', () => {
    const fair = scene('fair', { starved: 'one.g' })
    expect([fair.g.count, fair.s.count]).toEqual([4, 2])
    expect(scene('guarantee', { starved: 'one.g' }).g.count).toBe(8)
  })

  test('a third app beside the greedy one takes from it alone', () => {
    const { world, g, s } = scene('fair', { starved: 'two.s' })
    const t = world.app('one.g').ask(4, sized(2))
    world.after('1s')
    expect([g.count, s.count, t.count]).toEqual([2, 2, 1])
  })
})

describe('warnings, grace and held room', () => {
  function scene(config = {}, terms = {}) {
    const world = new World({ queues: HALVES, ...config }).nodes(1, 8)
    const a = world.app('a').ask(20, 1, terms)
    for (const id of a.ids) world.running(id)
    const b = world.app('b').ask(1, 3)
    return { world, a, b, warned: () => a.heard('preempting').map(({ container }) => container) }
  }

  test('with no guarantee configured, nothing is ever killed', () => {
    const { world, warned } = scene({ queues: { a: {}, b: {} } })
    world.after('1h')
    expect(warned()).toEqual([])
  })

  test.each(['log', 'snapshot'])('the newest are warned, stopped and replaced (%s)', (from) => {
    const { world, a, b, warned } = scene()
    world.after('29s')
    expect(warned()).toEqual([])
    world.after('1s').restart(from)
    expect(warned().sort()).toEqual(['c6', 'c7', 'c8'])
    expect(a.events.at(-1)).toMatchObject({ cause: 'preemption', deadline: world.nowMs + 15_000 })
    expect([world.sync('n0'), b.blockers]).toEqual([[], ['preempting']])
    world.after('15s').restart(from)
    expect(world.sync('n0').map(({ type }) => type)).toEqual(['stop', 'stop', 'stop'])
    world.exits('c6')
    world.exits('c7')
    expect([a.count, b.count]).toEqual([6, 0])
    world.exits('c8')
    expect([a.count, b.count]).toEqual([5, 1])
    expect(a.heard('finished').map(({ reason }) => reason)).toEqual(Array(3).fill('preempted'))
  })

  test('the warning is withdrawn if the ask goes away', () => {
    const { world, a, b } = scene()
    world.after('31s')
    b.call({ asks: [{ id: 'k0', count: 0 }] })
    world.after('1m')
    expect([a.heard('spared').length, a.count]).toEqual([3, 8])
  })

  test('the warning is withdrawn if the ask is placed elsewhere', () => {
    const { world, a, b } = scene()
    world.after('31s').nodes(1, 3).after('1m')
    expect([a.heard('spared').length, a.count, b.nodes]).toEqual([3, 8, ['n1']])
  })

  test('a container that ends by itself saves one victim', () => {
    const { world, a } = scene()
    world.after('31s').exits('c1')
    expect(a.heard('spared')).toHaveLength(1)
  })

  test('a warned container cannot grow', () => {
    const { world, a } = scene()
    world.after('31s')
    expect(a.resize('c8', 0, 2).at(-1)).toMatchObject({ code: 'containerEnding' })
  })

  test('a chosen signal is sent at the warning, with a grace capped by the queue', () => {
    const terms = { signal: 'SIGUSR1', grace: '1h' }
    const { world, a } = scene({ preemption: { maxGrace: '1m' } }, terms)
    const [warning] = world.after('30s').sync('n0')
    expect(warning).toMatchObject({
      type: 'warn',
      signal: 'SIGUSR1',
      deadline: world.nowMs + 60_000,
    })
    world.exits('c8', 0)
    expect(a.heard('finished')).toMatchObject([{ reason: 'preempted', exitCode: 0 }])
  })

  test('young containers are safe for minRuntime', () => {
    const { world, warned } = scene({ preemption: { minRuntime: '10m' } })
    world.after('9m')
    expect(warned()).toEqual([])
    world.after('1m')
    expect(warned()).toHaveLength(3)
  })

  test("the claimant's queue sets the wait, and the victim's the grace", () => {
    const { world, a } = scene({
      queues: {
        a: { guarantee: '50%', preemption: { grace: '2m' } },
        b: { guarantee: '50%', preemption: { after: '1s' } },
      },
    })
    world.after('1s')
    expect(a.heard('preempting')[0].deadline).toBe(world.nowMs + 120_000)
  })

  test('a queue that only observes reports its victims and takes none', () => {
    const { world, b, warned } = scene({ preemption: { observe: true } })
    world.after('1h')
    expect([warned(), b.explanation[0].wouldPreempt.length]).toEqual([[], 3])
  })

  test('turning preemption off in mid-grace spares the victims', () => {
    const { world, a } = scene()
    world.after('31s').configure({ queues: HALVES, preemption: { mode: 'off' } })
    world.after('1m')
    expect([a.heard('spared').length, world.sync('n0')]).toEqual([3, []])
  })

  test('a claimant looks elsewhere when a victim outlasts its stop', () => {
    const world = new World({ queues: HALVES, preemption: AT_ONCE, timeouts: { node: '1m' } })
    const a = world.nodes(2, 4).app('a').ask(4, 2)
    for (const id of a.ids) world.running(id)
    const b = world.app('b').ask(1, 2)
    const stopped = () => a.containers.filter(({ state }) => state === 'stopping')
    world.after('0s')
    const [stuck] = stopped()
    for (let i = 0; i < 3; i++) for (const node of ['n0', 'n1']) world.after('10s').sync(node)
    world.exits(stopped().find(({ id }) => id !== stuck.id).id)
    expect(b.count).toBe(1)
  })
})

describe('who may take from whom', () => {
  test("a sibling reclaims under its parent's maximum, though the node has room", () => {
    const leaf = { guarantee: { memory: '2G' } }
    const queues = { p: { max: { memory: '4G' }, queues: { a: leaf, b: leaf } } }
    const world = new World({ queues, preemption: AT_ONCE }).nodes(1, 100)
    const a = world.app('p.a').ask(10, 1)
    const b = world.app('p.b').ask(10, 1)
    world.after('1s')
    expect([a.count, b.count]).toEqual([2, 2])
  })

  test('in mode fair, a user over the limit gives way to one who waits', () => {
    const queues = { q: { order: 'fifo', userLimit: { minPercent: 25 } } }
    const world = new World({ queues, preemption: { mode: 'fair', ...AT_ONCE } }).nodes(1, 8)
    const first = world.app('q').ask(20, 1)
    const second = world.app('q', { user: 'bob' }).ask(20, 1)
    world.after('1m')
    expect([first.count, second.count]).toEqual([4, 4])
  })

  test('a guarantee of GPUs does not reclaim for an ask that lacks only memory', () => {
    const queues = { a: {}, b: { guarantee: { gpu: 2 } } }
    const world = new World({ queues, preemption: AT_ONCE }).nodes(1, { memory: 8, gpu: 2 })
    const a = world.app('a').ask(8, { memory: 1 })
    world.app('b').ask(1, { memory: 1, gpu: 1 })
    world.after('1m')
    expect(a.count).toBe(8)
  })

  test('victims that can be spared are put back, and the node with the least work is taken', () => {
    const world = new World({ queues: { a: {}, b: { guarantee: '50%' } }, preemption: AT_ONCE })
    const a = world.nodes(2, 5).app('a').put('n0', 5, 1)
    world.after('1h')
    a.put('n1', 1, 4).put('n1', 1, 1)
    const b = world.after('1s').app('b').ask(1, 4)
    world.after('1s')
    expect([b.nodes, a.on('n1').map(({ resources }) => gb(resources))]).toEqual([['n1'], [1]])
  })

  test('two halves on different GPUs are not a whole one, so it takes those of one device', () => {
    const queues = { a: {}, b: { guarantee: { gpu: 1 } } }
    const world = new World({ queues, preemption: AT_ONCE }).nodes(1, { gpu: 2 })
    const a = world.app('a').ask(4, { gpu: 0.5 })
    a.release(a.ids[1], a.ids[3])
    const b = world.app('b').ask(1, { gpu: 1 })
    world.after('1s')
    expect([a.count, b.count]).toEqual([1, 1])
  })
})
