import { expect, test } from 'vitest'
import { compare } from '../../src/simulate/compare.ts'
import { parseMachines } from '../../src/simulate/machines.ts'
import { renderReport } from '../../src/simulate/report.ts'
import { overallTable } from '../../src/simulate/tables.ts'
import { Reasons } from '../../src/simulate/workload.ts'

/** Times are in seconds. */
function job(at, run, processors, { limit = undefined, user = 'ann', queue = undefined } = {}) {
  const app = { name: `at ${at}`, user, groups: [], queue, priority: 0, submittedAtMs: at * 1000 }
  const times = { askedAtMs: at * 1000, runMs: run * 1000, limitMs: limit && limit * 1000 }
  return { app, ...times, resources: { cpu: 1 }, members: processors, isDivisible: true }
}

function comparison(tasks, config = {}, machines = '1:cpu=8') {
  const workload = { tasks, recorded: [], machines: [], skipped: new Reasons() }
  return compare('log', workload, [{ name: 'a', config, machines: parseMachines(machines, []) }])
}

const replay = async (...given) => (await comparison(...given)).scenarios[0]
const waits = ({ users }) => Object.fromEntries(users.map((u) => [u.name, u.waitMs.worst / 1000]))

test.for(['1:cpu=8', '4:cpu=2'])('short work is backfilled and long is not, on %s', async (on) => {
  const tasks = [
    job(0, 100, 6, { limit: 100, user: 'first' }),
    job(10, 50, 8, { limit: 50, user: 'wide' }),
    job(20, 250, 2, { limit: 300, user: 'long' }),
    job(30, 20, 2, { limit: 60, user: 'short' }),
  ]
  const result = await replay(tasks, {}, on)
  expect(waits(result)).toEqual({ first: 0, wide: 90, long: 130, short: 0 })
  expect(result).toMatchObject({ cut: 0, spanMs: 400_000, waitMs: { mean: 55_000, median: 0 } })
  expect(result.slowdown).toBeCloseTo((1 + 140 / 50 + 380 / 250 + 1) / 4)
  expect(result.utilisation.cpu).toBeCloseTo((600 + 400 + 500 + 40) / (8 * 400))
})

test.for(['1:cpu=8', '8:cpu=1'])('preempted work is lost and runs again, on %s', async (on) => {
  const config = { queues: { a: { guarantee: '100%' }, b: {} } }
  const tasks = [job(0, 3600, 8, { queue: 'b' }), job(855, 100, 8, { queue: 'a', user: 'bo' })]
  const result = await replay(tasks, config, on)
  expect(waits(result)).toEqual({ ann: 100, bo: 45 })
  expect(result).toMatchObject({ tasks: 2, preemptions: 1, lostHours: { cpu: 2 } })
  expect(result.spanMs).toBe(4_600_000)
})

test('a queue that the configuration lacks gives way to its placement rules', async () => {
  const config = {
    queues: { kept: {}, own: { template: {} } },
    placement: [{ queue: 'own.{user}' }],
  }
  const tasks = [job(0, 1, 1, { queue: 'kept' }), job(1, 1, 1, { queue: 'gone' })]
  expect((await replay(tasks, config)).queues.map(({ name }) => name)).toEqual(['kept', 'own.ann'])
})

test('time limits and lifetimes cut work', async () => {
  const tasks = [job(0, 100, 4, { limit: 10 }), job(0, 100, 4), job(1, 100, 8)]
  const result = await replay(tasks, { maxLifetime: '30s' }, '4:cpu=2')
  expect(result).toMatchObject({ tasks: 3, cut: 3, spanMs: 31_000, unrun: [] })
})

test('work that cannot run is counted, with the reason', async () => {
  const config = {
    queues: { default: {}, shut: { state: 'stopped' }, small: { maxContainer: { cpu: 1 } } },
  }
  const tasks = [
    job(0, 1, 9),
    job(1, 1, 1, { queue: 'shut' }),
    job(2, 1, 2, { queue: 'small' }),
    job(3, 1, 1),
  ]
  const result = await replay(tasks, config)
  expect(result.tasks).toBe(1)
  expect(result.unrun.map(({ first, reason }) => `${first}: ${reason}`)).toEqual([
    expect.stringMatching(/^at 1: .*stopped/),
    expect.stringMatching(/^at 2: .*maxContainer/),
    expect.stringMatching(/^at 0: it could never start/),
  ])
})

test('work of many sizes that is stuck for one cause is one reason, and has no figures', async () => {
  const result = await comparison([job(0, 1, 9), job(1, 1, 10), job(2, 1, 11)])
  expect(result.scenarios[0].unrun).toMatchObject([{ count: 3, first: 'at 0' }])
  expect(Object.fromEntries(overallTable(result).rows)).toMatchObject({
    tasks: '0',
    'mean wait': '',
    'first ask to last end': '',
    'never ran': '3',
  })
})

test('the report loads nothing, and keeps names as text', async () => {
  const page = renderReport(await comparison([job(0, 5, 1, { user: '<img src=x>' })]))
  expect(page).toContain('&lt;img src=x&gt;')
  expect(page).not.toMatch(/<img|<script|<link|url\(|NaN/)
  expect(page.match(/<polyline/g)).toHaveLength(3)
  expect(renderReport(await comparison([job(0, 5, 9)]))).not.toMatch(/NaN|Infinity/)
})
