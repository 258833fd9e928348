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

test('a reservation that moves to a node with room is met there', () => {
  const world = new World().nodes(1, 8)
  const app = world.app(undefined, { askOrder: 'strict' }).ask(2, 6)
  world.after('2s')
  app.resize(app.ids[0], 0, 7)
  world.nodes(1, 8)
  expect(app.nodes).toEqual(['n0', 'n1'])
})

test('an ask falls back on the rack of a preferred node that joins after it', () => {
  const world = new World({ locality: { nodeDelay: '0s', rackDelay: '1m' } })
  const app = world.nodes(1, 8, { rack: 'r' }).app()
  app.ask(2, 8, { locality: { nodes: ['n1'] } })
  world.nodes(1, 8, { rack: 'r' })
  expect(app.nodes).toEqual(['n1', 'n0'])
})

test("cancelling a strict app's first ask lets its next into a queue that others found full", () => {
  const world = new World({ queues: { q: { max: { memory: 8192 } } } }).nodes(1, 16)
  const strict = world.app('q', { askOrder: 'strict' })
  strict.ask(1, 1, { labels: { absent: 'yes' } }).ask(1, 2)
  world.app('q').ask(1, 6).ask(1, 4)
  strict.call({ asks: [{ id: 'k0', count: 0 }] })
  expect(strict.count).toBe(1)
})

test('a fair share does not take what a guarantee of another resource would take back', () => {
  const queues = { a: { weight: 9 }, c: { guarantee: { cpu: 3 } } }
  const world = new World({ queues, preemption: { mode: 'fair', ...AT_ONCE } })
  world.nodes(1, { cpu: 4, memory: 4096 }).nodes(1, { cpu: 4, memory: 8192 })
  const guaranteed = world.app('c').put('n1', 1, { cpu: 1, memory: 8192 })
  guaranteed.put('n0', 1, { cpu: 1, memory: 4096 }).ask(1, { cpu: 20 })
  world.app('a').put('n0', 3, { cpu: 4, memory: 4096 })
  world.after('1m')
  expect(guaranteed.heard('preempting')).toEqual([])
})

test('a second claim does not undo the ground on which the first took its victim', () => {
  const guarantee = { cpu: 30 }
  const queues = { a: { guarantee }, b: { guarantee }, c: { guarantee }, d: {} }
  const world = new World({ queues, preemption: { mode: 'fair', ...AT_ONCE } })
  const each = (gb) => ({ cpu: 1, memory: gb * 1024 })
  world
    .nodes(1, { cpu: 100, memory: 12 * 1024 })
    .app('b')
    .ask(3, each(4))
  world.app('d').ask(1, { cpu: 1 })
  world.app('c').ask(2, each(4), { labels: { absent: 'yes' } })
  const app = world.app('a').ask(2, each(2))
  world.after('1m')
  expect(app.count).toBe(2)
})

test('an ask does not evict the container that its affinity needs', () => {
  const queues = { q: { guarantee: '50%' }, other: {} }
  const world = new World({ queues, preemption: AT_ONCE }).nodes(1, 8)
  const other = world
    .app('other')
    .ask(1, 4)
    .ask(1, 4, { tags: ['data'] })
  const app = world.app('q').ask(1, 4, { affinity: [{ tag: 'data', min: 1 }] })
  world.after('1s')
  expect([app.count, other.ids]).toEqual([1, ['c2']])
})

test('a launch that a full report acknowledges but does not list is lost', () => {
  const world = new World().nodes(1, 8)
  const app = world.app().ask(1, 4, LAUNCHED)
  expect(world.sync('n0')).toMatchObject([{ type: 'launch' }])
  world.sync('n0', [], { full: true })
  expect(app.heard('finished')).toMatchObject([{ reason: 'nodeLost' }])
})

