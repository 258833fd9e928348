import { describe, expect, test } from 'vitest'
import { gb, World } from './world.ts'

/** Hadoop's set-up: one 20 GB node, a 1 GB app master, and a 5 s expiry. */
function scene(sizes = [1], config = {}) {
  const world = new World({ timeouts: { resize: '5s' }, ...config }).nodes(1, 20)
  const app = world.app().ask(1, 1)
  for (const each of sizes) app.ask(1, each)
  const ids = app.ids.slice(1)
  for (const id of ids) world.running(id)
  app.call()
  const sizeOf = (id) => gb(app.containers.find((container) => container.id === id).resources)
  return { world, app, ids, x: ids[0], sizeOf, used: () => gb(world.node('n0').used) }
}

const told = (events) => events.map(({ container, resources }) => [container, gb(resources)])

describe("YARN-4138: Hadoop's four tests", () => {
  test('1. an increase that the node confirms stays', () => {
    const { world, app, x, sizeOf, used } = scene()
    expect(used()).toBe(2)
    const [{ token }] = app.resize(x, 0, 3)
    app.call({ redeem: [token] })
    expect(told(world.sync('n0'))).toEqual([[x, 3]])
    world.running(x, 3)
    world.after('10s')
    expect([sizeOf(x), used(), app.containers[1].state]).toEqual([3, 4, 'running'])
  })

  test('2. an unused increase is rolled back, without waiting for the app to call', () => {
    const { world, app, x, sizeOf, used } = scene()
    app.resize(x, 0, 3)
    expect(used()).toBe(4)
    world.after('5s')
    expect([sizeOf(x), used(), app.containers[1].state]).toEqual([1, 2, 'running'])
    expect(app.call()).toMatchObject([
      { type: 'rolledBack', version: 2, resources: { memory: 1024 } },
    ])
  })

  test('3. with only the older of two tokens confirmed, it goes back to that', () => {
    const { world, app, x, sizeOf, used } = scene()
    app.resize(x, 0, 3)
    expect(app.resize(x, 0, 5)).toMatchObject([{ type: 'rejected', code: 'staleVersion' }])
    expect(app.events.at(-1).detail).toContain('version 1')
    app.resize(x, 1, 5)
    expect(used()).toBe(6)
    world.running(x, 3)
    world.after('5s')
    expect([sizeOf(x), used()]).toEqual([3, 4])
    expect(told(world.sync('n0'))).toEqual([[x, 3]])
  })

  test('4. decreases during an increase', () => {
    const { world, app, ids, sizeOf, used } = scene([3, 3, 3])
    const [x, y, z] = ids
    for (const id of ids) app.resize(id, 0, 6)
    const to = (container, memory) => ({ container, version: 1, resources: { memory } })
    expect(app.call({ resize: [to(x, '2G'), to(y, '4G'), to(z, '4G')] })).toHaveLength(3)
    const heard = world.running(z, 6)
    world.after('5s')
    expect([...ids.map(sizeOf), used()]).toEqual([2, 3, 4, 10])
    const last = Object.fromEntries(told([...heard, ...world.sync('n0')]))
    expect(last).toEqual({ [x]: 2, [y]: 3, [z]: 4 })
  })
})

describe("YARN-4138: the table's rows", () => {
  test('a newer increase replaces a waiting one, and a decrease cancels it', () => {
    const { world, app, x, sizeOf } = scene([2])
    const filler = world.app().ask(1, 17)
    app.resize(x, 0, 6)
    app.resize(x, 0, 4)
    expect(gb(world.queue('default').pending)).toBe(2)
    app.resize(x, 0, 1)
    filler.release(filler.ids)
    expect([sizeOf(x), gb(world.queue('default').pending)]).toEqual([1, 0])
  })

  test('size, version and timer change at the grant: in YARN they wait for the app to collect it', () => {
    const { world, app, x, sizeOf } = scene()
    const filler = world.app().ask(1, 18)
    app.resize(x, 0, 3)
    filler.release(filler.ids)
    expect(app.containers[1]).toMatchObject({ version: 1, resources: { memory: 3072 } })
    world.after('5s')
    expect(sizeOf(x)).toBe(1)
  })

  test('a decrease to the confirmed size or below cancels the timer', () => {
    const { world, app, x, sizeOf } = scene([3])
    app.resize(x, 0, 6)
    app.resize(x, 1, 2)
    world.after('10s')
    expect([sizeOf(x), app.heard('rolledBack')]).toEqual([2, []])
  })

  test('a report above the charge confirms the charge, and the node is told to shrink', () => {
    const { world, app, x, sizeOf } = scene()
    app.resize(x, 0, 3)
    expect(told(world.running(x, 8))).toEqual([[x, 3]])
    world.after('10s')
    expect(sizeOf(x)).toBe(3)
  })

  test('a report that is larger in one resource and smaller in another confirms each: YARN kills', () => {
    const world = new World({ timeouts: { resize: '5s' } }).nodes(1, { memory: 20, cpu: 20 })
    const app = world.app().ask(1, { memory: 1, cpu: 1 })
    const [x] = app.ids
    app.resize(x, 0, { memory: 4, cpu: 4 })
    world.running(x, { memory: 9, cpu: 2 })
    world.after('5s')
    expect(app.containers).toMatchObject([{ state: 'running', resources: { memory: 4, cpu: 2 } }])
  })

  test('the timer does nothing once the container is gone', () => {
    const { world, app, x, used } = scene()
    app.resize(x, 0, 3)
    world.exits(x)
    world.after('10s')
    expect([used(), app.heard('rolledBack')]).toEqual([1, []])
  })

  test('confirmed 4, down to 2, up to 6 and unused lands on 2: later YARN lands on 4', () => {
    const { world, app, x, sizeOf } = scene([4])
    app.resize(x, 0, 2)
    app.resize(x, 1, 6)
    world.after('5s')
    expect(sizeOf(x)).toBe(2)
  })

  test('expiry kills a container that was never launched', () => {
    const world = new World({ timeouts: { launch: '5s' } }).nodes(1, 20)
    const app = world.app().ask(2, 1)
    world.running(app.ids[0])
    world.after('5s')
    expect([app.count, app.heard('finished')]).toMatchObject([1, [{ reason: 'expired' }]])
  })
})

