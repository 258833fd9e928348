import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { startServer } from '../support/server.ts'
import {
  ask,
  breakLaunchWrites,
  containersOf,
  growLog,
  newCluster,
  newTenant,
  offline,
  typesOf,
} from './harness.ts'

async function setUp(config = {}) {
  const server = await startServer()
  onTestFinished(() => server.stop())
  const cluster = await newCluster(await newTenant(server), config)
  return { server, cluster, node: await cluster.node('n1'), app: await cluster.app() }
}

function tablesOf(database) {
  const tables = database
    .prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB '[a-z]*'")
    .all()
  return tables.map(({ name }) => name)
}

function dump(database) {
  const rowsOf = (table) => database.prepare(`SELECT * FROM ${table}`).all()
  return Object.fromEntries(tablesOf(database).map((table) => [table, rowsOf(table)]))
}

test('a kill after each step of a container loses nothing and repeats nothing', async () => {
  const { server, cluster, node, app } = await setUp()
  const twice = async (api, path, call) => {
    const reply = await api.post(path, call)
    await server.restart()
    expect(await api.post(path, call)).toEqual(reply)
    return reply
  }
  const [container] = containersOf(await twice(app, '/allocate', { seq: 1, asks: [ask(1)] }))
  await twice(app, '/allocate', { seq: 2, ack: 1, launch: [{ container, command: ['true'] }] })
  expect((await node.post('/sync')).events).toMatchObject([{ container, command: ['true'] }])
  await twice(node, '/sync', {
    ack: 1,
    containers: [{ id: container, state: 'exited', exitCode: 0 }],
  })
  expect((await app.post('/allocate', { ack: 1 })).events.at(-1)).toMatchObject({
    type: 'finished',
    exitCode: 0,
  })
  expect((await cluster.get('/summary')).totals.grants).toBe(1)
})

test('callers who share commits keep every grant that they heard of', async () => {
  const { server, cluster } = await setUp()
  await cluster.node('big', { resources: { memory: '100Ti', cpu: 100_000 } })
  const heard = []
  const apps = await Promise.all(Array.from({ length: 8 }, () => cluster.app()))
  for (const app of apps) {
    const socket = await app.socket('/allocate')
    socket.raw.on('message', (data) => {
      const reply = JSON.parse(data)
      heard.push(...containersOf(reply))
      if (reply.seq < 100)
        socket.send({ seq: reply.seq + 1, ack: reply.cursor, asks: [ask(reply.seq + 1)] })
      if (heard.length === 300) process.kill(server.pid(), 'SIGKILL')
    })
    socket.send({ seq: 1, asks: [ask(1)] })
  }
  await expect.poll(() => heard.length).toBeGreaterThanOrEqual(300)
  await server.restart()
  const held = (await cluster.get('/containers?limit=1000')).items.map(({ id }) => id)
  expect(new Set(heard).size).toBe(heard.length)
  expect(held).toEqual(expect.arrayContaining(heard))
})

test('a long log gives way to a snapshot, while the cluster goes on changing', async () => {
  const { server, cluster, app } = await setUp()
  for (let seq = 1; seq <= 5; seq++) {
    await Promise.all([growLog(cluster, 400), app.post('/allocate', { seq, asks: [ask(seq)] })])
  }
  const views = () =>
    Promise.all(['/containers', '/queues', '/summary', '/check'].map((path) => cluster.get(path)))
  const before = await views()
  await expect
    .poll(async () => {
      // Each call gives the snapshot a turn; one that a kill cuts short is begun again.
      for (let turn = 0; turn < 20; turn++) await cluster.get('/queues')
      return offline(server, tablesOf)
    })
    .not.toContain('log_0')
  expect(await views()).toEqual(before)
  expect(typesOf(await app.post('/allocate'))).toEqual(Array(5).fill('granted'))
})

test('an environment is stored apart from the facts, and goes when its app ends', async () => {
  const { server, cluster, app } = await setUp()
  const launch = { command: ['true'], env: { KEY: 'hunter2' } }
  await app.post('/allocate', { seq: 1, asks: [ask(1, { launch })] })
  const holders = (database) =>
    Object.entries(dump(database))
      .filter(([, rows]) => JSON.stringify(rows).includes('hunter2'))
      .map(([table]) => table)
  expect(await offline(server, holders)).toEqual(['launches'])
  await cluster.ok('DELETE', `/apps/${app.id}`)
  expect(await offline(server, holders)).toEqual([])
})

test('a snapshot sweeps out used launches, but not that of an ask that has left memory', async () => {
  const { server, cluster, node, app } = await setUp()
  const settled = Array.from({ length: 300 }, (_, at) => ask(0, { id: `old-${at}` }))
  const asks = [ask(0, { id: 'kept', launch: { command: ['kept'] } }), ask(1), ...settled]
  const [container] = containersOf(await app.post('/allocate', { seq: 1, asks }))
  await app.post('/allocate', { seq: 2, launch: [{ container, command: ['used'] }] })
  await node.post('/sync', {
    ack: 1,
    containers: [{ id: container, state: 'exited', exitCode: 0 }],
  })
  await growLog(cluster)
  await expect
    .poll(async () => {
      await cluster.get('/check')
      return offline(server, (database) => dump(database).launches.map(({ text }) => text))
    })
    .toEqual(['{"command":["kept"]}'])
  await app.post('/allocate', { seq: 3, asks: [{ id: 'kept', count: 1 }] })
  expect((await node.post('/sync', { ack: 1 })).events).toMatchObject([{ command: ['kept'] }])
})

test('a write that fails is told to nobody, and the cluster recovers from storage', async () => {
  const { server, cluster, app } = await setUp()
  await breakLaunchWrites(server)
  const failed = await app.send('POST', '/allocate', {
    seq: 1,
    asks: [ask(1, { launch: { command: ['true'] } })],
  })
  expect(failed.status).toBe(503)
  expect(failed.headers.get('retry-after')).toBe('1')
  expect((await cluster.get('/containers')).items).toEqual([])
  expect(typesOf(await app.post('/allocate', { seq: 1, asks: [ask(2)] }))).toEqual([
    'granted',
    'granted',
  ])
})

test.each([
  ['is newer', "UPDATE meta SET value = '999' WHERE key = 'format'", 'format 999'],
  ['has a changed row', "UPDATE log_0 SET text = replace(text, '8192', '8193')", 'checksum'],
  ['lacks a row', 'DELETE FROM log_0 WHERE id = 2', 'row 2'],
  ['lacks a table', 'DROP TABLE log_0', 'damaged'],
])('data that %s is refused, left untouched, and can be deleted', async (_, damage, cause) => {
  const { server, cluster, app } = await setUp()
  const before = await offline(server, (database) => {
    database.exec(damage)
    return dump(database)
  })
  for (const reply of [await app.send('POST', '/allocate'), await cluster.send('PUT', '', {})]) {
    expect(reply.body).toMatchObject({
      code: 'storageUnreadable',
      detail: expect.stringContaining(cause),
    })
  }
  expect(await offline(server, dump)).toEqual(before)
  await cluster.ok('DELETE', '')
  expect((await cluster.send('PUT', '', {})).status).toBe(201)
})

test('after an outage a node has a whole timeout to come back, and no more', async () => {
  const { server, cluster } = await setUp()
  await cluster.ok('PUT', '', { timeouts: { node: '2s' } })
  await cluster.node('n1')
  await server.kill()
  await sleep(2100)
  await server.restart()
  expect((await cluster.get('/nodes/n1')).state).toBe('running')
  await expect.poll(async () => (await cluster.get('/nodes/n1')).state).toBe('lost')
})
