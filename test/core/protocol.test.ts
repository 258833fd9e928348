import { describe, expect, test } from 'vitest'
import * as core from '../../src/core/index.ts'
import { ADMIN, World } from './world.ts'

const types = (events) => events.map(({ type }) => type)
const LAUNCH = { launch: { command: ['work'], env: { KEY: 'secret' } } }

describe('allocate', () => {
  function scene() {
    const world = new World().nodes(1, 8)
    const app = world.app()
    return { world, app, call: (request) => world.run({ type: 'allocate', app: app.id, request }) }
  }
  const asks = [{ id: 'k', count: 2, resources: { memory: 1024 } }]

  test('a repeat does nothing, and events stay until they are acknowledged', () => {
    const { call } = scene()
    const first = call({ seq: 1, asks })
    expect(call({ seq: 1, asks })).toEqual(first)
    expect(call({ seq: 2, asks, ack: 1 })).toMatchObject({ cursor: 2, events: [{ cursor: 2 }] })
    expect(call({ ack: 2 })).toMatchObject({ seq: 2, cursor: 2, events: [] })
  })

  test.each([
    [{ asks }, 'malformed', 'seq'],
    [{ seq: 3, asks }, 'wrongSeq', 'the next is 2'],
    [{ seq: 1, release: ['c1'] }, 'wrongSeq', 'the next is 2'],
    [{ ack: 3 }, 'ackTooNew', 'ack'],
    [{ seq: 2, release: ['c1'], asks: [{ id: 'new' }] }, 'malformed', 'asks[0].resources'],
    [{ seq: 2, asks: [{ id: 'new', resources: { cpu: 0 } }] }, 'malformed', 'asks for nothing'],
    [
      { seq: 2, asks: [{ id: 'new', resources: { gpu: 1.5 } }] },
      'malformed',
      'asks[0].resources.gpu',
    ],
    [{ seq: 2, asks: [...asks, ...asks] }, 'malformed', 'asks[1].id'],
    [
      { seq: 2, asks: [{ id: 'n', count: 1e8, resources: { cpu: 1e9 } }] },
      'malformed',
      'count × resources',
    ],
  ])('%j is refused whole', (request, code, detail) => {
    const { world, call } = scene()
    call({ seq: 1, asks })
    expect(world.refusal(() => call(request))).toEqual({
      code,
      detail: expect.stringContaining(detail),
    })
  })

  test('an item that cannot be done is rejected, and the rest proceeds', () => {
    const { world, app } = scene()
    const stranger = world.app().ask(1, 1)
    app.ask(1, 1).release('c2').release('c2')
    const events = app.call({
      release: stranger.ids,
      asks: [
        { id: 'k0', count: 5, resources: { memory: 1 } },
        { id: 'k0b', resources: { memory: 1 } },
      ],
    })
    expect(events.map(({ code, type }) => code ?? type)).toEqual([
      'unknownContainer',
      'askChanged',
      'granted',
    ])
    expect(stranger.count).toBe(1)
  })

  test('a restarted app master attaches, and hears what it had not acknowledged', () => {
    const { world, app, call } = scene()
    call({ seq: 1, asks })
    call({ ack: 1 })
    const epoch = core.appEpoch(world.cluster, app.id)
    const attached = world.restart().run({ type: 'attach', app: app.id })
    expect(attached).toMatchObject({ seq: 1, cursor: 1, asks: [{ id: 'k', count: 2, granted: 2 }] })
    expect(attached.epoch).toBeGreaterThan(epoch)
  })

  test('settled asks leave memory, and resending one still grants nothing', () => {
    const { world, app } = scene()
    for (let i = 0; i < 200; i++) app.ask(1, 1).release(app.ids)
    const shelved = core
      .shelvedAsksIn(world.log.flatMap(([, facts]) => facts))
      .map(({ ask }) => ask)
    const request = {
      seq: app.seq + 1,
      ack: app.ack,
      asks: [{ id: 'k0', count: 1, resources: { memory: 1024 } }],
    }
    expect([
      world.cluster.asks.size < 140,
      core.shelvedAskIds(world.cluster, app.id, request),
    ]).toEqual([true, ['k0']])
    const reply = world.run({ type: 'allocate', app: app.id, request, shelved })
    expect(reply).toMatchObject({ events: [], asks: [{ granted: 1 }] })
  })

  test('no fact holds a command or an environment', () => {
    const { world, app } = scene()
    app.ask(1, 1, LAUNCH)
    expect(JSON.stringify([world.log, world.state])).not.toMatch(/secret|work/)
  })

  test('resource names that nothing uses any more make way for new ones', () => {
    const { world } = scene()
    for (let i = 0; i < 100; i++) {
      const app = world.app().ask(1, { [`typo${i}`]: 1 })
      expect(app.view.pending).toEqual({ [`typo${i}`]: 1 })
      world.run({ type: 'finishApp', app: app.id, status: 'failed' })
    }
  })
})

