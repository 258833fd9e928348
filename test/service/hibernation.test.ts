import { statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { test } from 'vitest'
import { startServer } from '../support/server.ts'
import { ask, clusterFiles, containersOf, loadsOf, newCluster, newTenant } from './harness.ts'

/** workerd puts an object away after ten idle seconds. Nothing can be asked of it meanwhile. */
const IDLE_MS = 12_000

async function setUp(onTestFinished, config) {
  const server = await startServer()
  onTestFinished(() => server.stop())
  return { server, cluster: await newCluster(await newTenant(server), config) }
}

function keepPinging(onTestFinished, sockets) {
  const timer = setInterval(() => {
    for (const socket of sockets) socket.send('ping')
  }, 500)
  onTestFinished(() => clearInterval(timer))
}

async function nextReply(socket) {
  const reply = await socket.next()
  return reply === 'pong' ? nextReply(socket) : reply
}

test.concurrent('a cluster of waiting nodes hibernates, writes nothing, and still pushes events', async ({
  expect,
  onTestFinished,
}) => {
  const { server, cluster } = await setUp(onTestFinished, {})
  const sockets = []
  for (let at = 0; at < 20; at++) {
    const node = await cluster.node(`n${at}`, {
      resources: { cpu: 1, memory: 1024 },
      labels: { at: `${at}` },
    })
    sockets.push(await node.socket('/sync'))
    sockets[at].send({ id: at, full: true, untilEvent: true })
  }
  keepPinging(onTestFinished, sockets)
  const app = await cluster.app()
  const master = await app.socket('/allocate')
  master.send({ id: 1, seq: 1, untilEvent: true, asks: [ask(1, { labels: { at: 'new' } })] })
  await master.call({ id: 2 })
  const [file] = clusterFiles(server)
  await sleep(2000)
  const writtenAtMs = statSync(`${file}-wal`).mtimeMs
  await sleep(3000)
  expect(statSync(`${file}-wal`).mtimeMs).toBe(writtenAtMs)
  await sleep(IDLE_MS - 3000)

  await cluster.app({ job: { labels: { at: '12' }, launch: { command: ['true'] } } })
  expect(await nextReply(sockets[12])).toMatchObject({ id: 12, events: [{ type: 'launch' }] })
  await cluster.node('new', { resources: { cpu: 1, memory: 1024 }, labels: { at: 'new' } })
  expect(await master.next()).toMatchObject({ id: 1, asks: [{ id: 'work', granted: 1 }] })
  await expect
    .poll(() => loadsOf(server, cluster.name))
    .toMatchObject([{ isRestart: false }, { isRestart: false }])
})

test.concurrent('the alarm wakes a hibernating cluster, which loses only the node that never pinged', async ({
  expect,
  onTestFinished,
}) => {
  const { server, cluster } = await setUp(onTestFinished, { timeouts: { node: `${IDLE_MS}ms` } })
  const socket = await (await cluster.node('pinging')).socket('/sync')
  socket.send({ untilEvent: true })
  keepPinging(onTestFinished, [socket])
  await cluster.node('silent')
  await expect.poll(() => loadsOf(server, cluster.name)).toMatchObject([{}, { isRestart: false }])
  await expect.poll(async () => (await cluster.get('/nodes/silent')).state).toBe('lost')
  expect((await cluster.get('/nodes/pinging')).state).toBe('running')
})

test.concurrent('an eviction between protocol steps loses nothing and renews no deadline', async ({
  expect,
  onTestFinished,
}) => {
  const { server, cluster } = await setUp(onTestFinished, {})
  const node = await cluster.node('n1')
  const app = await cluster.app()
  const call = { seq: 1, asks: [ask(2, { launch: { command: ['true'] } })] }
  const granted = await app.post('/allocate', call)
  await app.post('/allocate', { ack: 1 })
  const { lastSeenAt } = await node.get('')
  await sleep(IDLE_MS + 2000)

  expect((await app.post('/allocate', call)).events).toEqual(granted.events.slice(1))
  expect((await node.get('')).lastSeenAt).toBe(lastSeenAt)
  expect(containersOf(await node.post('/sync'))).toEqual(containersOf(granted))
  await expect.poll(() => loadsOf(server, cluster.name)).toMatchObject([{}, { isRestart: false }])
})