test("a user's limit lifts when the only other who waited has a gang's reservation met", () => {
  const world = new World({ queues: { q: { userLimit: { minPercent: 0 } } } })
  const early = world.nodes(1, 8).nodes(1, 16).app('q', { user: 'cy' }).put('n0', 1, 8)
  world.app('q', { user: 'ann' }).put('n0', 1, 8, { gang: true })
  const limited = world.after('2s').app('q', { user: 'bob' }).put('n1', 4, 4)
  expect(limited.count).toBe(3)
  early.release(early.ids)
  expect(limited.count).toBe(4)
})

test('a process that was signalled of a drain stops on time, though the node is restored', () => {
  const world = new World().nodes(1, 8)
  const app = world.app().ask(1, 4, { signal: 'SIGUSR1', grace: '10s', ...LAUNCHED })
  world.run({ type: 'drainNode', node: 'n0', timeout: '10s' })
  world.after('1s').run({ type: 'restoreNode', node: 'n0' })
  world.after('9s')
  expect(app.containers).toMatchObject([{ state: 'stopping' }])
})

test('a queue that is exactly at its guarantee of GPUs keeps the CPUs that it is guaranteed', () => {
  const queues = { a: { guarantee: { cpu: 4, gpu: 1 } }, b: { guarantee: { cpu: 4 } }, c: {} }
  const world = new World({ queues, preemption: AT_ONCE })
  world.nodes(1, { cpu: 4, gpu: 1 }).nodes(1, { cpu: 4 })
  const app = world.app('a').put('n0', 1, { gpu: 1 }).put('n0', 1, { cpu: 4 })
  world.app('c').put('n1', 1, { cpu: 4 })
  world.app('b').put('n0', 1, { cpu: 4 })
  world.after('1m')
  expect(app.heard('preempting')).toEqual([])
})

test('a gang with a member already released is spared like any other victim', () => {
  const world = new World({ queues: { a: {}, b: { guarantee: '100%' } } }).nodes(2, 4)
  const gang = world.app('a').ask(2, 4, { gang: true, launch: { command: ['work'] } })
  gang.release('c1')
  const claimant = world.app('b').put('n1', 1, 4)
  world.after('31s')
  claimant.call({ asks: [{ id: 'k0', count: 0 }] })
  expect(gang.heard('spared')).toMatchObject([{ container: 'c2' }])
})

test('a gang with claims starts as soon as room elsewhere makes it whole', () => {
  const world = new World({ queues: { a: {}, b: { guarantee: '100%' } } }).nodes(3, 4)
  const a = world.app('a').ask(3, 4, { launch: { command: ['work'] } })
  const gang = world.app('b').ask(2, 4, { gang: true })
  world.after('31s')
  const [victim] = a.heard('preempting').map(({ container }) => container)
  world.exits(victim)
  world.exits(a.containers.find(({ warning }) => !warning).id)
  expect([gang.count, a.heard('spared').length]).toEqual([2, 1])
})

test('a gang that holds room starts once a grant elsewhere meets its affinity', () => {
  const world = new World({ reservations: { after: '0s' } }).nodes(2, 4)
  world.run({ type: 'drainNode', node: 'n1' })
  world.app().put('n0', 1, 1, { tags: ['y'] })
  const tagger = world.app(undefined, { priority: 1 })
  const gang = world.app().ask(2, 2, { gang: true, affinity: [{ tag: 'y', min: 1 }] })
  tagger.ask(2, { memory: 2048 }, { tags: ['y'], affinity: [{ tag: 'y', max: 1 }] })
  world.run({ type: 'restoreNode', node: 'n1' })
  expect([tagger.nodes, gang.nodes]).toEqual([['n1'], ['n0', 'n1']])
})

test("a claim that displaces a gang's reservation takes the room so freed, and warns nobody", () => {
  const queues = { a: {}, b: { guarantee: '50%' } }
  const world = new World({ queues, reservations: { after: '0s' } }).nodes(2, 4)
  const victim = world.app('a').put('n0', 1, 4, { signal: 'SIGTERM', ...LAUNCHED })
  world.app('b').ask(2, 4, { gang: true })
  const claimant = world.app('b').ask(1, 4)
  world.after('1m')
  expect([claimant.nodes, victim.heard('preempting')]).toEqual([['n1'], []])
})
