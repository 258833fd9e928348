import { expect, test } from 'vitest'
import { withoutPause } from '../../src/core/index.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { ADMIN, DAY, HOUR, Rig } from './rig.ts'

function rigWithNodes(config) {
  const rig = new Rig({ queues: { a: {}, b: { queues: { c: {} } } }, ...config })
  rig.node('plain', { cpu: 64, memory: '256Gi' }, { model: 'none' })
  rig.node('big', { cpu: 64, memory: '256Gi', gpu: 8 }, { model: 'h100' })
  return rig
}

test('running work counts so far, and the same once it has ended', () => {
  const rig = rigWithNodes()
  const app = rig.submit('train', { queue: 'a' })
  const containers = rig.ask(app, 'w', 2, { cpu: 1.5, memory: 1024 })
  rig.pass(2 * HOUR)
  const expected = [{ queue: 'root.a', user: 'ann', hours: { cpu: 6, memory: 4096 } }]
  expect(rig.usage()).toEqual(expected)
  rig.allocate(app, { release: containers })
  rig.pass(HOUR)
  expect(rig.usage()).toEqual(expected)
})

test('a report counts work once, though it ends and is saved between the steps', () => {
  const rig = rigWithNodes()
  for (const name of ['earlier', 'later']) {
    const app = rig.submit(name, { queue: 'a' })
    const [first] = rig.ask(app, 'w', 2, { cpu: 1 })
    rig.pass(2 * DAY)
    if (name === 'earlier') rig.finish(app)
    else rig.allocate(app, { release: [first] })
    rig.save()
  }
  const steps = rig.history.usage({}, rig.nowMs)
  steps.next()
  rig.finish('app-2')
  rig.save()
  expect(withoutPause(steps).items).toMatchObject([{ hours: { cpu: 4 * 48 } }])
})

test('a container is split over the UTC days that it ran in', () => {
  const rig = rigWithNodes()
  const app = rig.submit('long', { queue: 'a' })
  rig.ask(app, 'w', 1, { cpu: 1 })
  rig.pass(2 * DAY)
  rig.finish(app)
  expect(rig.usage({ by: 'day' })).toEqual([
    { day: '2027-03-01', hours: { cpu: 12 } },
    { day: '2027-03-02', hours: { cpu: 24 } },
    { day: '2027-03-03', hours: { cpu: 12 } },
  ])
  expect(rig.usage({ by: 'user', from: '2027-03-02', to: '2027-03-02' })[0].hours).toEqual({
    cpu: 24,
  })
  expect(() => rig.usage({ from: '2027-03-02', to: '2027-03-01' })).toThrow(
    /from: must not be after/,
  )
})

test('each size is charged for as long as it held, through an increase and its rollback', () => {
  const rig = rigWithNodes({ timeouts: { resize: '2h' } })
  const app = rig.submit('grows', { queue: 'a' })
  const [container] = rig.ask(app, 'w', 1, { cpu: 1 })
  rig.pass(HOUR)
  rig.allocate(app, { resize: [{ container, version: 0, resources: { cpu: 5 } }] })
  rig.compact()
  rig.pass(HOUR)
  expect(rig.usage()[0].hours).toEqual({ cpu: 1 + 5 })
  rig.pass(4 * HOUR)
  rig.finish(app)
  expect(rig.usage()[0].hours).toEqual({ cpu: 1 + 10 + 3 })
})

test('a moved app is charged to each queue for its time there', () => {
  const rig = rigWithNodes()
  const app = rig.submit('moves', { queue: 'a' })
  rig.ask(app, 'w', 2, { cpu: 1 })
  rig.pass(HOUR)
  rig.run({ type: 'changeApp', app, change: { queue: 'b.c' }, by: ADMIN })
  rig.pass(3 * HOUR)
  const expected = [
    { queue: 'root.a', hours: { cpu: 2 } },
    { queue: 'root.b.c', hours: { cpu: 6 } },
  ]
  expect(rig.usage({ by: 'queue' })).toEqual(expected)
  rig.finish(app)
  expect(rig.usage({ by: 'queue' })).toEqual(expected)
  expect(rig.usage({ by: 'queue', queue: 'b' })).toEqual([expected[1]])
})

test('only work with GPUs is put under a model, and totals outlive the rest of history', () => {
  const rig = rigWithNodes()
  const app = rig.submit('mixed', { queue: 'a' })
  rig.ask(app, 'gpu', 1, { cpu: 1, gpu: 0.5 })
  rig.ask(app, 'cpu', 1, { cpu: 2 })
  rig.pass(4 * HOUR)
  rig.finish(app)
  rig.pass(DAY)
  rig.compact()
  rig.pass((LIMITS.historyDays + 1) * DAY)
  rig.node('late', { cpu: 1 })
  rig.compact()
  rig.crash()
  expect(rig.history.endedApp(app)).toBeUndefined()
  expect(rig.usage({ by: 'model,app', from: '2027-01-01' })).toEqual([
    { app, name: 'mixed', model: '', hours: { cpu: 8 } },
    { app, name: 'mixed', model: 'h100', hours: { cpu: 4, gpu: 2 } },
  ])
})

test('on a day of very many apps the smallest are summed, and the totals stay exact', () => {
  const rig = rigWithNodes()
  const apps = LIMITS.usageAppsPerDay + 200
  for (let index = 1; index <= apps; index++) {
    const app = rig.submit(`job ${index}`, { queue: 'a', user: `user${index % 2}` })
    rig.ask(app, 'w', 1, { cpu: index === 7 ? 61 : 1 })
    rig.pass(3600)
    rig.finish(app)
  }
  rig.compact()
  const byApp = rig.usage({ by: 'app' })
  expect(byApp).toHaveLength(LIMITS.usageAppsPerDay + 1)
  expect(byApp.find(({ name }) => name === 'job 7').hours).toEqual({ cpu: 0.061 })
  expect(rig.usage({ by: 'user' }).map(({ hours }) => hours.cpu)).toEqual([0.6, 0.66])
})

test('a resource may be named like a property of every object', () => {
  const rig = new Rig()
  const resources = JSON.parse('{"__proto__": 2, "constructor": 1}')
  rig.node('n', resources)
  const app = rig.submit('odd')
  rig.ask(app, 'w', 1, resources)
  rig.pass(HOUR)
  rig.finish(app)
  rig.compact()
  expect(JSON.stringify(rig.usage()[0].hours)).toBe('{"__proto__":2,"constructor":1}')
})
