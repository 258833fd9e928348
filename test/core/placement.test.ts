import { describe, expect, test } from 'vitest'
import { gb, World } from './world.ts'

const tally = (nodes) =>
  Object.values(Object.groupBy(nodes, (id) => id)).map(({ length }) => length)
const racked = (config = {}) =>
  new World(config).nodes(2, 4, { rack: 'r1' }).nodes(2, 4, { rack: 'r2' })

describe('packing', () => {
  test('by default whole nodes stay free; on request work is spread', () => {
    expect(tally(new World().nodes(4, 8).app().ask(8, 1).nodes)).toEqual([8])
    expect(tally(new World().nodes(4, 8).app().ask(8, 1, { spread: true }).nodes)).toEqual([
      2, 2, 2, 2,
    ])
  })

  test('work without GPUs keeps off the nodes that have some free', () => {
    const world = new World().nodes(1, { cpu: 4, gpu: 1 }).nodes(1, { cpu: 64 })
    expect(world.app().ask(1, { cpu: 4 }).nodes).toEqual(['n1'])
  })

  test('a container does not take the CPUs that the GPUs beside it will need', () => {
    const world = new World().nodes(1, { cpu: 8, gpu: 2 }).nodes(1, { cpu: 64, gpu: 4 })
    expect(world.app().ask(1, { cpu: 2, gpu: 1 }).nodes).toEqual(['n0'])
    world.nodes(1, { cpu: 8, gpu: 2 })
    expect(world.app().ask(1, { cpu: 8, gpu: 1 }).nodes).toEqual(['n1'])
  })

  test('parts of a GPU share a device, and two halves on different ones are not a whole', () => {
    const world = new World().nodes(1, { gpu: 2 }, { devices: ['A', 'B'] })
    const halves = world.app().ask(4, { gpu: 0.5 })
    expect(halves.containers.flatMap(({ devices }) => devices)).toEqual(['A', 'A', 'B', 'B'])
    const whole = world.app().ask(1, { gpu: 1 })
    halves.release('c1', 'c3')
    expect(whole.count).toBe(0)
    halves.release('c4')
    expect(whole.containers[0].devices).toEqual(['B'])
  })

  test('a failed device, or a failed node, is out of use with its reason', () => {
    const world = new World().nodes(1, { gpu: 2 })
    world.sync('n0', [], { faults: { devices: [{ id: '0', reason: 'fell off the bus' }] } })
    const app = world.app().ask(2, { gpu: 1 })
    expect(app.containers.map(({ devices }) => devices)).toEqual([['1']])
    world.sync('n0', [], { faults: { node: 'nothing starts' } })
    expect([app.count, world.node('n0').unavailable]).toEqual([1, 'nothing starts'])
    world.sync('n0', [], { faults: {} })
    expect(app.count).toBe(2)
  })
})

describe('locality', () => {
  test('a preference widens in time: its node, then that rack, then anywhere', () => {
    const world = racked({ locality: { nodeDelay: '5s', rackDelay: '10s' } })
    const app = world.app().ask(3, 4, { locality: { nodes: ['n3'] } })
    expect([app.nodes, app.blockers]).toEqual([['n3'], ['locality']])
    world.after('5s').restart('snapshot')
    expect(app.nodes).toEqual(['n3', 'n2'])
    world.after('10s')
    expect(app.nodes).toEqual(['n3', 'n2', 'n0'])
  })

  test('a requirement never widens', () => {
    const world = racked()
    const app = world.app().ask(3, 4, { locality: { racks: ['r2'], required: true } })
    world.after('1h')
    expect(app.nodes).toEqual(['n2', 'n3'])
  })

  test('avoided nodes are not used until the list is replaced', () => {
    const app = racked().app()
    app.call({ avoidNodes: ['n0', 'n1', 'n2'] })
    expect(app.ask(2, 4).nodes).toEqual(['n3'])
    app.call({ avoidNodes: ['n0'] })
    expect(app.nodes).toEqual(['n3', 'n1'])
  })
})

describe('labels and pools', () => {
  const model = (name) => ({ labels: { model: name } })

  test('a selector takes any of its values, and says at once which label no node has', () => {
    const world = new World()
      .nodes(1, 1, model('t4'))
      .nodes(1, 1, model('a100'))
      .nodes(1, 1, model('h100'))
    expect(world.app().ask(3, 1, model(['a100', 'h100'])).nodes).toEqual(['n1', 'n2'])
    const future = world.app().ask(1, 1, model('b200'))
    expect(future.explanation[0].blockers[0].detail).toContain('model=b200')
    world.run({ type: 'changeNode', node: 'n0', change: model('b200') })
    expect(future.nodes).toEqual(['n0'])
  })

  test('an exclusive pool serves only those who name it, or whose queue does', () => {
    const world = new World({ pools: { x: {} }, queues: { a: {}, b: { pool: 'x' } } })
    world.nodes(1, 2).nodes(1, 2, { labels: { pool: 'x' } })
    expect(world.app('a').ask(9, 1).nodes).toEqual(['n0', 'n0'])
    expect(world.app('b').ask(9, 1).nodes).toEqual(['n1', 'n1'])
  })

  test("a guarantee in a shared pool takes back what was lent, and relabelling moves a node's use", () => {
    const queues = { a: {}, b: { pools: { x: { guarantee: '100%' } } } }
    const world = new World({ pools: { x: { shared: true } }, queues })
    const borrower = world
      .nodes(1, 4, { labels: { pool: 'x' } })
      .app('a')
      .ask(4, 1)
    const owner = world.app('b').ask(3, 1, { labels: { pool: 'x' } })
    world.after('1m')
    expect([borrower.count, owner.count]).toEqual([1, 3])
    world.run({ type: 'changeNode', node: 'n0', change: { labels: {} } })
    expect([gb(world.queue('b', 'x').used), gb(world.queue('b').used)]).toEqual([0, 3])
  })
})

