// More callers at once than one turn answers.
import { expect, onTestFinished, test } from 'vitest'
import { startServer } from '../support/server.ts'
import { breakLaunchWrites, newCluster, newTenant, SMALL, typesOf } from './harness.ts'

const COUNT = 300
const ARRAY = { tasks: COUNT, resources: SMALL, launch: { command: ['true'] } }

async function waitingNodes(prepare = async (_server) => {}) {
  const server = await startServer()
  onTestFinished(() => server.stop())
  const cluster = await newCluster(await newTenant(server))
  const nodes = Array.from({ length: COUNT }, (_, at) => ({ id: `n${at}`, resources: SMALL }))
  const { items } = await cluster.post('/nodes', { nodes })
  await prepare(server)
  const sockets = []
  for (const { id, token } of items) {
    const socket = await cluster.as(token).socket(`/nodes/${id}/sync`)
    socket.send({ untilEvent: true })
    await socket.call({})
    sockets.push(socket)
  }
  return { cluster, sockets, replies: Promise.all(sockets.map((socket) => socket.next())) }
}

test('every node hears of its task, with no further call to prompt it', async () => {
  const { cluster, replies } = await waitingNodes()
  await cluster.post('/apps', { name: 'array', job: ARRAY })
  expect((await replies).flatMap(typesOf)).toEqual(Array(COUNT).fill('launch'))
})

test('nodes lost together are all turned away, and stay lost', async () => {
  const { cluster, replies } = await waitingNodes()
  await cluster.ok('PUT', '', { timeouts: { node: '1s' } })
  expect((await replies).map(({ code }) => code)).toEqual(Array(COUNT).fill('unavailable'))
  expect((await cluster.get('')).summary.nodes).toMatchObject({ lost: COUNT })
})

test('after a failure, those still to be answered are told to call again', async () => {
  const { cluster, sockets, replies } = await waitingNodes(breakLaunchWrites)
  expect((await cluster.send('POST', '/apps', { name: 'array', job: ARRAY })).status).toBe(500)
  expect((await replies).map(({ code }) => code)).toEqual(Array(COUNT).fill('unavailable'))
  // One of them might have held a token that was replaced meanwhile.
  await Promise.all(sockets.map(({ closed }) => closed))
})
