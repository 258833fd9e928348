import * as fc from 'fast-check'
import { expect, onTestFinished, test } from 'vitest'
import { History } from '../../src/objects/history/index.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { ADMIN, DAY, everyEvent, everyPage, HOUR, MINUTE, Rig } from './rig.ts'

function recordsOf(rig) {
  const { history, nowMs } = rig
  return {
    events: everyEvent(history),
    work: everyPage((page) => history.work(page), { limit: 7 }),
    apps: everyPage((page) => history.listApps(page)).map(({ id, state }) => [id, state]),
    usage: rig
      .usage({ by: 'day,queue,user,app' })
      .map(({ hours, ...line }) => [line, hours.cpu.toFixed(6)]),
    samples: ['1h', '24h', '30d'].map((span) => history.samples({ span }, nowMs)),
    metrics: rig.metrics().match(/^heddle_queue_(wait|preemptions|rollbacks).*/gm),
  }
}

function play(steps) {
  const rig = new Rig({ queues: { a: {}, b: {} }, timeouts: { resize: '30m' } })
  rig.node('n1', { cpu: 1000 })
  const apps = []
  for (const [index, [action, pick, spanMs, mishap]] of steps.entries()) {
    if (action === 'submit' || apps.length === 0)
      apps.push({ id: rig.submit(`app ${index}`, { queue: 'a' }), held: [] })
    const { id, held } = apps[pick % apps.length]
    if (action === 'ask') held.push(...rig.ask(id, `ask${index}`, 1 + (pick % 3), { cpu: 1 }))
    if (action === 'wait') rig.ask(id, `ask${index}`, 1 + (pick % 3), { cpu: 2000 })
    if (action === 'release') rig.allocate(id, { release: held.splice(0, 2) })
    if (action === 'grow' && held[0])
      rig.allocate(id, { resize: [{ container: held[0], version: 0, resources: { cpu: 3 } }] })
    if (action === 'move')
      rig.run({ type: 'changeApp', app: id, change: { queue: 'ab'[index % 2] }, by: ADMIN })
    if (action === 'finish') rig.finish(apps.splice(pick % apps.length, 1)[0].id)
    rig.pass(spanMs)
    if (mishap) rig[mishap]()
  }
  return rig
}

test('saves, snapshots and crashes at any point change no record', async () => {
  const step = fc.tuple(
    fc.constantFrom('submit', 'ask', 'ask', 'wait', 'release', 'grow', 'move', 'finish'),
    fc.nat(20),
    fc.constantFrom(0, 700, 7000, 3 * MINUTE, 5 * HOUR),
    fc.constantFrom(undefined, 'save', 'compact', 'crash', 'crash'),
  )
  const holds = (steps) => {
    const rig = play(steps)
    expect(recordsOf(rig)).toEqual(recordsOf(rig.witness()))
  }
  await fc.assert(fc.property(fc.array(step, { minLength: 20, maxLength: 50 }), holds), {
    seed: 8,
    numRuns: 25,
    endOnFailure: true,
  })
})

function churn(rig, rounds, containers) {
  for (let round = 0; round < rounds; round++) {
    const app = rig.submit('churn')
    rig.ask(app, 'w', containers, { cpu: 1 })
    rig.pass(MINUTE)
    rig.finish(app)
  }
}

test('nothing is written between snapshots, until a buffer fills; then few rows, once', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 5000 })
  churn(rig, 5, 100)
  rig.pass(DAY)
  recordsOf(rig)
  expect(rig.rowsWritten).toBe(0)

  churn(rig, 8, 5000)
  const { rowsWritten } = rig
  expect(rowsWritten).toBeGreaterThan(0)
  expect(rowsWritten).toBeLessThan(25)
  const before = { newest: rig.history.events({}), usage: rig.usage() }
  rig.crash()
  expect({ newest: rig.history.events({}), usage: rig.usage() }).toEqual(before)
  expect(rig.rowsWritten).toBe(rowsWritten)
})

test('a long scan comes in short pages, which together miss nothing', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 5000 })
  churn(rig, 8, 5000)
  rig.node('n2', { cpu: 1 })
  expect(rig.history.events({ cursor: '1', type: 'nodeJoined' })).toMatchObject({
    items: [],
    caughtUp: false,
  })
  expect(everyEvent(rig.history, { type: 'nodeJoined' }).map(({ node }) => node)).toEqual([
    'n1',
    'n2',
  ])
  const work = everyPage((page) => rig.history.work(page))
  expect(new Set(work.map(({ container }) => container)).size).toBe(8 * 5000)
})

test('storage stays level under churn, and a late reader is told what it missed', () => {
  const { eventBytes, endedAppBytes } = LIMITS
  Object.assign(LIMITS, { eventBytes: 100_000, endedAppBytes: 20_000 })
  onTestFinished(() => void Object.assign(LIMITS, { eventBytes, endedAppBytes }))
  const rig = new Rig()
  rig.node('n1', { cpu: 100 })
  const sizes = Array.from({ length: 24 }, () => {
    churn(rig, 10, 20)
    rig.pass(3 * DAY)
    rig.compact()
    return rig.storedBytes
  })
  // Only the daily usage totals go on growing.
  expect(sizes[23] - sizes[13]).toBeLessThan(sizes[0])
  const { missed, items } = rig.history.events({ cursor: '0' })
  expect(missed).toBe(items[0].cursor - 1)
  expect(missed).toBeGreaterThan(5000)
  expect(rig.usage({ by: 'queue', from: '2027-01-01' })[0].hours.cpu).toBe((240 * 20) / 60)
})

test('a capture holds the history of its moment, however late it is read', () => {
  const rig = new Rig()
  rig.node('n1', { cpu: 100 })
  const service = rig.submit('service')
  rig.ask(service, 'w', 1, { cpu: 1 })
  churn(rig, 3, 5)
  rig.pass(2 * DAY)
  rig.history.audit.record({ at: 1, by: 'ann', action: 'configure' })
  rig.save()
  const rows = rig.history.captureRows()
  const expected = [...rig.history.captureRows()]
  rig.finish(service)
  rig.history.audit.record({ at: 2, by: 'ann', action: 'killApp' })
  rig.save()
  const lasting = (all) => [...all].filter(([table, [id]]) => table === 'audit' || id < 2 ** 48)
  expect(lasting(rows)).toEqual(lasting(expected))
})

test('the audit trail is paged, filtered and bounded', () => {
  const { audit } = new History(new Rig().sql)
  for (let at = 1; at <= LIMITS.auditEntries + 10; at++) {
    audit.record({ at, by: at % 1000 ? 'ann' : 'bob', action: 'killApp', target: `app-${at}` })
  }
  const all = everyPage((page) => audit.list(page), { limit: 1000 })
  expect([all.length, all[0].at, all.at(-1).at]).toEqual([
    LIMITS.auditEntries,
    LIMITS.auditEntries + 10,
    11,
  ])
  expect(everyPage((page) => audit.list(page), { by: 'bob', limit: 3 })).toHaveLength(20)
  expect(audit.list({ target: 'app-500' }).items).toMatchObject([{ at: 500 }])
  audit.record({ at: 0, by: 'ann', action: 'configure', detail: 'x'.repeat(10_000) })
  expect(audit.list({ limit: 1 }).items[0].detail).toHaveLength(LIMITS.auditDetailLength)
})
