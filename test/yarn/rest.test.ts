import { afterAll, beforeAll, expect, test } from 'vitest'
import { startLab } from './rest-cluster.ts'

let lab: Awaited<ReturnType<typeof startLab>>
beforeAll(async () => {
  lab = await startLab()
})
afterAll(() => lab.server.stop())

const get = async (path: string) => (await lab.lab('GET', `/ws/v1/cluster${path}`)).body
const names = async (query: string) =>
  (await get(`/apps?${query}`)).apps.app?.map(({ name }: { name: string }) => name) ?? []
const idOf = async (name: string) => (await get(`/apps?name=${name}`)).apps.app[0].id

test('metrics and statistics count what the cluster holds', async () => {
  expect((await get('/metrics')).clusterMetrics).toMatchObject({
    appsSubmitted: 4,
    appsCompleted: 1,
    appsRunning: 2,
    appsPending: 1,
    totalMB: 102_400,
    allocatedMB: 3072,
    availableVirtualCores: 97,
    containersAllocated: 3,
    activeNodes: 1,
    decommissionedNodes: 1,
  })
  expect((await get('/appstatistics?states=running,FINISHED')).appStatInfo.statItem).toEqual([
    { state: 'RUNNING', type: '*', count: 2 },
    { state: 'FINISHED', type: '*', count: 1 },
  ])
})

test('the scheduler gives percentages as CapacityScheduler does', async () => {
  const { schedulerInfo } = (await get('/scheduler')).scheduler
  const named = (name: string) =>
    schedulerInfo.queues.queue.find((one: { queueName: string }) => one.queueName === name)
  expect(schedulerInfo.usedCapacity).toBe(3)
  expect(named('prod')).toMatchObject({
    capacity: 40,
    usedCapacity: 7.5,
    absoluteUsedCapacity: 3,
    users: { user: [{ username: 'ann', userResourceLimit: { memory: 40_960, vCores: 40 } }] },
  })
  expect(named('dev').queues.queue).toMatchObject([
    {
      queuePath: 'root.dev.eng',
      capacity: 50,
      absoluteCapacity: 30,
      maxCapacity: 100,
      absoluteMaxCapacity: 75,
      numPendingApplications: 1,
    },
  ])
})

test.each([
  ['', ['second', 'first', 'etl', 'done']],
  ['states=running,accepted', ['second', 'first', 'etl']],
  ['states=RUNNING,FINISHED&user=bo', ['first', 'done']],
  ['state=ACCEPTED', ['second']],
  ['states=NEW', []],
  ['finalStatus=SUCCEEDED', ['done']],
  ['queue=prod&limit=1', ['etl']],
  ['finishedTimeBegin=1', ['done']],
  ['startedTimeEnd=1', []],
  ['applicationTypes=spark', []],
  ['applicationTypes=yarn&name=etl&deSelects=resourceRequests', ['etl']],
])('apps?%s lists %j', async (query, expected) => {
  expect(await names(query)).toEqual(expected)
})

test('nodes, by state and by id', async () => {
  expect((await get('/nodes?states=decommissioned')).nodes.node).toMatchObject([{ id: 'n2' }])
  expect(await get('/nodes?states=LOST')).toEqual({ nodes: {} })
  expect((await get('/nodes/n1')).node).toMatchObject({
    rack: 'r1',
    state: 'RUNNING',
    numContainers: 3,
    availMemoryMB: 99_328,
  })
})

test.each([
  ['/apps?states=BUSY', 400],
  ['/apps?limit=0', 400],
  ['/apps/application_1_0002', 404],
  ['/apps/nonsense', 404],
  ['/nodes/n9', 404],
])('%s is %i', async (path, status) => {
  expect((await lab.lab('GET', `/ws/v1/cluster${path}`)).status).toBe(status)
})

test("a token is also a Basic password, and at the top it leads to the token's cluster", async () => {
  const url = `${lab.server.url}/ws/v1/cluster/info`
  const Authorization = `Basic ${btoa(`anyone:${await lab.tokenFor({ role: 'viewer' })}`)}`
  expect(await (await fetch(url, { headers: { Authorization } })).json()).toEqual(
    await get('/info'),
  )
  const refused = await fetch(url)
  expect([refused.status, refused.headers.get('WWW-Authenticate')]).toEqual([
    401,
    'Basic realm="Heddle"',
  ])
})

test('only its owner or an admin moves, reorders or kills an app', async () => {
  const path = `/ws/v1/cluster/apps/${await idOf('etl')}`
  const changes = [
    ['priority', 5],
    ['queue', 'root.prod'],
    ['state', 'KILLED'],
  ] as const
  for (const stranger of [{ role: 'viewer' }, { role: 'user', user: 'bo' }]) {
    const token = await lab.tokenFor(stranger)
    for (const [field, value] of changes) {
      expect((await lab.call(token, 'PUT', `${path}/${field}`, { [field]: value })).status).toBe(
        403,
      )
    }
  }
  const owner = await lab.tokenFor({ role: 'user', user: 'ann' })
  expect((await lab.call(owner, 'PUT', `${path}/state`, { state: 'RUNNING' })).status).toBe(400)
  for (const [field, value] of changes) {
    expect((await lab.call(owner, 'PUT', `${path}/${field}`, { [field]: value })).body).toEqual({
      [field]: value,
    })
    expect((await lab.call(owner, 'GET', `${path}/${field}`)).body).toEqual({ [field]: value })
  }
})

test('killing an app that has ended tells how it ended', async () => {
  const reply = await lab.lab('PUT', `/ws/v1/cluster/apps/${await idOf('done')}/state`, {
    state: 'KILLED',
  })
  expect(reply).toEqual({ status: 200, body: { state: 'FINISHED' } })
})
