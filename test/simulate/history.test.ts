import { expect, test } from 'vitest'
import { containerId, listNodes, nextDeadlineMs } from '../../src/core/index.ts'
import { compare } from '../../src/simulate/compare.ts'
import { readHistory } from '../../src/simulate/history.ts'
import { everyPage, MINUTE, Rig, START } from '../history/rig.ts'

/** Runs single jobs, arrays and gangs on four nodes that do as they are told. */
function runCluster(config, seed) {
  let state = seed
  const below = (limit) => {
    state = (state * 48_271) % 2_147_483_647
    return state % limit
  }
  const rig = new Rig(config)
  for (const id of ['n1', 'n2', 'n3', 'n4']) rig.node(id, { cpu: 8, memory: 8192 })
  const runMsOf = new Map()
  let nextJobMs = START
  while (nextJobMs < Infinity || rig.cluster.apps.size > 0) {
    const endOf = ({ state, grantedAtMs, ask, detail }) =>
      state === 'stopping'
        ? rig.nowMs
        : grantedAtMs + runMsOf.get(ask.app.id)[ask.terms.gang ? 0 : detail.task.index]
    const [first] = [...rig.cluster.containers.values()].sort((x, y) => endOf(x) - endOf(y))
    const endMs = first ? endOf(first) : Infinity
    const atMs = Math.min(nextJobMs, endMs, Math.max(rig.nowMs, nextDeadlineMs(rig.cluster)))
    rig.pass(atMs - rig.nowMs)
    if (atMs === endMs) rig.report(first.node.id, containerId(first.id), 'exited', { exitCode: 0 })
    else if (atMs === nextJobMs) {
      const tasks = 1 + below(4)
      const resources = { cpu: 1 + below(4), memory: 512 }
      const job = {
        launch: { command: ['x'] },
        tasks,
        gang: tasks > 1 && below(3) === 0,
        resources,
      }
      const app = rig.submit('job', { queue: 'ab'[below(2)], user: `u${below(3)}`, job })
      runMsOf.set(
        app,
        Array.from({ length: tasks }, () => MINUTE + below(20 * MINUTE)),
      )
      nextJobMs = runMsOf.size < 100 ? nextJobMs + 1 + below(5 * MINUTE) : Infinity
    }
  }
  const records = everyPage((page) => rig.history.work(page))
  const nodes = listNodes(rig.cluster, {}).items
  return readHistory(records, nodes, { sinceMs: 0, nowMs: rig.nowMs })
}

async function recordAndReplay(config, seed) {
  const workload = runCluster(config, seed)
  const { machines } = workload
  return (await compare('history', workload, [{ name: 'recorded', config, machines }])).scenarios
}

test.for([1, 2, 3])('history under its own configuration is what happened (%i)', async (seed) => {
  const [recorded, replayed] = await recordAndReplay({ queues: { a: {}, b: { weight: 2 } } }, seed)
  expect(recorded.waitMs.mean).toBeGreaterThan(MINUTE)
  expect(replayed.waitPercentilesMs).toEqual(recorded.waitPercentilesMs)
  expect(replayed.spanMs).toBe(recorded.spanMs)
  expect(replayed.utilisation.cpu).toBeCloseTo(recorded.utilisation.cpu, 6)
})

test('asks that were never granted are counted apart', () => {
  const ask = { app: 'app-1', count: 3 }
  const records = [{ ...ask, endedAt: START }, { ...ask, endedAt: START, gang: true }, ask]
  const { tasks, skipped } = readHistory(records, [], { sinceMs: 0, nowMs: START })
  expect(tasks).toEqual([])
  expect(skipped.list()).toEqual([
    { reason: 'it was never granted', count: 4, first: 'app-1' },
    { reason: 'it still waits', count: 3, first: 'app-1' },
  ])
})

// History does not say which container is the retry of which, and one other victim changes the rest.
test.for([1, 2, 3])('with preemption it is within the stated tolerance (%i)', async (seed) => {
  const half = { guarantee: '50%' }
  const [recorded, replayed] = await recordAndReplay({ queues: { a: half, b: half } }, seed)
  expect(Math.min(recorded.preemptions, replayed.preemptions)).toBeGreaterThan(10)
  expect(replayed.tasks).toBe(recorded.tasks)
  expect(Math.abs(replayed.waitMs.mean / recorded.waitMs.mean - 1)).toBeLessThan(0.2)
  expect(Math.abs(replayed.utilisation.cpu - recorded.utilisation.cpu)).toBeLessThan(0.05)
})
