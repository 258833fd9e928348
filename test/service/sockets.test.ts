import { afterAll, beforeAll, expect, test } from 'vitest'
import { WebSocket } from 'ws'
import { LIMITS } from '../../src/protocol/limits.ts'
import { SOCKET_PROTOCOL, socketProtocols } from '../../src/protocol/socket.ts'
import { startServer, type TestServer } from '../support/server.ts'
import {
  type Api,
  ask,
  clusterWithNodeAndApp,
  containersOf,
  NODE,
  newCluster,
  newTenant,
  Socket,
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

/** Calls are handled in order, so the first is waiting once the second is answered. */
async function park(socket, call) {
  socket.send(call)
  expect(await socket.call({ id: 999 })).toMatchObject({ id: 999 })
}

test('a socket takes the messages of HTTP and gives its replies', async () => {
  const { app } = await setUp()
  const socket = await app.socket('/allocate')
  const call = { seq: 1, asks: [ask(2)] }
  const reply = await socket.call(call)
  expect(reply.intervalMs).toBe(300_000)
  expect(typesOf(reply)).toEqual(['granted', 'granted'])
  expect(reply).toEqual(await app.post('/allocate', call))
  expect(await socket.call({ ack: 2, waitMs: 50 })).toMatchObject({ cursor: 2, events: [] })
  expect(await socket.call('ping')).toBe('pong')
})

test('the token may come as a subprotocol, which is not echoed', async () => {
  const { node } = await setUp()
  const socket = await Socket.open(new WebSocket(`${node.url}/sync`, socketProtocols(node.token)))
  expect(socket.raw.protocol).toBe(SOCKET_PROTOCOL)
  expect(await socket.call({})).toMatchObject({ events: [] })
})

test('an upgrade is refused as a call would be', async () => {
  const { cluster, node } = await setUp()
  await expect(node.as('wrong').socket('/sync')).rejects.toMatchObject({ status: 401 })
  await expect(cluster.as(node.token).socket('/nodes/n2/sync')).rejects.toMatchObject({
    status: 403,
  })
  await expect(cluster.socket('/nodes/n2/sync')).rejects.toMatchObject({ status: 404 })
})

test('a bad message gets a problem, and the socket goes on', async () => {
  const { app } = await setUp()
  const socket = await app.socket('/allocate')
  expect(await socket.call('{')).toMatchObject({ code: 'malformed' })
  expect(await socket.call({ id: '1' })).toMatchObject({ detail: expect.stringContaining('id') })
  expect(await socket.call({ id: 1, oops: 1 })).toMatchObject({
    id: 1,
    detail: expect.stringContaining('oops'),
  })
  expect(await socket.call({ id: 2, seq: 7, asks: [ask(1)] })).toMatchObject({
    id: 2,
    code: 'wrongSeq',
  })
  expect(await socket.call(' '.repeat(LIMITS.bodyBytes + 1))).toMatchObject({ code: 'tooLarge' })
  socket.raw.send(Buffer.from('{}'))
  expect(await socket.next()).toMatchObject({ code: 'malformed' })
  expect(await socket.call({ id: 3 })).toMatchObject({ id: 3, seq: 0 })
})

test.each([{ untilEvent: true }, { waitMs: 30_000 }])(
  'a change overlaps a call that waits with %o',
  async (wait) => {
    const { app } = await setUp()
    const socket = await app.socket('/allocate')
    await park(socket, { id: 1, ...wait })
    socket.send({ id: 2, seq: 1, asks: [ask(1)] })
    const replies = [await socket.next(), await socket.next()].sort((a, b) => a.id - b.id)
    expect(replies).toMatchObject(
      [1, 2].map((id) => ({ id, events: [{ type: 'granted', cursor: 1 }] })),
    )
  },
)

test('a second untimed wait has the first answered at once', async () => {
  const { node, app } = await setUp()
  const socket = await node.socket('/sync')
  socket.send({ id: 1, untilEvent: true })
  expect(await socket.call({ id: 2, untilEvent: true })).toMatchObject({ id: 1, events: [] })
  await app.post('/allocate', { seq: 1, asks: [ask(1, { launch: { command: ['true'] } })] })
  expect(await socket.next()).toMatchObject({
    id: 2,
    events: [{ type: 'launch', command: ['true'] }],
  })
})

test('nodes whose long names differ only at the end hear only their own events', async () => {
  const cluster = await newCluster(tenant)
  const sockets = []
  for (const name of ['a', 'b']) {
    const node = await cluster.node('é'.repeat(255) + name, { resources: { [name]: 1 } })
    sockets.push(await node.socket('/sync'))
    await park(sockets.at(-1), { id: 1, untilEvent: true })
  }
  await cluster.app({
    job: { resources: { b: 1, memory: 0, cpu: 0 }, launch: { command: ['true'] } },
  })
  expect(typesOf(await sockets[1].next())).toEqual(['launch'])
  expect(await sockets[0].call({ id: 2 })).toMatchObject({ id: 2, events: [] })
})

test('a node whose last socket has closed gets no work until it syncs', async () => {
  const { node, app } = await setUp()
  const socket = await node.socket('/sync')
  await park(socket, { waitMs: 30_000 })
  socket.raw.terminate()
  await expect.poll(async () => (await node.get('')).unavailable).toBeDefined()
  expect((await app.post('/allocate', { seq: 1, asks: [ask(1)] })).events).toEqual([])
  await node.post('/sync')
  expect(containersOf(await app.post('/allocate'))).toHaveLength(1)
})

test('pings keep a node alive, and without them it is lost and told to sync again', async () => {
  const cluster = await newCluster(tenant, { timeouts: { node: '2s' } })
  const socket = await (await cluster.node('pinging')).socket('/sync')
  await park(socket, { id: 1, untilEvent: true })
  const pinging = setInterval(() => socket.send('ping'), 100)
  await cluster.node('silent')
  await expect
    .poll(async () => (await cluster.get('/summary')).nodes)
    .toMatchObject({ running: 1, lost: 1 })
  clearInterval(pinging)
  let reply = await socket.next()
  while (reply === 'pong') reply = await socket.next()
  expect(reply).toMatchObject({ id: 1, status: 503 })
  expect((await cluster.get('/nodes/pinging')).state).toBe('lost')
})

test("a node's view shows its last ping", async () => {
  const { node } = await setUp()
  const socket = await node.socket('/sync')
  await socket.call({})
  const { lastSeenAt } = await node.get('')
  const pinged = () => socket.call('ping').then(() => node.get(''))
  await expect.poll(async () => (await pinged()).lastSeenAt).toBeGreaterThan(lastSeenAt)
})

test('more sockets than one turn visits all stay alive by pings, and all end at a revocation', async () => {
  const cluster = await newCluster(tenant)
  const { id: tokenId, token } = await tenant.post('/v1/tokens', { role: 'node' })
  const sockets = []
  const nodes = Array.from({ length: 1000 }, (_, at) => ({ id: `n${at}`, ...NODE }))
  for (const node of (await cluster.as(token).post('/nodes', { nodes })).items) {
    sockets.push(await cluster.as(node.token).socket(`/nodes/${node.id}/sync`))
  }
  // Nothing is due once the nodes' pings are read, and the reading must still go on to this one.
  const appSocket = await (await cluster.app()).socket('/allocate')
  const ping = () => Promise.all(sockets.map((socket) => socket.call('ping')))
  await ping()
  await cluster.ok('PUT', '', { timeouts: { node: '4s' } })
  const twoTimeoutsOnMs = Date.now() + 9000
  await expect.poll(() => ping().then(Date.now), { interval: 500 }).toBeGreaterThan(twoTimeoutsOnMs)
  expect((await cluster.get('/events?type=nodeLost')).items).toEqual([])
  appSocket.raw.close()
  await tenant.ok('DELETE', `/v1/tokens/${tokenId}`)
  const ends = await Promise.all(sockets.map(({ closed }) => closed))
  expect(new Set(ends.map(({ reason }) => reason))).toEqual(new Set(['tokenRevoked']))
})

test('a call that waits after others did not is still woken', async () => {
  const { app } = await setUp()
  const socket = await app.socket('/allocate')
  await socket.call({ seq: 1, asks: [ask(1)] })
  await park(socket, { id: 1, ack: 1, untilEvent: true })
  await app.post('/allocate', { seq: 2, asks: [ask(2)] })
  expect(await socket.next()).toMatchObject({ id: 1, events: [{ type: 'granted', cursor: 2 }] })
})

test('pings do not keep a socket open past the expiry of its token', async () => {
  const cluster = await newCluster(tenant, { timeouts: { node: '1s' } })
  const { token } = await tenant.post('/v1/tokens', { role: 'admin', expiresIn: '2s' })
  await cluster.node('n1')
  const socket = await cluster.as(token).socket('/nodes/n1/sync')
  await socket.call({})
  const pinging = setInterval(() => socket.send('ping'), 100)
  expect(await socket.closed).toEqual({ code: 4401, reason: 'tokenExpired' })
  clearInterval(pinging)
})

test.each([
  [
    'its token is revoked',
    401,
    'tokenRevoked',
    ({ tokenId }) => tenant.ok('DELETE', `/v1/tokens/${tokenId}`),
  ],
  ['it registers again', 401, 'tokenRevoked', ({ cluster }) => cluster.node('n1')],
  ['it is removed', 404, 'notFound', ({ cluster }) => cluster.ok('DELETE', '/nodes/n1')],
  ['its cluster is deleted', 404, 'notFound', ({ cluster }) => cluster.ok('DELETE', '')],
])("a node's socket and waits end when %s", async (_, status, code, act) => {
  const cluster = await newCluster(tenant)
  const { id: tokenId, token } = await tenant.post('/v1/tokens', { role: 'node' })
  const node = await cluster.as(token).node('n1')
  const polling = node.send('POST', '/sync', { waitMs: 50_000 })
  const socket = await node.socket('/sync')
  await park(socket, { id: 1, untilEvent: true })
  await act({ cluster, tokenId })
  expect(await socket.next()).toMatchObject({ id: 1, code })
  expect(await socket.closed).toEqual({ code: 4000 + status, reason: code })
  expect((await polling).body).toMatchObject({ status, code })
})

test('sockets and waits past the limit for one app push out older ones', async () => {
  const { app } = await setUp()
  const sockets = []
  for (let at = 0; at <= LIMITS.socketsPerTarget; at++) {
    sockets.push(await app.socket('/allocate'))
    await sockets[at].call({})
  }
  expect(await Promise.race(sockets.map(({ closed }) => closed))).toMatchObject({ code: 4409 })
  const newest = sockets.at(-1)
  for (let id = 0; id <= LIMITS.waitingCallsPerTarget; id++) newest.send({ id, waitMs: 100_000 })
  expect(await newest.next()).toMatchObject({ id: 0, events: [] })
})
