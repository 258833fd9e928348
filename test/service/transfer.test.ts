import { afterAll, beforeAll, expect, test } from 'vitest'
import { startServer, type TestServer } from '../support/server.ts'
import { type Api, ask, containersOf, growLog, newCluster, newTenant, typesOf } from './harness.ts'

let servers: TestServer[]
let home: Api
let away: Api
beforeAll(async () => {
  servers = await Promise.all([startServer(), startServer()])
  home = await newTenant(servers[0])
  away = await newTenant(servers[1])
})
afterAll(() => Promise.all(servers.map((server) => server.stop())))

const launch = { command: ['true'], env: { KEY: 'é😀' } }
const KEY = { 'idempotency-key': 'once' }

async function busyCluster() {
  const cluster = await newCluster(home, { queues: { default: { guarantee: '50%' } } })
  await cluster.node('n1')
  await growLog(cluster)
  const ended = await cluster.ok('POST', '/apps', { name: 'ended' }, KEY)
  await cluster.post(`/apps/${ended.id}/finish`, { status: 'succeeded' })
  const app = await cluster.app()
  const settled = Array.from({ length: 300 }, (_, at) => ask(0, { id: `old-${at}` }))
  await app.post('/allocate', { seq: 1, asks: [ask(2, { launch }), ...settled] })
  return { cluster, app, ended }
}

test('a cluster moves whole to another deployment, and reuses no id', async () => {
  const { cluster, app, ended } = await busyCluster()
  const text = await cluster.get('/export')
  const views = (api) =>
    Promise.all(['/queues', '/containers', '/apps', '/events'].map((path) => api.get(path)))
  const before = await views(cluster)
  const later = await app.post('/allocate', { seq: 2, asks: [ask(4, { launch })] })
  const laterApp = await cluster.app()

  const copy = away.at('/v1/clusters/copy')
  expect(await copy.send('POST', '/restore', text)).toMatchObject({
    status: 201,
    body: { name: 'copy' },
  })
  await servers[1].restart()
  expect(await views(copy)).toEqual(before)
  expect((await copy.ok('POST', '/apps', { name: 'ended' }, KEY)).id).toBe(ended.id)
  expect([ended.id, app.id, laterApp.id]).not.toContain((await copy.app()).id)
  const { token, seq, asks } = await copy.post(`/apps/${app.id}/attach`)
  expect(asks).toHaveLength(301)
  const master = copy.at(`/apps/${app.id}`).as(token)
  const fresh = await master.post('/allocate', {
    seq: seq + 1,
    ack: 2,
    asks: [{ id: 'work', count: 3 }],
  })
  expect(typesOf(fresh)).toEqual(['granted'])
  expect(containersOf(later)).not.toContain(containersOf(fresh)[0])
  expect((await (await copy.node('n1')).post('/sync')).events).toMatchObject(Array(3).fill(launch))
  expect((await copy.get('/check')).ok).toBe(true)
})

test('an export is of the moment that it began, whatever happens while it is read', async () => {
  const { cluster, app } = await busyCluster()
  await growLog(cluster, 1000)
  const response = await fetch(`${cluster.url}/export`, {
    headers: { authorization: `Bearer ${cluster.token}` },
  })
  await cluster.ok('DELETE', `/apps/${app.id}`)
  const copy = away.at('/v1/clusters/moment')
  await copy.post('/restore', await response.text())
  expect((await copy.post('/nodes/n1/sync')).events).toMatchObject(Array(2).fill(launch))
})

test('a restore takes an export as an editor may have saved it', async () => {
  const text = await (await newCluster(home)).get('/export')
  const saved = `\ufeff${text.replaceAll('\n', '\r\n')}\r\n`
  expect((await away.send('POST', '/v1/clusters/saved/restore', saved)).status).toBe(201)
  expect((await away.send('POST', '/v1/clusters/bare/restore', text.trimEnd())).status).toBe(201)
})

test('a restore that is refused names the cause, and leaves no cluster', async () => {
  const { cluster } = await busyCluster()
  const text = await cluster.get('/export')
  const cases = [
    ['', 'not an export'],
    ['{"queues": {}}', 'not an export'],
    [text.replace('"format":1', '"format":999'), 'format 999'],
    [text.slice(0, text.length / 2), 'cut short'],
    [text.slice(0, text.lastIndexOf('{"checksum"')), 'cut short'],
    [text.replace('8192', '8193'), 'checksum'],
    [text.replace('"table":"shelf"', '"table":"meta"'), 'damaged'],
    [text.repeat(20), 'past its end'],
  ]
  for (const [body, cause] of cases) {
    const reply = await away.send('POST', '/v1/clusters/broken/restore', body)
    expect(reply.body).toMatchObject({ status: 400, detail: expect.stringContaining(cause) })
    expect((await away.get('/v1/clusters')).items.map(({ name }) => name)).not.toContain('broken')
  }
  expect((await cluster.send('POST', '/restore', text)).body).toMatchObject({
    code: 'alreadyExists',
  })
  expect((await cluster.get('/containers')).items).toHaveLength(2)
})