describe('tokens and limits', () => {
  test('a late, reused or foreign token is rejected', () => {
    const { world, app, ids } = scene([1, 1])
    const [first, second] = ids.map((id) => app.resize(id, 0, 2)[0].token)
    const codes = (master, token) => master.call({ redeem: [token] }).map(({ code }) => code)
    expect(codes(world.app(), first)).toEqual(['tokenUnknown'])
    expect(codes(app, 'made-up')).toEqual(['tokenUnknown'])
    expect(codes(app, first)).toEqual([])
    expect(codes(app, first)).toEqual(['tokenUsed'])
    world.after('5s')
    expect(codes(app, second).at(-1)).toBe('tokenExpired')
  })

  test('an omitted resource keeps its size; mixed, GPU and oversized changes are rejected', () => {
    const world = new World().nodes(1, { memory: 8, cpu: 8, gpu: 2 })
    const app = world.app().ask(1, { memory: 2, cpu: 2, gpu: 1 })
    const [x] = app.ids
    for (const target of [{ memory: 3, cpu: 1 }, { gpu: 2 }, { gpu: 0.5 }, { memory: 9 }]) {
      expect(app.resize(x, 0, target)).toMatchObject([{ code: 'invalidResize', container: x }])
    }
    expect(app.resize('c99', 0, { cpu: 3 })).toMatchObject([{ code: 'unknownContainer' }])
    expect(app.resize(x, 0, { cpu: 3 })[0].resources).toEqual({ memory: 2, cpu: 3, gpu: 1 })
  })

  test('a released container cannot grow', () => {
    const { app, x } = scene()
    expect(app.release(x).resize(x, 0, 3)).toMatchObject([{ code: 'containerEnding' }])
  })

  test("an increase waits for the queue's maximum, and goes before new containers", () => {
    const { world, app, x, sizeOf } = scene([1], { queues: { default: { max: { memory: '4G' } } } })
    const filler = world.app().ask(1, 2)
    app.ask(1, 2).resize(x, 0, 3)
    expect(app.blockers).toEqual(['queueMax', 'queueMax'])
    filler.release(filler.ids)
    expect([sizeOf(x), app.count]).toEqual([3, 2])
  })

  test('an increase reserves its node', () => {
    const { world, app, x, sizeOf } = scene()
    const small = world.app().ask(100, 1)
    app.resize(x, 0, 4)
    world.after('2s')
    expect(gb(app.view.reserved)).toBe(3)
    for (let i = 0; i < 3; i++) small.release(small.ids[0])
    expect([sizeOf(x), small.count]).toEqual([4, 15])
  })

  test('the node hears of a decrease before the launch that uses its room', () => {
    const { world, app, x } = scene([19])
    world.app().ask(1, 4, { launch: { command: ['next'] } })
    app.resize(x, 0, 10)
    expect(world.sync('n0').map(({ type }) => type)).toEqual(['resize', 'launch'])
  })

  test.each(['log', 'snapshot'])('a stacked increase survives a restart from the %s', (from) => {
    const { world, app, x, sizeOf } = scene()
    app.resize(x, 0, 3)
    world.running(x, 3)
    app.resize(x, 1, 5)
    world.after('3s').restart(from).after('2s')
    expect(sizeOf(x)).toBe(3)
  })
})