describe('affinity', () => {
  const web = (rule) => ({ tags: ['web'], affinity: [{ tag: 'web', ...rule }] })

  test('at most N per node or rack', () => {
    expect(
      tally(
        racked()
          .app()
          .ask(9, 1, web({ max: 1 })).nodes,
      ),
    ).toEqual([1, 1, 1, 1])
    expect(
      racked()
        .app()
        .ask(9, 1, web({ max: 3, scope: 'rack' })).count,
    ).toBe(6)
  })

  test('one ask waits to be near another, and a third keeps away', () => {
    const world = racked()
    const near = world.app().ask(1, 1, { affinity: [{ tag: 'web', min: 1 }] })
    expect(near.blockers).toEqual(['affinity'])
    world.app().put('n1', 1, 1, { tags: ['web'] })
    expect(near.nodes).toEqual(['n1'])
    expect(
      world.app().ask(1, 1, { affinity: [{ tag: 'web', scope: 'rack', max: 0 }] }).nodes,
    ).toEqual(['n2'])
  })

  test.each([
    web({ max: 0 }),
    { affinity: [{ tag: 'db', min: 2, max: 1 }] },
    {
      affinity: [
        { tag: 'db', min: 1 },
        { tag: 'db', scope: 'rack', max: 0 },
      ],
    },
    { sameRack: true },
    { locality: { required: true } },
  ])('%j contradicts itself', (terms) => {
    const world = racked()
    const app = world.app()
    expect(world.refusal(() => app.ask(1, 1, terms)).code).toBe('malformed')
  })
})

describe('gangs', () => {
  const GANG = { gang: true, launch: { command: ['train'] } }

  test('all members start at once, each with its rank and its peers', () => {
    const world = new World().nodes(1, 2, { address: 'a.example' })
    const app = world.app().ask(3, 1, GANG)
    expect(app.blockers).toEqual(['gangTooLarge'])
    const [launch] = world.nodes(1, 2, { address: 'b.example' }).restart('snapshot').sync('n1')
    expect(launch.gang).toEqual({ rank: 2, peers: ['a.example', 'a.example', 'b.example'] })
  })

  test('it can be kept to one rack, or to one member a node', () => {
    const world = racked()
    world.app().put('n0', 1, 4)
    expect(world.app().ask(2, 3, { gang: true, sameRack: true }).nodes).toEqual(['n2', 'n3'])
    const apart = { gang: true, tags: ['g'], affinity: [{ tag: 'g', max: 1 }] }
    expect(tally(racked().app().ask(4, 1, apart).nodes)).toEqual([1, 1, 1, 1])
  })

  test('it fails whole', () => {
    const world = racked()
    const app = world.app().ask(3, 4, GANG)
    world.exits('c1', 0)
    world.exits('c2', 1)
    world.exits('c3', 0)
    expect(app.heard('finished').map(({ reason }) => reason)).toEqual([
      'exited',
      'exited',
      'gangFailed',
    ])
  })

  test('it is preempted whole, and may itself reclaim a guarantee', () => {
    const world = racked({ queues: { a: {}, b: { guarantee: '100%' } } })
    const victim = world.app('a').ask(4, 4, { gang: true })
    const claimant = world.app('b').ask(2, 4, { gang: true })
    world.after('1m')
    expect([victim.count, claimant.count]).toEqual([0, 2])
  })

  test('two gangs and a stream of small work neither deadlock nor starve', () => {
    const world = racked()
    const small = world.app().ask(1000, 1)
    const gangs = [0, 1].map(() => world.app().ask(3, 4, { gang: true }))
    const started = []
    for (let round = 0; round < 60 && started.length < 2; round++) {
      world.after('1s')
      expect(gangs.filter(({ view }) => gb(view.reserved) > 0).length).toBeLessThan(2)
      if (small.count > 0) small.release(small.ids[0])
      for (const gang of gangs.filter(({ count }) => count > 0)) {
        started.push(gang.count)
        gang.release(gang.ids)
      }
    }
    expect(started).toEqual([3, 3])
  })
})

describe('changing nodes', () => {
  test('a drain warns, stops at its timeout, and can be called off', () => {
    const world = new World().nodes(1, 8)
    const app = world.app().ask(1, 1)
    world.run({ type: 'drainNode', node: 'n0', timeout: '1m' })
    world.after('30s').run({ type: 'restoreNode', node: 'n0' })
    world.after('1m').run({ type: 'drainNode', node: 'n0', timeout: '1m' })
    world.restart().after('1m')
    expect(app.call().map(({ type, cause, reason }) => cause ?? reason ?? type)).toEqual([
      'drain',
      'spared',
      'drain',
      'drained',
    ])
    expect(world.node('n0').state).toBe('drained')
  })

  test('a node made smaller keeps its containers, and takes more only when it has room', () => {
    const world = new World().nodes(1, 8)
    const app = world.app().ask(9, 2)
    world.run({ type: 'changeNode', node: 'n0', change: { resources: { memory: '4G' } } })
    expect([0, 1, 2].map(() => app.release(app.ids[0]).count)).toEqual([3, 2, 2])
  })
})