describe('room is free when it is free', () => {
  test('a launched container stays charged until its exit, and ends with its first reason', () => {
    const world = new World().nodes(1, { gpu: 1 })
    const app = world.app().ask(2, { gpu: 1 }, LAUNCH)
    expect(types(world.sync('n0'))).toEqual(['launch'])
    expect([app.release('c1').ids, types(world.sync('n0'))]).toEqual([['c1'], ['stop']])
    world.exits('c1', 143)
    world.sync('n0', [{ id: 'c1', state: 'exited', exitCode: 143 }])
    expect([app.ids, app.heard('finished')]).toMatchObject([
      ['c2'],
      [{ reason: 'released', exitCode: 143 }],
    ])
  })

  test('a killed app hears why, and leaves memory once its containers are gone', () => {
    const world = new World().nodes(1, 8)
    const app = world.app().ask(1, 1)
    world.running('c1')
    world.run({ type: 'killApp', app: app.id, by: ADMIN })
    world.exits('c1')
    expect(app.call().at(-1)).toMatchObject({ type: 'finished', reason: 'killed' })
    expect(world.refusal(() => app.call()).code).toBe('appEnded')
    expect(world.after('1m').cluster.apps.size).toBe(0)
  })
})

describe('silence', () => {
  const timeouts = { node: '2m', app: '10m' }

  test('a silent app fails, and its room goes to the next', () => {
    const world = new World({ timeouts: { app: '10m' } }).nodes(1, 1)
    const silent = world.app().ask(1, 1)
    const next = world.after('5m').app().ask(1, 1)
    world.after('5m')
    expect([silent.view.state, next.count]).toEqual(['failed', 1])
  })

  test('a lost node keeps only the containers with a longer lostAfter, until it returns', () => {
    const world = new World({ timeouts }).nodes(1, 8)
    const app = world
      .app()
      .ask(1, 1, LAUNCH)
      .ask(1, 1, { ...LAUNCH, lostAfter: '1h' })
    for (const id of app.ids) world.running(id)
    world.after('2m').restart('snapshot')
    expect([world.node('n0').state, app.ids]).toEqual(['lost', ['c2']])
    expect(app.heard('finished')).toMatchObject([{ container: 'c1', reason: 'nodeLost' }])
    app.ask(1, 1)
    const both = ['c1', 'c2'].map((id) => ({ id, state: 'running' }))
    expect(world.sync('n0', both, { full: true })).toMatchObject([
      { type: 'stop', container: 'c1' },
    ])
    expect(app.ids).toEqual(['c2'])
    world.sync('n0', [{ id: 'c1', state: 'exited' }])
    expect(app.ids).toEqual(['c2', 'c3'])
  })

  test('a node that restarts loses what it once reported, and keeps what it has yet to start', () => {
    const world = new World().nodes(1, 8)
    const app = world.app().ask(1, 1, LAUNCH)
    world.running('c1')
    app.ask(1, 1, LAUNCH).ask(1, 1)
    expect(world.sync('n0', [], { full: true })).toMatchObject([
      { type: 'launch', container: 'c2' },
    ])
    expect(app.ids).toEqual(['c2', 'c3'])
  })

  test('a node whose socket has closed gets no work until it calls again', () => {
    const world = new World().nodes(1, 8)
    world.run({ type: 'disconnectNode', node: 'n0' })
    const app = world.app().ask(1, 1)
    expect(app.blockers).toEqual(['noNodes'])
    world.sync('n0')
    expect(app.count).toBe(1)
  })

  test('heartbeats are written together, about once in half a timeout', () => {
    const world = new World({ timeouts }).nodes(10, 8)
    for (let beat = 0; beat < 60; beat++)
      for (let i = 0; i < 10; i++) world.after('1s').sync(`n${i}`)
    expect(world.log.filter(([, facts]) => facts[0]?.[0] === 'seen').length).toBeLessThanOrEqual(11)
  })

  test('restarting again and again keeps no dead node alive, but an outage gives time to return', () => {
    const world = new World({ timeouts }).nodes(2, 8)
    world.nowMs += 3_600_000
    world.run({ type: 'resume' })
    for (let i = 0; i < 11; i++) world.after('10s').restart()
    world.sync('n1')
    expect(world.node('n0').state).toBe('running')
    world.after('10s')
    expect([world.node('n0').state, world.node('n1').state]).toEqual(['lost', 'running'])
  })

  test('a second machine cannot take the name of a live one', () => {
    const world = new World({ timeouts }).nodes(1, 8, { instance: 'one' })
    const twin = { type: 'registerNodes', nodes: [{ id: 'n0', resources: {}, instance: 'two' }] }
    expect(world.refusal(() => world.run(twin)).code).toBe('nodeInUse')
    expect(world.after('2m').run(twin)).toMatchObject([{ id: 'n0' }])
  })
})

test('a pass that is cut goes on by itself', () => {
  const world = new World()
  const apps = [0, 1, 2].map(() => world.app().ask(5000, { memory: 1 }))
  world.nodes(1, { memory: 15_000 })
  expect(core.nextDeadlineMs(world.cluster)).toBe(0)
  world.after('0s')
  expect(apps.map(({ view }) => view.containers)).toEqual([5000, 5000, 5000])
})

test('a large array starts in several passes, which calls in between do not wait for', () => {
  const world = new World().nodes(100, { memory: 100, cpu: 100 })
  const job = world.job({ tasks: 10_000, resources: { memory: 1, cpu: 1 } })
  const started = job.view.containers
  expect(started).toBeGreaterThan(0)
  expect(started).toBeLessThan(10_000)
  world.run({ type: 'tick', isBeforeCall: true })
  world.sync('n0')
  expect(job.view.containers).toBe(started)
  world.after('0s')
  expect(job.view.containers).toBe(10_000)
})
