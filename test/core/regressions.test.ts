// Faults that the simulator found, each cut down to a scenario.
import { expect, test } from 'vitest'
import { World } from './world.ts'

const LAUNCHED = { launch: { command: ['work'] } }
const AT_ONCE = { after: '0s', grace: '0s' }

test('a gang starts at once on the node that it prefers', () => {
  const world = new World().nodes(2, 8)
  const app = world.app().ask(4, 2, { gang: true, locality: { nodes: ['n1'] } })
  expect(app.nodes).toEqual(['n1', 'n1', 'n1', 'n1'])
})

test('an ask that its affinity keeps out holds nobody back at a limit', () => {
  const world = new World({ queues: { q: { max: { memory: 8192 } } } }).nodes(1, 16)
  const small = world.app('q').ask(2, 2)
  world.app('q').ask(1, 6, { affinity: [{ tag: 'absent', min: 1 }] })
  small.ask(1, 2)
  world.after('5s')
  expect(small.ask(1, 2).count).toBe(4)
})

test('those held back for a large ask go on when its only node stops taking work', () => {
  const world = new World({ queues: { q: { max: { memory: 8192 } } } }).nodes(2, 16)
  const small = world.app('q').put('n0', 2, 2)
  world.app('q').put('n1', 1, 6)
  small.put('n0', 1, 2)
  world.after('5s')
  expect(small.put('n0', 1, 2).blockers).toEqual(['heldBack'])
  world.run({ type: 'disconnectNode', node: 'n1' })
  expect(small.count).toBe(4)
})

test('a reservation past the user limit ends when the user has something else', () => {
  const q = { guarantee: { memory: 2048 }, userLimit: { factor: 1 } }
  const world = new World({ queues: { q, other: {} }, preemption: { mode: 'off' } })
  world.nodes(1, { memory: 8192, cpu: 8 }).app('other').ask(1, 6)
  const app = world.app('q').ask(1, 4)
  expect(world.after('2s').queue('q').reserved).toEqual({ memory: 4096 })
  expect(app.ask(1, { cpu: 1 }).count).toBe(1)
  expect(world.queue('q').reserved).toEqual({})
})

test('nobody is evicted for an ask that has room, and waits only for its own to exit', () => {
  const q = { guarantee: '50%', userLimit: { max: { memory: 2048 } } }
  const world = new World({ queues: { q, other: {} }, preemption: AT_ONCE }).nodes(2, 8)
  const other = world.app('other').put('n0', 4, 2)
  const app = world.app('q').ask(2, 2, LAUNCHED)
  const [first] = app.ids
  app.release(first)
  world.after('1s').exits(first)
  expect(app.count).toBe(1)
  expect(other.heard('preempting')).toEqual([])
})

test('the rest of a gang is spared when the one member in the way exits', () => {
  const queues = { q: { guarantee: '50%' }, other: {} }
  const world = new World({ queues, preemption: { after: '0s', grace: '1m' } }).nodes(2, 8)
  const gang = world.app('other').ask(2, 8, { gang: true, ...LAUNCHED })
  const app = world.app('q').put('n0', 1, 8)
  expect(gang.heard('preempting')).toHaveLength(2)
  world.exits(gang.on('n0')[0].id)
  expect(app.count).toBe(1)
  expect(gang.heard('spared')).toHaveLength(1)
})

test('after a restart, a reservation is dropped when a second user halves the limit', () => {
  const queues = { q: { userLimit: { minPercent: 0 } } }
  const world = new World({ queues }).nodes(1, 8)
  const [first, second] = [world.app('q').ask(2, 5), world.app('q', { user: 'bob' })]
  expect(world.after('2s').restart('snapshot').queue('q').reserved).toEqual({ memory: 5120 })
  second.ask(1, 4)
  expect(first.view.reserved).toEqual({})
})
