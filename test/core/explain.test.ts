import { expect, test } from 'vitest'
import * as core from '../../src/core/index.ts'
import { ADMIN, World } from './world.ts'

test('every blocker is named, with its numbers and the change that would lift it', () => {
  const queues = { p: { max: { gpu: 3 }, queues: { q: { userLimit: { max: { gpu: 2 } } } } } }
  const app = new World({ queues })
    .nodes(1, { gpu: 3, cpu: 8 })
    .app('p.q')
    .ask(2, { gpu: 2, cpu: 1 })
  expect(app.explanation[0].blockers).toEqual([
    {
      code: 'userLimit',
      detail: 'user alice in root.p.q has 2 gpu of at most 2 gpu, and this needs 2 gpu more',
      remedy: "wait for alice's other work to end, or raise userLimit.max of root.p.q",
    },
    {
      code: 'queueMax',
      detail: 'queue root.p has 2 gpu of at most 3 gpu, and this needs 2 gpu more',
      remedy: 'wait for work in root.p to end, or raise its max',
    },
    {
      code: 'noRoom',
      detail: 'no node has 1 cpu, 2 gpu free; the emptiest, n0, has 7 cpu, 1 gpu',
      remedy: 'wait for work to end, add nodes, or ask for less',
    },
  ])
})

test('a start is estimated only where run times are known', () => {
  const world = new World().nodes(1, 8)
  world.app().ask(1, 4, { maxRuntime: '1h' }).ask(1, 4)
  const [soon, unknown] = [4, 8].map((each) => world.app().ask(1, each).explanation[0])
  expect([soon.estimatedStart, unknown.estimatedStart]).toEqual([
    world.nowMs + 3_600_000,
    undefined,
  ])
})

test('a dry run says where a job would land and whom it would preempt, and changes nothing', () => {
  const queues = { a: {}, b: { guarantee: '50%' }, users: { template: {} } }
  const world = new World({ queues }).nodes(1, { memory: '8G', cpu: 4 })
  const dryRun = (queue) => {
    const before = JSON.stringify([world.state, core.listQueues(world.cluster, {})])
    const request = { name: 'job', queue, job: { launch: { command: ['work'] } } }
    const forecast = core.dryRun(world.cluster, request, ADMIN, world.nowMs)
    expect(JSON.stringify([world.state, core.listQueues(world.cluster, {})])).toBe(before)
    return forecast
  }
  expect(dryRun('users.new')).toMatchObject({ nodes: ['n0'], blockers: [], wouldPreempt: [] })
  world.app('a').ask(4, { cpu: 1 })
  expect(dryRun('b')).toMatchObject({
    nodes: ['n0'],
    wouldPreempt: [{ container: 'c4', queue: 'root.a' }],
  })
  expect(dryRun('a')).toMatchObject({ nodes: [], blockers: [{ code: 'noRoom' }], wouldPreempt: [] })
})

test('demand tells lack of machines from lack of quota, and names idle nodes', () => {
  const world = new World({ queues: { q: { max: { gpu: 5 } } } })
    .nodes(1, { gpu: 2 })
    .nodes(1, { cpu: 4 })
  world.app('q').ask(4, { gpu: 1 })
  world.app('q').ask(6, { gpu: 1 })
  expect(core.demand(world.cluster, world.nowMs)).toEqual({
    lackingMachines: [{ resources: { gpu: 1 }, count: 3 }],
    lackingQuota: [{ queue: 'root.q', resources: { gpu: 1 }, count: 5 }],
    idleNodes: [{ id: 'n1', since: world.nowMs }],
  })
})

test('the invariant check notices a total that has drifted', () => {
  const world = new World().nodes(1, 8)
  world.app().ask(1, 1)
  world.cluster.containers.get(1).account.parent.used[0] += 1
  world.cluster.nodesById.get('n0').free[0] -= 1
  expect(core.check(world.cluster).violations).toEqual([
    expect.stringContaining('free room of node n0'),
    expect.stringContaining('use of the nodes'),
    expect.stringContaining('used of queue default'),
    expect.stringContaining('used of user alice'),
  ])
})

test('the invariant check finds nothing wrong with a cluster that changes between its steps', () => {
  const queues = { a: {}, b: { template: {} } }
  const changes = [
    (world, app) => world.run({ type: 'killApp', app: app.id, by: ADMIN }),
    (world, app) =>
      world.run({ type: 'changeApp', app: app.id, change: { queue: 'a' }, by: ADMIN }),
    (world) => world.run({ type: 'removeNode', node: 'n0' }),
    (world) => world.configure({ queues }),
    (world) => world.app('b.y').ask(9, 1),
  ]
  for (const change of changes) {
    for (let stepsBefore = 0; stepsBefore < 30; stepsBefore++) {
      const world = new World({ queues, pools: { p: { shared: true } } })
      world.nodes(1, 2).nodes(2, 2, { labels: { pool: 'p' } })
      const [app] = [world.app('b.x').ask(3, 1), world.app('b.x').ask(9, 1)]
      const steps = core.checkInSteps(world.cluster)
      let step = steps.next()
      for (let taken = 0; !step.done; taken++) {
        if (taken === stepsBefore) change(world, app)
        step = steps.next()
      }
      expect(step.value.violations).toEqual([])
    }
  }
})

test('a snapshot holds the cluster as it was, however late it is read', () => {
  const world = new World().nodes(1, 8)
  const app = world.app().ask(4, 1)
  app.resize('c4', 0, 2)
  world.job({ resources: { memory: 1, cpu: 0 }, tasks: 2, retries: 1 })
  world.exits('c5', 1)
  const [before, chunks] = [world.state, core.snapshot(world.cluster)]
  world.running('c1')
  world.exits('c6', 1)
  app.release('c2').resize('c4', 1, 3)
  app.call({ asks: [{ id: 'k0', count: 9, priority: 3 }] })
  world.after('1m').run({ type: 'drainNode', node: 'n0' })
  expect(JSON.parse(JSON.stringify([...chunks]))).toEqual(before)
})
