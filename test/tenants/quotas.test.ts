import { expect, test } from 'vitest'
import {
  chunk,
  type Holder,
  MAIN,
  type Reply,
  SIZE,
  startWork,
  useService,
  verdictOf,
} from './support.ts'

const service = useService()
const OTHER = '/v1/clusters/other'

function expectPast(quota: string, limit: number, { status, body, headers }: Reply) {
  expect({ status, ...body }).toMatchObject({ status: 429, quota, limit })
  expect(body.detail).toContain(`${quota} quota`)
  expect(headers.get('Retry-After')).toBe('1')
}

function registerMany(admin: Holder, cluster: string, count: number) {
  const nodes = Array.from({ length: count }, (_, index) => ({ id: `n${index}`, resources: SIZE }))
  return admin.send('POST', `${cluster}/nodes`, { nodes })
}

test('clusters: a known one may still be configured, and a deletion makes room', async () => {
  const admin = await service.tenant({ quotas: { clusters: 1 } })
  expectPast('clusters', 1, await admin.send('PUT', OTHER, {}))
  expect(await admin.verdict('GET', OTHER)).toBe('404 notFound')
  expect(await admin.verdict('PUT', MAIN, {})).toBe('200')
  await admin.ok('DELETE', MAIN)
  expect(await admin.verdict('PUT', OTHER, {})).toBe('201')
})

test("nodes count over all of a tenant's clusters, across a crash", async () => {
  const admin = await service.tenant({ quotas: { nodes: 5 } })
  await admin.ok('PUT', OTHER, {})
  expect((await registerMany(admin, MAIN, 3)).status).toBeLessThan(300)
  expectPast('nodes', 5, await registerMany(admin, OTHER, 3))
  expect((await admin.ok('GET', `${OTHER}/nodes`)).items).toEqual([])
  expect((await registerMany(admin, OTHER, 2)).status).toBeLessThan(300)

  await service.server.restart()
  expectPast('nodes', 5, await registerMany(admin, MAIN, 4))
  expect((await registerMany(admin, MAIN, 3)).status).toBeLessThan(300)
  await admin.ok('DELETE', `${OTHER}/nodes/n0`)
  await expect.poll(async () => (await registerMany(admin, MAIN, 4)).status).toBeLessThan(300)
})

test('clusters that race for the apps quota never pass it together, and can use all of it', async () => {
  const admin = await service.tenant({ quotas: { apps: 10 } })
  const clusters = [MAIN, OTHER, '/v1/clusters/third']
  for (const path of clusters) await admin.ok('PUT', path, {})
  const replies = await Promise.all(
    Array.from({ length: 36 }, (_, index) =>
      admin.send('POST', `${clusters[index % 3]}/apps`, { name: 'x' }),
    ),
  )
  const refused = replies.filter(({ status }) => status !== 201)
  expect(refused).toHaveLength(26)
  for (const reply of refused) expectPast('apps', 10, reply)
})

test('a quota set later counts what is there, and lifting it frees the tenant', async () => {
  const admin = await service.tenant()
  const setQuotas = (quotas: object) =>
    service.operator.ok('PATCH', `/v1/tenants/${admin.id}`, { quotas })
  const submit = (cluster: string) => admin.send('POST', `${cluster}/apps`, { name: 'x' })
  await admin.ok('PUT', OTHER, {})
  await setQuotas({ apps: 2 })
  const first = await admin.submit({}, OTHER)
  await setQuotas({})
  for (let count = 0; count < 3; count++) await admin.submit({}, OTHER)
  await setQuotas({ apps: 4 })
  expectPast('apps', 4, await submit(MAIN))
  await admin.ok('DELETE', `${OTHER}/apps/${first.id}`)
  await expect.poll(async () => (await submit(MAIN)).status).toBe(201)
  await setQuotas({})
  expect((await submit(MAIN)).status).toBe(201)
})

test('pending asks: a refused call keeps its seq, and lowering a count is never refused', async () => {
  const admin = await service.tenant({ quotas: { pendingAsks: 10 } })
  const app = await admin.submit()
  const ask = (seq: number, count: number) =>
    app.send('POST', `${MAIN}/apps/${app.id}/allocate`, {
      seq,
      asks: [{ id: 'a', count, resources: SIZE }],
    })
  expectPast('pendingAsks', 10, await ask(1, 11))
  expect(verdictOf(await ask(1, 10))).toBe('200')
  expect(verdictOf(await ask(1, 10))).toBe('200')
  const job = { launch: { command: ['true'] } }
  expectPast('pendingAsks', 10, await admin.send('POST', `${MAIN}/apps`, { name: 'x', job }))
  await service.operator.ok('PATCH', `/v1/tenants/${admin.id}`, { quotas: { pendingAsks: 2 } })
  expect(verdictOf(await ask(2, 5))).toBe('200')
})

test('log bytes count logs and uploads in every cluster, and deleting makes room', async () => {
  const { admin, app, node, container } = await startWork(
    await service.tenant({ quotas: { logBytes: 100 } }),
  )
  const write = (text: string, offset: number) =>
    node.send('POST', `${MAIN}/nodes/n1/logs`, { chunks: [chunk(container, text, offset)] })
  await admin.ok('PUT', OTHER, {})
  const upload = await admin.ok('POST', `${OTHER}/uploads`, Buffer.alloc(60))
  expect(verdictOf(await write('x'.repeat(40), 0))).toBe('200')
  expect(verdictOf(await write('x'.repeat(40), 0))).toBe('200')
  expectPast('logBytes', 100, await write('y', 40))
  expectPast(
    'logBytes',
    100,
    await admin.send('POST', `${OTHER}/uploads`, new Blob(['y']).stream()),
  )

  await admin.ok('DELETE', `${OTHER}/uploads/${upload.id}`)
  await admin.ok('DELETE', `${MAIN}/apps/${app.id}/logs`)
  await expect.poll(async () => verdictOf(await write('y'.repeat(100), 40))).toBe('200')
})

test("a tenant past its rate gets 429s, while another's calls all succeed", async () => {
  const [noisy, quiet] = [
    await service.tenant({ quotas: { requestsPerSecond: 5 } }),
    await service.tenant(),
  ]
  const burst = (admin: Holder) =>
    Promise.all(Array.from({ length: 100 }, () => admin.send('GET', `${MAIN}/summary`)))
  const startedAtMs = Date.now()
  const [flood, calm] = await Promise.all([burst(noisy), burst(quiet)])
  const allowed = 5 + (5 * (Date.now() - startedAtMs)) / 1000
  expect(new Set(calm.map(verdictOf))).toEqual(new Set(['200']))
  const refused = flood.filter(({ status }) => status !== 200)
  expect(100 - refused.length).toBeLessThanOrEqual(allowed)
  expectPast('requestsPerSecond', 5, refused[0]!)
  await expect.poll(() => noisy.verdict('GET', `${MAIN}/summary`)).toBe('200')
})
