import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startServer, type TestServer } from '../support/server.ts'
import {
  type Api,
  ask,
  clusterWithNodeAndApp,
  containersOf,
  NODE,
  newCluster,
  newTenant,
  SMALL,
  typesOf,
} from './harness.ts'

let server: TestServer
let tenant: Api
beforeAll(async () => {
  server = await startServer()
  tenant = await newTenant(server)
})
afterAll(() => server.stop())

const setUp = (config?) => clusterWithNodeAndApp(tenant, config)

describe('a cluster', () => {
  test('is created with one queue, then configured wholly or not at all', async () => {
    const cluster = tenant.at('/v1/clusters/007')
    expect((await cluster.send('PUT', '', {})).status).toBe(201)
    const paths = async () => (await cluster.get('/queues')).items.map(({ path }) => path)
    expect(await paths()).toEqual(['root', 'root.default'])
    await cluster.app()
    const refused = await cluster.send('PUT', '', { queues: { other: {} } })
    expect(refused.body).toMatchObject({ status: 409, code: 'queueInUse' })
    expect(await paths()).toEqual(['root', 'root.default'])
    const config = { queues: { default: {}, other: {} } }
    expect(await cluster.send('PUT', '', config)).toMatchObject({
      status: 200,
      body: { name: '007', config },
    })
    expect(await paths()).toEqual(['root', 'root.default', 'root.other'])
  })

  test('a dry run checks a configuration and changes nothing', async () => {
    const { cluster } = await setUp()
    await cluster.ok('PUT', '?dryRun=true', { queues: { default: {}, other: {} } })
    expect((await cluster.get('')).config).toEqual({})
    expect((await cluster.send('PUT', '?dryRun=true', { queues: { other: {} } })).status).toBe(409)
    await tenant.ok('PUT', '/v1/clusters/unborn?dryRun=true&locationHint=weur', {})
    expect((await tenant.send('GET', '/v1/clusters/unborn')).status).toBe(404)
  })

  test('views give amounts and full paths, with or without "root."', async () => {
    const cluster = await newCluster(tenant, {
      queues: { prod: { guarantee: '50%', queues: { etl: {} } } },
    })
    await cluster.node('n1')
    const app = await cluster.app({ queue: 'prod.etl', user: 'ada' })
    await app.post('/allocate', { seq: 1, asks: [ask(2)] })
    const used = { memory: 2048, cpu: 2 }
    expect(await cluster.get('/queues/prod')).toMatchObject({
      path: 'root.prod',
      guarantee: { memory: 4096, cpu: 4 },
      used,
    })
    expect((await cluster.get('/queues/root.prod.etl')).users).toMatchObject([
      { name: 'ada', used },
    ])
    expect(await cluster.get('/nodes/n1')).toMatchObject({
      id: 'n1',
      state: 'running',
      ...NODE,
      used,
    })
    expect((await cluster.get(`/containers?app=${app.id}`)).items).toMatchObject(
      Array(2).fill({ app: app.id, ask: 'work', node: 'n1', resources: SMALL, version: 0 }),
    )
    expect(await cluster.get('/check')).toEqual({ ok: true, violations: [] })
  })

  test('lists are paged by limit and cursor', async () => {
    const cluster = await newCluster(tenant)
    const nodes = ['a', 'b', 'c'].map((id) => ({ id, ...NODE }))
    expect((await cluster.post('/nodes', { nodes })).items).toHaveLength(3)
    const first = await cluster.get('/nodes?limit=2&cursor=')
    const second = await cluster.get(`/nodes?limit=2&cursor=${encodeURIComponent(first.next)}`)
    expect([...first.items, ...second.items].map(({ id }) => id)).toEqual(['a', 'b', 'c'])
    expect(second.next).toBeNull()
  })
})

