import { expect, test } from 'vitest'
import { chunk, MAIN, startWork, useService } from './support.ts'

const service = useService()

test('the operator creates, lists and shows tenants, and a name is taken once', async () => {
  const { operator } = service
  const twins = await Promise.all(
    [1, 2].map(() => operator.verdict('POST', '/v1/tenants', { name: 'a-twin' })),
  )
  expect(twins.sort()).toEqual(['201', '409 alreadyExists'])
  const { token } = await operator.ok('POST', '/v1/tenants', { name: '__proto__', user: 'ann' })
  expect(await service.holder(token).ok('GET', '/v1/whoami')).toMatchObject({
    role: 'admin',
    tenant: '__proto__',
    user: 'ann',
    quotas: {},
  })

  const first = await operator.ok('GET', '/v1/tenants?limit=1')
  expect(first.items).toMatchObject([{ name: '__proto__', state: 'active', clusters: 0 }])
  const second = await operator.ok('GET', `/v1/tenants?limit=1&cursor=${first.next}`)
  expect(second).toMatchObject({ items: [{ name: 'a-twin' }], next: null })
  expect(await operator.verdict('GET', '/v1/tenants/nobody')).toBe('404 notFound')
  expect(await operator.verdict('POST', '/v1/tenants', { name: 'a/b' })).toBe('400 malformed')
})

test('two tenants with clusters of one name share nothing', async () => {
  const [one, other] = [await service.tenant(), await service.tenant()]
  const app = await one.submit()
  expect(await other.verdict('GET', `${MAIN}/apps/${app.id}`)).toBe('404 notFound')
  const user = await one.issue({ role: 'user' })
  await other.issue({ role: 'user' })
  expect(await other.verdict('DELETE', `/v1/tokens/${user.id}`)).toBe('404 notFound')
})

test('a cluster is listed with its hint, and only if its configuration is sound', async () => {
  const admin = await service.tenant()
  expect(await admin.verdict('PUT', '/v1/clusters/far?locationHint=weur', {})).toBe('201')
  expect(await admin.verdict('PUT', '/v1/clusters/bad?locationHint=moon', {})).toBe('400 malformed')
  expect(await admin.verdict('PUT', '/v1/clusters/bad', { queues: 7 })).toBe('400 malformed')
  const { items } = await admin.ok('GET', '/v1/clusters')
  expect(items).toMatchObject([{ name: 'far', locationHint: 'weur' }, { name: 'main' }])
  const confined = await admin.issue({ role: 'viewer', cluster: 'main' })
  expect((await confined.ok('GET', '/v1/clusters')).items).toMatchObject([{ name: 'main' }])
})

test('suspension refuses every call and keeps everything', async () => {
  const { admin, app, node } = await startWork(await service.tenant())
  const path = `/v1/tenants/${admin.id}`
  const verdicts = () =>
    Promise.all([
      admin.verdict('GET', '/v1/tokens'),
      app.verdict('GET', `${MAIN}/apps/${app.id}/logs`),
      node.verdict('POST', `${MAIN}/nodes/n1/sync`, {}),
    ])
  expect(await service.operator.ok('PATCH', path, { suspended: true })).toMatchObject({
    state: 'suspended',
  })
  await service.operator.ok('PATCH', path, { quotas: { apps: 5 } })
  expect(new Set(await verdicts())).toEqual(new Set(['403 tenantSuspended']))
  expect(await service.operator.ok('PATCH', path, { suspended: false })).toMatchObject({
    state: 'active',
    quotas: { apps: 5 },
  })
  expect(await verdicts()).toEqual(['200', '200', '200'])
})

