import { describe, expect, test } from 'vitest'
import { ASK_ORDERS } from '../../src/core/placement/ask-order/index.ts'
import { attempt } from '../../src/core/placement/attempt.ts'
import { World } from './world.ts'

const grantsBy = (app) =>
  app.view.asks.toSorted((a, b) => a.id.localeCompare(b.id)).map((a) => a.granted)

describe.each([...ASK_ORDERS])('the contract of ask order %s', (askOrder, order) => {
  test('it is a strict total order', () => {
    const asks = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11].map((number) => ({
      number,
      priority: (number % 4) - 1,
      granted: number % 3,
      grows: number % 5 === 0 ? {} : undefined,
    }))
    const sorted = asks.toSorted(order.compare)
    expect(asks.toReversed().sort(order.compare)).toEqual(sorted)
    sorted.forEach((a, i) => {
      for (const b of sorted.slice(i + 1)) {
        expect([order.compare(a, b) < 0, order.compare(b, a) > 0]).toEqual([true, true])
      }
    })
  })

  test('with room for all, every ask gets exactly its count', () => {
    const app = new World().nodes(1, 100).app(undefined, { askOrder })
    expect(grantsBy(app.ask(3, 1).ask(5, 2, { priority: 4 }).ask(1, 7))).toEqual([3, 5, 1])
  })

  test('the most urgent ask gets the first room', () => {
    const world = new World()
    const app = world.app(undefined, { askOrder }).ask(1, 1).ask(1, 1, { priority: 9 })
    world.nodes(1, 1)
    expect(grantsBy(app)).toEqual([0, 1])
  })

  test('an increase goes before new containers of its priority', () => {
    const world = new World().nodes(1, 2)
    const app = world.app(undefined, { askOrder }).ask(3, 1)
    app.resize(app.ids[0], 0, 2)
    expect(app.release(app.ids[1]).containers).toMatchObject([{ resources: { memory: 2048 } }])
  })

  test('a blocked ask holds up no other app, and no other ask once it is cancelled', () => {
    const world = new World().nodes(1, 8)
    const app = world.app(undefined, { askOrder }).ask(1, 9, { priority: 1 }).ask(1, 1)
    expect(world.app().ask(1, 1).count).toBe(1)
    expect(app.count).toBe(order.holdsUpTheRest ? 0 : 1)
    app.call({ asks: [{ id: 'k0', count: 0 }] })
    expect(app.count).toBe(1)
  })
})

test('strict: making a reservation is not fulfilling one', () => {
  const world = new World({ reservations: { after: '0s' } }).nodes(2, 8)
  world.app().put('n0', 1, 4).put('n1', 1, 4)
  const app = world.app(undefined, { askOrder: 'strict' }).ask(1, 8, { priority: 1 }).ask(1, 1)
  expect([app.count, app.view.reserved, app.blockers]).toEqual([
    0,
    { memory: 8192 },
    ['noRoom', 'askOrder'],
  ])
})

test('weighted: grants go in proportion to priority, counted as 1 if less', () => {
  const world = new World()
  const app = world.app(undefined, { askOrder: 'weighted' })
  for (const priority of [3, 1, -5]) app.ask(100, 1, { priority })
  world.nodes(1, 50)
  expect(grantsBy(app)).toEqual([30, 10, 10])
})

describe('YARN-4026: an attempt ends in a typed outcome', () => {
  const outcome = (world, app, id = 'k0') => {
    const ask = [...world.cluster.asks.values()].find((a) => a.app.id === app.id && a.id === id)
    const { account: _, ...rest } = attempt(world.cluster, ask.entries[0])
    return rest
  }

  test('waiting for a preferred node skips the locality; unlike YARN, later asks go on', () => {
    const world = new World().nodes(1, 1).nodes(1, 8)
    const app = world
      .app()
      .ask(1, 2, { priority: 1, locality: { nodes: ['n0'] } })
      .ask(1, 1)
    expect(outcome(world, app)).toEqual({
      kind: 'skipped',
      level: 'locality',
      reason: 'waitingForPreferred',
    })
    expect(grantsBy(app)).toEqual([0, 1])
  })

  test('an ask past the headroom skips itself; unlike YARN, smaller apps behind it go on', () => {
    const world = new World({ queues: { q: { max: { memory: '4G' } } } }).nodes(1, 8)
    const large = world.app('q').ask(1, 5)
    const small = world.app('q').ask(9, 1)
    expect([small.count, outcome(world, large).reason]).toEqual([4, 'limit'])
    expect(outcome(world, small)).toEqual({ kind: 'skipped', level: 'queue', reason: 'limit' })
  })

  test('no room skips the ask until it has waited, and then reserves', () => {
    const world = new World().nodes(1, 8)
    const app = world.app().ask(2, 5)
    expect(outcome(world, app)).toEqual({ kind: 'skipped', level: 'ask', reason: 'noRoom' })
    world.cluster.nowMs += 2000
    expect(outcome(world, app)).toEqual({ kind: 'reserved' })
  })

  test('an app that does not acknowledge its events is skipped whole', () => {
    const world = new World().nodes(1, { memory: 20_000 })
    const app = world.app().ask(20_000, { memory: 1 })
    expect(outcome(world, app)).toEqual({
      kind: 'skipped',
      level: 'app',
      reason: 'eventsUnacknowledged',
    })
    expect([app.view.containers, app.events.length]).toEqual([10_000, 1000])
    app.call()
    expect(app.view.containers).toBe(11_000)
  })
})