describe('a node', () => {
  test('that registers again keeps its containers and replaces its token', async () => {
    const { cluster, node, app } = await setUp()
    await app.post('/allocate', { seq: 1, asks: [ask(1)] })
    const again = await cluster.node('n1')
    expect((await node.send('POST', '/sync')).body).toMatchObject({
      status: 401,
      code: 'tokenRevoked',
    })
    expect(await again.get('')).toMatchObject({ used: SMALL })
  })

  test('is refused while another instance is live under its name', async () => {
    const cluster = await newCluster(tenant)
    await cluster.node('n1', { ...NODE, instance: 'one' })
    expect((await cluster.send('PUT', '/nodes/n1', { ...NODE, instance: 'two' })).status).toBe(409)
  })

  test('hears a launch with its command and user, and reports its start and exit', async () => {
    const { node, app } = await setUp()
    const waiting = node.post('/sync', { full: true, waitMs: 20_000 })
    const launch = { command: ['sh', '-c', 'echo "é"'], env: { A: 'b' }, ports: ['web'] }
    const [container] = containersOf(await app.post('/allocate', { seq: 1, asks: [ask(1)] }))
    await app.post('/allocate', { seq: 2, ack: 1, launch: [{ container, ...launch }] })
    const heard = await waiting
    expect(heard.events).toEqual([
      {
        type: 'launch',
        cursor: heard.cursor,
        container,
        app: app.id,
        user: 'admin',
        resources: SMALL,
        ...launch,
      },
    ])
    const running = { id: container, state: 'running', ports: { web: 8080 } }
    await node.post('/sync', { ack: heard.cursor, containers: [running] })
    await node.post('/sync', { containers: [{ id: container, state: 'exited', exitCode: 3 }] })
    expect((await app.post('/allocate')).events).toMatchObject([
      { type: 'started', ports: { web: 8080 } },
      { type: 'finished', reason: 'exited', exitCode: 3 },
    ])
  })

  test('hears large launches in pages', async () => {
    const { node, app } = await setUp()
    const launch = { command: Array(6).fill('x'.repeat(100_000)) }
    await app.post('/allocate', { seq: 1, asks: [ask(3, { launch })] })
    const first = await node.post('/sync')
    const second = await node.post('/sync', { ack: first.cursor })
    expect([typesOf(first), typesOf(second)]).toEqual([['launch', 'launch'], ['launch']])
  })

  test('is drained, restored and removed', async () => {
    const { cluster, node } = await setUp()
    expect(await node.post('/drain')).toMatchObject({ state: 'drained' })
    expect(await cluster.post('/nodes/n1/restore')).toMatchObject({ state: 'running' })
    expect((await cluster.send('DELETE', '/nodes/n1')).status).toBe(204)
    expect((await node.send('POST', '/sync')).status).toBe(404)
  })

  test('that is silent is lost, and a waiting app hears of it', async () => {
    const { cluster, app } = await setUp()
    const { cursor } = await app.post('/allocate', { seq: 1, asks: [ask(1)] })
    const waiting = app.post('/allocate', { ack: cursor, waitMs: 30_000 })
    await cluster.ok('PUT', '', { timeouts: { node: '300ms' } })
    expect((await waiting).events).toMatchObject([{ type: 'finished', reason: 'nodeLost' }])
  })
})

describe('allocate', () => {
  test('grants in the same call, and a repeat grants nothing more', async () => {
    const { app } = await setUp()
    const call = { seq: 1, asks: [ask(2, { resources: { memory: '1Gi', cpu: 1 } })] }
    const reply = await app.post('/allocate', call)
    expect(reply).toMatchObject({
      seq: 1,
      cursor: 2,
      events: Array(2).fill({
        type: 'granted',
        ask: 'work',
        node: 'n1',
        resources: SMALL,
        version: 0,
      }),
      asks: [{ id: 'work', count: 2, granted: 2 }],
      headroom: { memory: 6144, cpu: 6 },
    })
    expect(await app.post('/allocate', call)).toEqual(reply)
    expect(await app.post('/allocate', { ack: 2 })).toMatchObject({ seq: 1, cursor: 2, events: [] })
  })

  test('refuses a wrong seq or ack, and a refusal uses up no seq', async () => {
    const { app } = await setUp()
    const refusal = async (body) => (await app.send('POST', '/allocate', body)).body
    expect(await refusal({ seq: 5, asks: [ask(1)] })).toMatchObject({
      status: 409,
      code: 'wrongSeq',
      nextSeq: 1,
    })
    expect(await refusal({ seq: 1, ack: 9, asks: [ask(1)] })).toMatchObject({
      status: 409,
      code: 'ackTooNew',
    })
    expect(await refusal({ seq: 1, asks: [ask(-1)] })).toMatchObject({ status: 400 })
    expect(typesOf(await app.post('/allocate', { seq: 1, asks: [ask(1)] }))).toEqual(['granted'])
  })

  test('a waiting call is woken by a grant, and gives its asks as they are then', async () => {
    const cluster = await newCluster(tenant)
    const app = await cluster.app()
    const waiting = app.post('/allocate', { seq: 1, waitMs: 30_000, asks: [ask(1)] })
    await expect.poll(async () => (await app.post('/allocate')).seq).toBe(1)
    await cluster.node('n1')
    expect(await waiting).toMatchObject({
      events: [{ type: 'granted' }],
      asks: [{ id: 'work', count: 1, granted: 1 }],
    })
  })

  test('waitMs is cut to half the timeout', async () => {
    const { app } = await setUp({ timeouts: { app: '2s' } })
    const startedAtMs = Date.now()
    expect((await app.post('/allocate', { waitMs: 3_600_000 })).events).toEqual([])
    expect(Date.now() - startedAtMs).toBeGreaterThanOrEqual(990)
  })

  test('remembers asks that have left memory', async () => {
    const { app } = await setUp()
    let release = []
    let ack = 0
    for (let seq = 1; seq <= 40; seq++) {
      const asks = [0, 1, 2, 3, 4].map((at) => ask(1, { id: `ask-${seq}-${at}` }))
      const reply = await app.post('/allocate', { seq, ack, asks, release })
      release = containersOf({ events: reply.events.filter(({ type }) => type === 'granted') })
      ack = reply.cursor
    }
    const resent = await app.post('/allocate', { seq: 41, ack, asks: [ask(1, { id: 'ask-1-0' })] })
    expect(resent).toMatchObject({ events: [], asks: [{ count: 1, granted: 1 }] })
    expect((await app.post('/attach')).asks).toHaveLength(200)
  })

  test('many callers at once each get their own containers', async () => {
    const cluster = await newCluster(tenant)
    await cluster.node('big', { resources: { memory: '1Ti', cpu: 1000 } })
    const apps = await Promise.all(Array.from({ length: 40 }, () => cluster.app()))
    const replies = await Promise.all(
      apps.map((app) => app.post('/allocate', { seq: 1, asks: [ask(5)] })),
    )
    expect(new Set(replies.flatMap(containersOf)).size).toBe(200)
    expect((await cluster.get('/check')).ok).toBe(true)
  })
})

