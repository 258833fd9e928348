import { expect, test } from 'vitest'
import * as core from '../../src/core/index.ts'
import { ADMIN, World } from './world.ts'

const MACHINE = { memory: '64G', cpu: 4, gpu: 2 }
const tasks = (job) => job.containers.map(({ task }) => `${task.index}.${task.attempt}`)

/** A world that keeps the last view of each app that leaves memory. */
function scene(config = {}) {
  const world = new World(config).nodes(1, MACHINE)
  const ended = (job) => {
    const views = new Map()
    const ignore = () => {}
    const appRemoved = (view) => views.set(view.id, view)
    const copy = core.createCluster({
      appEvent: ignore,
      appChanged: ignore,
      nodeChanged: ignore,
      appRemoved,
    })
    for (const [atMs, facts] of world.log) core.replay(copy, facts, atMs)
    return views.get(job.id)
  }
  return { world, ended }
}

test('an array runs each index once, no more at a time than it may', () => {
  const { world, ended } = scene()
  const job = world.job({ tasks: 5, parallel: 2 })
  const seen = []
  while (job.count > 0) {
    expect(job.count).toBeLessThanOrEqual(2)
    seen.push(tasks(job)[0])
    world.restart('snapshot').exits(job.ids[0], seen.length === 2 ? 3 : 0)
  }
  expect(seen).toEqual(['0.1', '1.1', '2.1', '3.1', '4.1'])
  expect(ended(job)).toMatchObject({
    state: 'failed',
    job: { succeeded: 4, failed: 1, firstFailure: { index: 1, exitCode: 3 } },
  })
})

test('a retry waits twice as long each time, and node loss uses none', () => {
  const { world, ended } = scene()
  const job = world.job({ retries: 2, retryDelay: '10s' })
  world.exits(job.ids[0], 1)
  expect([job.count, job.view.blocker.code]).toEqual([0, 'retryDelay'])
  world.after('10s').running(job.ids[0])
  world.sync('n0', [], { full: true })
  expect(tasks(job)).toEqual(['0.3'])
  world.exits(job.ids[0], 1)
  world.after('19s').restart('snapshot')
  expect(job.count).toBe(0)
  world.after('1s').exits(job.ids[0], 7)
  expect(ended(job)).toMatchObject({ state: 'failed', detail: 'exited with code 7' })
})

test('a preempted task runs again, even if it exited with 0', () => {
  const { world } = scene({ queues: { a: {}, b: { guarantee: '100%' } } })
  const job = world.job({ resources: { cpu: 4 }, signal: 'SIGUSR1' }, 'a')
  const urgent = world.job({}, 'b')
  world.after('30s').exits(job.ids[0], 0)
  world.exits(urgent.ids[0], 0)
  expect(tasks(job)).toEqual(['0.2'])
})

test('a task stopped at its time limit has failed, even if it exited with 0', () => {
  const { world, ended } = scene({ defaults: { maxRuntime: '1h' } })
  const job = world.job({})
  world.after('1h').exits(job.ids[0], 0)
  expect(ended(job)).toMatchObject({ state: 'failed', job: { lastEnd: { reason: 'timeLimit' } } })
})

test('queue defaults fill in what it leaves out, per GPU too', () => {
  const { world } = scene({ defaults: { resources: { memory: '1G' }, perGpu: { memory: '16G' } } })
  expect(world.job({}).view.used).toEqual({ memory: 1024, cpu: 1 })
  expect(world.job({ resources: { gpu: 1.0, cpu: 2 } }).view.used).toEqual({
    memory: 16_384,
    cpu: 2,
    gpu: 1,
  })
  world.job({ resources: { memory: 5 } })
  expect(world.sync('n0').map(({ softMemory }) => softMemory)).toEqual([true, true, undefined])
})

test('a job starts after another succeeds, and a chain fails if one does not', () => {
  const { world, ended } = scene()
  const first = world.job({})
  const second = world.job({ after: [first.id] })
  const third = world.job({ after: [second.id] })
  const fourth = world.job({ after: [third.id] })
  expect([second.count, second.blockers]).toEqual([0, ['after']])
  world.restart('snapshot').exits(first.ids[0], 0)
  world.exits(second.ids[0], 1)
  expect(ended(fourth)).toMatchObject({
    state: 'failed',
    detail: expect.stringContaining(third.id),
  })
})

test('a gang is retried whole, and is known by the member that failed', () => {
  const { world, ended } = scene()
  const job = world.job({ gang: true, tasks: 2, retries: 1, retryDelay: '0s' })
  for (const attempt of [1, 2]) {
    expect(tasks(job)).toEqual([`0.${attempt}`, `1.${attempt}`])
    const [zero, one] = job.ids
    world.exits(one, 9)
    world.exits(zero, 143)
  }
  expect(ended(job).job).toMatchObject({ failed: 2, firstFailure: { index: 1, exitCode: 9 } })
})

test('an app master run as a job is restarted with its containers kept, under a new token', () => {
  const { world } = scene()
  const job = world.job({ master: true, retries: 1, retryDelay: '0s' })
  const [first] = world.sync('n0')
  job.ask(2, 1)
  const [second] = world.exits(first.container, 1)
  expect(second.appEpoch).toBeGreaterThan(first.appEpoch)
  expect(job.containers.map(({ ask }) => ask)).toEqual(['k0', 'k0', 'tasks'])
  expect(job.events.map(({ ask }) => ask)).toEqual(['k0', 'k0'])
})

test('cancelling stops its tasks, and starts no more', () => {
  const { world, ended } = scene()
  const job = world.job({ tasks: 100, retries: 5 })
  world.run({ type: 'killApp', app: job.id, by: ADMIN })
  for (const id of job.ids) world.exits(id, 0)
  expect(ended(job)).toMatchObject({ state: 'killed', job: { succeeded: 0, running: 0 } })
})
