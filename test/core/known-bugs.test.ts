import { expect, test } from 'vitest'
import { gb, World } from './world.ts'

// Faults that other schedulers shipped. Sizes are GB.

const FAIR = { mode: 'fair', after: '0s', grace: '0s' }
const GUARANTEE = { ...FAIR, mode: 'guarantee' }
const named = (count, prefix, make) =>
  Array.from({ length: count }, (_, i) => [`${prefix}${i}`, make(i)])
const evictions = (app) => app.heard('finished').filter(({ reason }) => reason === 'preempted')
const memory = (amountGb) => ({ memory: amountGb * 1024 })

test("YARN-2026: idle children do not dilute their parent's share", () => {
  const queues = {
    l: { weight: 2 },
    h: { weight: 8, queues: Object.fromEntries(named(10, 'c', () => ({}))) },
  }
  const world = new World({ queues, preemption: FAIR }).nodes(1, 100)
  const l = world.app('l').ask(95, 1)
  const child = world.app('h.c0').ask(30, 1)
  world.after('1m')
  expect([child.count, l.count]).toEqual([30, 70])
  // A share is never more than the demand here, so it is 80 only once the child wants that much.
  l.ask(25, 1)
  child.ask(70, 1)
  expect(gb(world.queue('h.c0').fairShare)).toBe(80)
})

test.each([
  [
    [1, 1, 1],
    [2 ** 30, 2 ** 30, 2 ** 30],
  ],
  [
    [0.000001, 1, 1_000_000],
    [0, 3221, 3 * 2 ** 30 - 3222],
  ],
])('YARN-8833: shares of 3 × 2³⁰ MB under weights %j', (weights, shares) => {
  const world = new World({
    queues: Object.fromEntries(named(3, 'q', (i) => ({ weight: weights[i] }))),
  })
  world.nodes(3, { memory: 2 ** 30 })
  for (const i of [0, 1, 2]) world.app(`q${i}`).ask(3, { memory: 2 ** 30 })
  expect([0, 1, 2].map((i) => world.queue(`q${i}`).fairShare.memory ?? 0)).toEqual(shares)
})

test('YARN-11745: the order of equally used queues is the same for every input order', () => {
  const entries = named(40, 'q', (i) => ({ guarantee: memory(i % 3) }))
  const orders = [1, 7, 13, 39].map((stride) => {
    const shuffled = entries.map((_, i) => entries[(i * stride) % 40])
    const world = new World({ queues: Object.fromEntries(shuffled) })
    const apps = shuffled.map(([name]) => world.app(name).ask(3, 1))
    world.nodes(1, 120)
    const grants = apps.flatMap((app) => app.ids.map((id) => [Number(id.slice(1)), app.view.queue]))
    return grants.sort(([a], [b]) => a - b)
  })
  for (const order of orders) expect(order).toEqual(orders[0])
})

test('YARN-11684: releases and reconfiguration between grants leave a fair outcome', () => {
  const config = (weight) => ({ queues: Object.fromEntries(named(40, 'q', () => ({ weight }))) })
  const world = new World(config(1))
  const apps = named(40, 'q', (i) => world.app(`q${i}`).ask(10, 1)).map(([, app]) => app)
  world.nodes(10, 10)
  apps.forEach((app, i) => {
    app.release(app.ids[0])
    world.configure(config(1 + (i % 3)))
  })
  expect(gb(world.queue('root').used)).toBe(100)
  expect([...new Set(apps.map(({ count }) => count))].sort()).toEqual([2, 3])
})

test.each([
  [10, 5, ['a', 'b']],
  [40, 50, ['a', 'b']],
  [40, 50, ['b', 'a']],
])('YARN-11482: with A using %i of its %i, B at 20 of 30 goes first (%j)', (used, least, names) => {
  const settings = { a: { guarantee: memory(least) }, b: { guarantee: memory(30) } }
  const queues = Object.fromEntries([...names.map((name) => [name, settings[name]]), ['c', {}]])
  const world = new World({ queues }).nodes(1, { ...memory(100), cpu: 100 })
  const a = world.app('a').ask(1, { ...memory(used), cpu: 1 })
  const b = world.app('b').ask(1, { ...memory(20), cpu: 1 })
  const rest = world.app('c').ask(80 - used, 1)
  for (const app of [a, b]) app.ask(1, 1)
  rest.release(rest.ids[0])
  expect([a.count, b.count]).toEqual([1, 2])
})

test('YARN-10546: one app reserves only a bounded share of the nodes', () => {
  const world = new World({
    queues: { a: {}, b: {} },
    reservations: { after: '0s', maxNodesPercent: 5 },
  })
  world.nodes(20, 8).app('b').ask(20, 2, { spread: true })
  const a = world.app('a').ask(20, 8)
  expect([world.app('b').ask(20, 1).count, gb(a.view.reserved)]).toEqual([20, 8])
})

test('YARN-2695: on labelled nodes, a reservation does not use up the headroom for a free node', () => {
  const queues = { q: { pools: { x: { max: memory(6) } } }, other: {} }
  const world = new World({ queues, pools: { x: {} }, reservations: { after: '0s' } })
  const inX = { labels: { pool: 'x' } }
  const other = world.nodes(2, 8, inX).app('other').put('n0', 1, 4, inX).put('n1', 1, 4, inX)
  const app = world.app('q').ask(1, 6, inX)
  expect(gb(world.node('n0').reserved)).toBe(6)
  other.release(other.on('n1'))
  expect([app.nodes, world.queue('q', 'x').reserved, gb(world.queue('q', 'x').used)]).toEqual([
    ['n1'],
    {},
    6,
  ])
})