test("a deleted cluster's data, logs and tokens do not reach the next of its name", async () => {
  const admin = await service.tenant({}, { queues: { default: {}, 'doomed-queue': {} } })
  const old = await startWork(admin)
  await old.node.ok('POST', `${MAIN}/nodes/n1/logs`, {
    chunks: [chunk(old.container, 'doomed-line')],
  })
  await admin.ok('POST', `${MAIN}/uploads`, Buffer.from('doomed-upload'))
  const marks = ['doomed-queue', 'doomed-line', 'doomed-upload']
  expect(marks.filter((mark) => service.stores(mark))).toEqual(marks)

  expect(await admin.verdict('DELETE', MAIN)).toBe('204')
  expect(marks.filter((mark) => service.stores(mark))).toEqual([])
  expect(await admin.verdict('GET', MAIN)).toBe('404 notFound')
  expect(await admin.verdict('DELETE', MAIN)).toBe('404 notFound')

  await admin.ok('PUT', MAIN, {})
  const fresh = await startWork(admin)
  expect([fresh.app.id, fresh.container]).toEqual([old.app.id, old.container])
  expect(await old.app.verdict('POST', `${MAIN}/apps/${old.app.id}/allocate`, {})).toBe(
    '401 tokenRevoked',
  )
  const chunks = [chunk(old.container, 'late')]
  expect(await old.node.verdict('POST', `${MAIN}/nodes/n1/logs`, { chunks })).toBe(
    '401 tokenRevoked',
  )
  expect((await admin.ok('GET', `${MAIN}/apps/${fresh.app.id}/logs`)).chunks).toEqual([])
})

test("a deleted tenant's data goes, and its tokens do not reach the next of its name", async () => {
  const { admin, node, container } = await startWork(await service.tenant())
  await admin.issue({ role: 'user', user: 'parting-user' })
  await admin.submit({ name: 'parting-app' })
  await node.ok('POST', `${MAIN}/nodes/n1/logs`, { chunks: [chunk(container, 'parting-line')] })
  const marks = ['parting-user', 'parting-app', 'parting-line']
  expect(marks.filter((mark) => service.stores(mark))).toEqual(marks)

  expect(await service.operator.verdict('DELETE', `/v1/tenants/${admin.id}`)).toBe('204')
  expect(marks.filter((mark) => service.stores(mark))).toEqual([])
  expect(await service.operator.verdict('GET', `/v1/tenants/${admin.id}`)).toBe('404 notFound')

  await service.tenant({ name: admin.id })
  expect(await admin.verdict('GET', MAIN)).toBe('404 notFound')
  expect(await admin.verdict('PUT', MAIN, {})).toBe('401 tokenRevoked')
  expect(await admin.verdict('GET', '/v1/whoami')).toBe('401 tokenRevoked')
})

test('the operator replaces a lost admin token, and may revoke the others', async () => {
  const lost = await service.tenant()
  const path = `/v1/tenants/${lost.id}/admin-token`
  const user = await lost.issue({ role: 'user' })
  const second = await lost.issue({ role: 'admin', user: 'bo' })
  await second.ok('PATCH', '/v1/users/admin', { disabled: true })

  const spare = service.holder((await service.operator.ok('POST', path, {})).token)
  expect(await spare.verdict('GET', MAIN)).toBe('200')
  const last = service.holder(
    (await service.operator.ok('POST', path, { revokeOthers: true })).token,
  )
  const verdicts = [lost, second, spare, last, user].map((holder) => holder.verdict('GET', MAIN))
  expect(await Promise.all(verdicts)).toEqual([...Array(3).fill('401 tokenRevoked'), '200', '200'])
})

test("the tenant's audit trail says who changed what", async () => {
  const admin = await service.tenant()
  const { tokenId } = await admin.ok('GET', '/v1/whoami')
  const user = await admin.issue({ role: 'user', user: 'ann' })
  await admin.ok('PATCH', '/v1/users/ann', { groups: ['ml'] })
  await admin.ok('DELETE', `/v1/tokens/${user.id}`)
  await service.operator.ok('PATCH', `/v1/tenants/${admin.id}`, { quotas: { nodes: 3 } })
  expect((await admin.ok('GET', '/v1/audit')).items).toMatchObject([
    { by: 'operator', action: 'changeTenant', detail: '{"quotas":{"nodes":3}}' },
    { by: 'admin', token: tokenId, action: 'revokeToken', target: user.id },
    { by: 'admin', action: 'changeUser', target: 'ann' },
    { by: 'admin', action: 'issueToken', target: user.id },
    { by: 'admin', action: 'createCluster', target: 'main' },
    { by: 'operator', action: 'issueToken', target: tokenId },
  ])
})