describe('an app', () => {
  test('is submitted once for each Idempotency-Key, also after it has ended', async () => {
    const cluster = await newCluster(tenant)
    const submit = (name, key) =>
      cluster.send('POST', '/apps', { name }, { 'idempotency-key': key })
    const [first, twin] = await Promise.all([submit('a', 'k'), submit('a', 'k')])
    expect(first).toMatchObject({ status: 201, body: { queue: 'root.default' } })
    expect(twin.body).toEqual(first.body)
    await cluster.post(`/apps/${first.body.id}/finish`, { status: 'succeeded' })
    expect((await submit('a', 'k')).body.id).toBe(first.body.id)
    expect((await submit('b', 'k')).body).toMatchObject({ status: 409, code: 'keyReused' })
    expect((await submit('a', 'other')).body.id).not.toBe(first.body.id)
  })

  test('is taken over by attach, which ends the earlier token and its wait', async () => {
    const { cluster, app } = await setUp()
    await app.post('/allocate', { seq: 1, asks: [ask(2)] })
    const waiting = app.send('POST', '/allocate', {
      seq: 2,
      ack: 2,
      avoidNodes: [],
      waitMs: 30_000,
    })
    await expect.poll(async () => (await app.post('/allocate')).seq).toBe(2)
    const { token, ...state } = await cluster.post(`/apps/${app.id}/attach`)
    expect(state).toEqual({ seq: 2, cursor: 2, asks: [{ id: 'work', count: 2, granted: 2 }] })
    expect((await waiting).status).toBe(401)
    expect((await app.send('GET', '')).status).toBe(401)
    expect((await app.as(token).post('/allocate')).seq).toBe(2)
  })

  test('that has finished frees its room, stays in view and takes no more asks', async () => {
    const { cluster, app } = await setUp()
    await app.post('/allocate', { seq: 1, asks: [ask(2)] })
    for (const _ of ['once', 'again']) {
      expect(await app.post('/finish', { status: 'failed' })).toMatchObject({ state: 'failed' })
    }
    expect((await cluster.get('/nodes/n1')).used.memory ?? 0).toBe(0)
    expect((await cluster.get('/apps')).items).toMatchObject([{ id: app.id, state: 'failed' }])
    expect(await app.get('/explain')).toEqual({ asks: [] })
    const late = await app.send('POST', '/allocate', { seq: 2, asks: [ask(3)] })
    expect(late.body).toMatchObject({ status: 409, code: 'appEnded' })
  })

  test('that is killed hears of its containers, and so does whoever watches it', async () => {
    const { cluster, app } = await setUp()
    const { cursor } = await app.post('/allocate', { seq: 1, asks: [ask(1)] })
    const waiting = app.post('/allocate', { ack: cursor, waitMs: 30_000 })
    const watching = app.get(`?revision=${(await app.get('')).revision}&waitMs=30000`)
    await cluster.ok('DELETE', `/apps/${app.id}`)
    expect((await waiting).events).toMatchObject([{ type: 'finished', reason: 'killed' }])
    expect((await watching).state).toBe('killed')
  })

  test('is killed by an administrator of its queue, who may not speak for it', async () => {
    const { cluster, app } = await setUp({ acl: { administer: { users: ['boss'] } } })
    const as = async (user) =>
      cluster
        .as((await tenant.post('/v1/tokens', { role: 'user', user })).token)
        .at(`/apps/${app.id}`)
    const [boss, stranger] = [await as('boss'), await as('stranger')]
    expect((await stranger.send('DELETE', '')).status).toBe(403)
    for (const path of ['/allocate', '/attach'])
      expect((await boss.send('POST', path)).status).toBe(403)
    expect((await boss.ok('DELETE', '')).state).toBe('killed')
  })

  test('that runs as a job hands its master a token for the app', async () => {
    const { cluster, node } = await setUp()
    const job = await cluster.app({ job: { master: true, launch: { command: ['master'] } } })
    const [{ appToken }] = (await node.post('/sync')).events
    expect(typesOf(await job.as(appToken).post('/allocate', { seq: 1, asks: [ask(1)] }))).toEqual([
      'granted',
    ])
  })
})