test('YARN-596: an app cannot shield itself with urgent asks', () => {
  const world = new World({ queues: { q1: {}, q2: {} }, preemption: FAIR }).nodes(1, 12)
  const a = world.app('q1').ask(10, 1, { priority: 100 })
  const b = world.app('q1').ask(2, 1, { priority: -100 })
  world.app('q2').ask(6, 1)
  world.after('1m')
  expect([a.count, b.count]).toEqual([4, 2])
})

test('YARN-11073: a lone job in a queue with a tiny guarantee is left alone', () => {
  const queues = { a: { guarantee: '1%' }, b: { guarantee: '19%' }, c: { guarantee: '80%' } }
  const world = new World({ queues, preemption: GUARANTEE }).nodes(1, { ...memory(168), cpu: 48 })
  const app = world.app('a').ask(10, { ...memory(4), cpu: 1 })
  world.after('1h')
  expect([app.count, world.queue('a').guarantee.cpu]).toEqual([10, 0.48])
})

test('YARN-4390: room for a large container is made on one node', () => {
  const world = new World({
    queues: { a: {}, b: { guarantee: memory(16) } },
    preemption: GUARANTEE,
  })
  const a = world.nodes(4, 8).app('a').ask(32, 1)
  const b = world.app('b').ask(1, 8)
  world.after('1m')
  expect([evictions(a).length, a.on(b.nodes[0])]).toEqual([8, []])
})

test('YARN-5731: a reservation does not leave preemption idle on a fragmented cluster', () => {
  const queues = { a: { guarantee: memory(8) }, b: { guarantee: memory(8) } }
  const world = new World({ queues }).nodes(2, 8)
  const a = world.app('a').put('n0', 6, 1).put('n1', 6, 1)
  const b = world.app('b').ask(1, 6)
  expect(gb(world.after('2s').queue('b').reserved)).toBe(6)
  world.after('1m')
  expect([evictions(a).length, a.on(b.nodes[0]).length]).toEqual([4, 2])
})

test('YARN-11801: an empty parent of queues made on demand is no obstacle', () => {
  const four = { guarantee: memory(4) }
  const queues = { a: four, b: four, dynamic: { guarantee: memory(2), template: {} } }
  const world = new World({ queues, preemption: GUARANTEE }).nodes(1, 10)
  world.app('a').ask(10, 1)
  const b = world.app('b').ask(4, 1)
  world.after('1m')
  expect(b.count).toBe(4)
})

test('YUNIKORN-2270: freed room is held for the ask that caused the eviction', () => {
  const world = new World({
    queues: { a: { guarantee: { gpu: 100 } }, b: {} },
    preemption: GUARANTEE,
  })
  const b = world.nodes(30, { gpu: 10 }).app('b').ask(600, { gpu: 1 })
  const a = world.app('a').ask(100, { gpu: 1 })
  world.after('1m')
  expect([a.count, b.count, evictions(b).length]).toEqual([100, 200, 100])
})

test('YUNIKORN-1685: a resource missing from a guarantee does not stop preemption', () => {
  const queues = { a: { guarantee: memory(4) }, b: { guarantee: memory(4) } }
  const world = new World({ queues, preemption: GUARANTEE }).nodes(1, { ...memory(8), cpu: 8 })
  const a = world.app('a').ask(8, { ...memory(1), cpu: 1 })
  const b = world.app('b').ask(4, { ...memory(1), cpu: 1 })
  world.after('1m')
  expect([a.count, b.count]).toEqual([4, 4])
})

test('Kueue 7101: an exactly even split is taken, and then all is at rest', () => {
  const world = new World({ queues: { p1: {}, p2: {} }, preemption: FAIR }).nodes(1, 8)
  const p1 = world.app('p1').ask(100, 2)
  const p2 = [6, 5, 4, 3].map((each) => world.app('p2').ask(1, each))
  world.after('1h')
  expect([p2.map(({ count }) => count), evictions(p1).length]).toEqual([[0, 0, 1, 0], 2])
})

test('Volcano 4949: no eviction pushes its victim below its own entitlement', () => {
  const queues = { a: { guarantee: memory(5) }, b: { guarantee: memory(5) } }
  const world = new World({ queues, preemption: GUARANTEE }).nodes(1, 10)
  const a = world.app('a').ask(100, 4)
  const b = world.app('b').ask(1, 4)
  world.after('1h')
  expect([a.count, b.count, evictions(a)]).toEqual([2, 0, []])
})

test("YARN-11828: borrowing a shared pool keeps to the queue's maximum there", () => {
  const queues = { a: { pools: { x: { max: memory(4) } } }, b: {} }
  const world = new World({ queues, pools: { x: { shared: true } }, preemption: { mode: 'off' } })
  const a = world
    .nodes(1, 10, { labels: { pool: 'x' } })
    .app('a')
    .ask(10, 1)
  const b = world.app('b').ask(6, 1, { labels: { pool: 'x' } })
  expect([a.count, b.count]).toEqual([4, 6])
})

test('YARN-4677: a draining node gets no containers', () => {
  const world = new World().nodes(1, 8)
  const app = world.app().ask(2, 2)
  world.run({ type: 'drainNode', node: 'n0' })
  app.ask(1, 1).release(app.ids[0])
  expect([app.count, world.node('n0').state]).toEqual([1, 'draining'])
})
