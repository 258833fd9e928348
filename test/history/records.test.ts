import { expect, test } from 'vitest'
import { ClusterEvent, ContainerTimeline, Samples, WorkRecord } from '../../src/protocol/history.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { DAY, everyEvent, everyPage, HOUR, MINUTE, Rig, START } from './rig.ts'

test('a timeline shows a resize, its rollback and a preemption', () => {
  const rig = new Rig({
    queues: { low: {}, high: { guarantee: '100%' } },
    timeouts: { resize: '1m' },
    preemption: { after: '0s', grace: '10s' },
  })
  rig.node('n1', { cpu: 4 })
  const app = rig.submit('victim', { queue: 'low' })
  const [container] = rig.ask(app, 'w', 1, { cpu: 1 })
  rig.pass(1000)
  rig.report('n1', container, 'running')
  rig.allocate(app, { resize: [{ container, version: 0, resources: { cpu: 2 } }] })
  rig.compact()
  rig.pass(2 * MINUTE - 1000)
  rig.ask(rig.submit('claimant', { queue: 'high' }), 'w', 1, { cpu: 4 })
  rig.pass(20_000)
  rig.report('n1', container, 'exited', { exitCode: 143 })

  const { items } = rig.history.timeline(app, {})
  expect(ContainerTimeline.array().parse(items)).toEqual([
    {
      id: container,
      ask: 'w',
      node: 'n1',
      resources: { cpu: 1 },
      askedAt: START,
      grantedAt: START,
      changes: [
        { at: START + 1000, type: 'started' },
        { at: START + 1000, type: 'resized', resources: { cpu: 2 } },
        { at: START + 61_000, type: 'rolledBack', resources: { cpu: 1 } },
        { at: START + 120_000, type: 'preempting', cause: 'preemption' },
      ],
      endedAt: START + 140_000,
      reason: 'preempted',
      exitCode: 143,
    },
  ])
  const metrics = rig.metrics()
  expect(metrics).toContain('heddle_queue_preemptions_total{queue="root.low"} 1\n')
  expect(metrics).toContain('heddle_queue_rollbacks_total{queue="root.low"} 1\n')
  expect(metrics).toContain('heddle_queue_wait_seconds_bucket{queue="root.high",le="10"} 0\n')
  expect(metrics).toContain('heddle_queue_wait_seconds_sum{queue="root.high"} 20\n')
  expect(() => rig.history.timeline('app-99', {})).toThrow(/no app "app-99"/)
})

test('a timeline pages newest first, and keeps a live container whose grant was pruned', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 100 })
  const app = rig.submit('service')
  const old = rig.ask(app, 'old', 1, { cpu: 1 })
  rig.compact()
  rig.pass(40 * DAY)
  const recent = rig.ask(app, 'recent', 6, { cpu: 1 })
  rig.compact()
  const ids = everyPage((query) => rig.history.timeline(app, query), { limit: 3 }).map(
    ({ id }) => id,
  )
  expect(ids).toEqual([...old, ...recent].reverse())
  expect(rig.history.events({ cursor: '1' }).missed).toBe(
    rig.history.events({}).items[0].cursor - 2,
  )
})

test('the stream resumes from any cursor, across storage and memory, with filters', () => {
  const rig = new Rig({ queues: { a: { queues: { x: {} } }, ab: {} } })
  rig.node('n1', { cpu: 100 })
  const first = rig.submit('first', { queue: 'a.x' })
  rig.allocate(first, { release: rig.ask(first, 'w', 5, { cpu: 1 }) })
  rig.compact()
  const second = rig.submit('second', { queue: 'ab', user: 'bob' })
  rig.ask(second, 'w', 2, { cpu: 1 })
  rig.finish(first, 'failed')

  const all = ClusterEvent.array().parse(everyEvent(rig.history, { limit: 4 }))
  expect(all.map(({ cursor }) => cursor)).toEqual(all.map((_, index) => index + 1))
  expect(all[0]).toEqual({
    cursor: 1,
    at: START,
    type: 'nodeJoined',
    node: 'n1',
    resources: { cpu: 100 },
  })
  expect(all.at(-1)).toMatchObject({ type: 'appEnded', app: first, name: 'first', state: 'failed' })
  expect(rig.history.events({ limit: 9 }).items).toEqual(all.slice(-9))
  const filters = [
    [{ queue: 'a' }, (event) => event.app === first],
    [{ user: 'bob' }, (event) => event.app === second],
    [{ app: first, type: 'finished,appEnded' }, (event) => /finished|appEnded/.test(event.type)],
    [{ node: 'n1' }, (event) => event.node === 'n1'],
  ]
  for (const [query, matches] of filters) {
    expect(everyEvent(rig.history, { ...query, limit: 2 })).toEqual(all.filter(matches))
  }
  expect(() => rig.history.events({ cursor: '999' })).toThrow(/the newest event is/)
})

test('past work has all that a replay needs, and then what still runs', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 2 })
  const app = rig.submit('pair', { priority: 3 })
  const blocker = rig.ask(app, 'first', 1, { cpu: 2 })
  rig.pass(MINUTE)
  rig.ask(app, 'gang', 2, { cpu: 1 }, { gang: true, maxRuntime: '2h', priority: 1 })
  rig.pass(4 * MINUTE)
  const granted = rig.allocate(app, { release: blocker }).filter(({ type }) => type === 'granted')
  rig.compact()
  rig.pass(HOUR)
  rig.report('n1', granted[0].container, 'exited', { exitCode: 0 })

  const list = (query) => everyPage((page) => rig.history.work(page), { limit: 1, ...query })
  const member = {
    app,
    name: 'pair',
    queue: 'root.default',
    user: 'ann',
    priority: 3,
    ask: 'gang',
    askPriority: 1,
    gang: true,
    maxRuntimeMs: 2 * HOUR,
    node: 'n1',
    resources: { cpu: 1 },
    submittedAt: START,
    askedAt: START + MINUTE,
    grantedAt: START + 5 * MINUTE,
  }
  expect(list({})).toHaveLength(3)
  expect(WorkRecord.array().parse(list({ since: START + HOUR }))).toEqual([
    {
      ...member,
      container: granted[0].container,
      endedAt: rig.nowMs,
      reason: 'exited',
      exitCode: 0,
    },
    { ...member, container: granted[1].container },
  ])
})

test('past work lists what was never granted: withdrawn, ended with its app, or waiting', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 2 })
  const [quitter, waiter] = [rig.submit('quitter'), rig.submit('waiter')]
  rig.ask(quitter, 'w', 5, { cpu: 1 })
  rig.pass(MINUTE)
  rig.ask(waiter, 'wide', 2, { cpu: 8 }, { gang: true })
  rig.allocate(quitter, { asks: [{ id: 'w', count: 4 }] })
  rig.compact()
  rig.pass(MINUTE)
  rig.finish(quitter)
  rig.crash()

  const records = everyPage((page) => rig.history.work(page), { limit: 1 })
  const ungranted = WorkRecord.array()
    .parse(records)
    .filter((record) => 'count' in record)
  expect(records).toHaveLength(5)
  expect(ungranted).toMatchObject([
    { app: quitter, ask: 'w', count: 1, askedAt: START, endedAt: START + MINUTE },
    { app: quitter, ask: 'w', count: 2, resources: { cpu: 1 }, askedAt: START, endedAt: rig.nowMs },
    { app: waiter, ask: 'wide', count: 2, gang: true, askedAt: START + MINUTE },
  ])
  expect(ungranted[2]).not.toHaveProperty('endedAt')
  expect(rig.history.events({ type: 'withdrawn' }).items).toMatchObject([
    { app: quitter, ask: 'w', count: 1, waitedMs: MINUTE },
    { app: quitter, ask: 'w', count: 2, waitedMs: 2 * MINUTE, container: undefined },
  ])
})

test('a page of large items ends early, and the next goes on from it', () => {
  const rig = new Rig()
  const values = Array.from({ length: 64 }, (_, index) => `${index}`.padEnd(256, 'x'))
  const each = (value) => Object.fromEntries(values.slice(0, 16).map((key) => [key, value]))
  rig.node('n1', { cpu: 20 }, each(values[0]))
  const granted = rig.ask(rig.submit('picky'), 'w', 20, { cpu: 1 }, { labels: each(values) })
  const { items } = rig.history.work({})
  expect(JSON.stringify(items.slice(0, -1)).length).toBeLessThan(LIMITS.pageLength)
  const all = everyPage((page) => rig.history.work(page))
  expect(all.map(({ container }) => container)).toEqual(granted)

  const detail = 'x'.repeat(LIMITS.auditDetailLength)
  for (let at = 0; at < 1000; at++) rig.history.audit.record({ at, by: 'a', action: 'b', detail })
  expect(rig.history.audit.list({ limit: 1000 }).items.length).toBeLessThan(600)
  expect(everyPage((page) => rig.history.audit.list(page), { limit: 1000 })).toHaveLength(1000)
})

test('a timeline keeps the latest changes of a container that has very many', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 1000 })
  const app = rig.submit('shrinking')
  const [container] = rig.ask(app, 'w', 1, { cpu: 1000 })
  rig.report('n1', container, 'running')
  for (let version = 0; version < 150; version++) {
    rig.allocate(app, { resize: [{ container, version, resources: { cpu: 999 - version } }] })
  }
  const [{ changes }] = rig.history.timeline(app, {}).items
  expect([changes.length, changes.at(-1).resources]).toEqual([LIMITS.timelineChanges, { cpu: 850 }])
})

test('apps are listed newest first, whether live, ended or stored', () => {
  const rig = new Rig({ queues: { a: {}, b: {} } })
  const ids = Array.from({ length: 30 }, (_, index) =>
    rig.submit(`Job "${index}"`, { queue: index % 2 ? 'a' : 'b', user: `user${index % 3}` }),
  )
  for (const step of [7, 3, 2]) {
    const live = new Set(rig.history.listApps({ state: 'live' }).items.map(({ id }) => id))
    for (const [index, id] of ids.entries()) {
      if (index % step === 0 && live.has(id)) rig.finish(id, step === 3 ? 'failed' : 'succeeded')
    }
    rig.pass(DAY)
    if (step !== 2) rig.compact()
  }
  expect(rig.history.endedApp(ids[7])).toMatchObject({ name: 'Job "7"', state: 'succeeded' })
  expect(rig.history.endedApp(ids[1])).toBeUndefined()
  const list = (query) => everyPage((page) => rig.history.listApps(page), { limit: 4, ...query })
  const all = list({})
  expect(all.map(({ id }) => id)).toEqual(ids.toReversed())
  expect(list({ state: 'failed' })).toEqual(all.filter(({ state }) => state === 'failed'))
  expect(list({ queue: 'a', user: 'user0' })).toEqual(
    all.filter(({ queue, user }) => queue === 'root.a' && user === 'user0'),
  )
  expect(list({ search: 'job "2' })).toEqual(all.filter(({ name }) => name.startsWith('Job "2')))
})

test('samples cover a silence, and coarser ones are means', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 4 })
  const app = rig.submit('app')
  rig.pass(MINUTE)
  const held = rig.ask(app, 'w', 6, { cpu: 1 })
  rig.pass(10 * MINUTE)
  rig.allocate(app, { release: held })
  rig.pass(9 * MINUTE)

  const fine = Samples.parse(rig.history.samples({}, rig.nowMs))
  const at = (minutes) => fine.at.indexOf(START + minutes * MINUTE)
  expect(fine.at).toHaveLength(20 * 12 + 1)
  expect([0, 5, 15, 20].map((minutes) => fine.used.cpu[at(minutes)])).toEqual([0, 4, 2, 2])
  expect([5, 15].map((minutes) => fine.pending.cpu[at(minutes)])).toEqual([2, 0])
  expect([fine.grants[at(1)], fine.waitP95Ms[at(1)], fine.waitP95Ms[at(5)]]).toEqual([4, 0, null])
  expect(Math.abs(fine.waitMedianMs[at(11)] / (10 * MINUTE) - 1)).toBeLessThan(0.2)
  const coarse = rig.history.samples({ span: '24h' }, rig.nowMs)
  expect(coarse.used.cpu).toEqual([2, 4, 4, 4, 4, 3, 2, 2, 2, 2, 2])

  rig.pass(100 * DAY)
  const month = rig.history.samples({ span: '30d' }, rig.nowMs)
  expect(month.used.cpu).toEqual(Array(720).fill(2))
  expect(() => rig.history.samples({ span: '31d' }, rig.nowMs)).toThrow(/at most 30d/)
})
