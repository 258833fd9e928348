import { once } from 'node:events'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import type { WebSocket } from 'ws'
import { chunk, MAIN, park, SIZE, startWork, useService, verdictOf } from './support.ts'

const service = useService()

test('tokens are listed in pages, without their secrets', async () => {
  const admin = await service.tenant()
  const ann = await admin.issue({
    role: 'user',
    user: 'ann',
    groups: ['ml'],
    cluster: 'main',
    expiresIn: '1h',
  })
  const viewer = await admin.issue({ role: 'viewer' })
  const first = await admin.send('GET', '/v1/tokens?limit=2')
  const [, listed] = first.body.items
  expect(listed).toEqual({
    id: ann.id,
    role: 'user',
    user: 'ann',
    groups: ['ml'],
    cluster: 'main',
    createdAt: listed.createdAt,
    expiresAt: listed.createdAt + 3_600_000,
  })
  const rest = await admin.ok('GET', `/v1/tokens?cursor=${first.body.next}`)
  expect(rest).toMatchObject({ items: [{ id: viewer.id, user: viewer.id }], next: null })
  expect(service.stores(ann.token.split('.')[1]!)).toBe(false)
})

test('a token with any character changed, added or lost is refused', async () => {
  const { token } = await service.tenant()
  const edits = fc.tuple(fc.nat(token.length), fc.nat(1), fc.stringMatching(/^[\w.=-]?$/))
  await fc.assert(
    fc.asyncProperty(edits, async ([at, cut, put]) => {
      const edited = token.slice(0, at) + put + token.slice(at + cut)
      const expected = edited === token ? '200' : '401 unauthenticated'
      expect(await service.holder(edited).verdict('GET', MAIN)).toBe(expected)
    }),
    { seed: 1, numRuns: 100 },
  )
})

test('a token expires, with those made with it, and leaves the list', async () => {
  const admin = await service.tenant()
  const brief = await admin.issue({ role: 'user', expiresIn: '2s' })
  const app = await brief.submit()
  await expect.poll(() => brief.verdict('GET', MAIN)).toBe('401 tokenExpired')
  expect(await app.verdict('GET', `${MAIN}/apps/${app.id}`)).toBe('401 tokenExpired')
  expect((await admin.ok('GET', '/v1/tokens')).items).toHaveLength(1)
})

test('a revocation has reached every cluster when it returns, and survives a crash', async () => {
  const admin = await service.tenant()
  const clusters = Array.from({ length: 20 }, (_, index) => `/v1/clusters/c${index}`)
  await Promise.all(clusters.map((path) => admin.ok('PUT', path, {})))
  const [revoked, kept] = [await admin.issue({ role: 'user' }), await admin.issue({ role: 'user' })]
  const verdicts = async (holder: typeof admin) => [
    ...new Set(
      await Promise.all([...clusters, '/v1/whoami'].map((path) => holder.verdict('GET', path))),
    ),
  ]
  expect(await verdicts(revoked)).toEqual(['200'])

  expect(await admin.verdict('DELETE', `/v1/tokens/${revoked.id}`)).toBe('204')
  await service.server.restart()
  await admin.ok('PUT', '/v1/clusters/later', {})
  clusters.push('/v1/clusters/later')
  expect(await verdicts(revoked)).toEqual(['401 tokenRevoked'])
  expect(await verdicts(kept)).toEqual(['200'])
  expect(await verdicts(await admin.issue({ role: 'user' }))).toEqual(['200'])
  expect(await admin.verdict('DELETE', `/v1/tokens/${revoked.id}`)).toBe('404 notFound')
})

test("revoking a user's token ends the waits made with it and with its app's token", async () => {
  const { admin, ann, app } = await startWork(await service.tenant())
  const path = `${MAIN}/apps/${app.id}`
  const { cursor } = await app.ok('POST', `${path}/allocate`, {})
  const probe = () => admin.ok('GET', `${path}/logs`)
  const waits = [
    await park(app, ['POST', `${path}/allocate`, { ack: cursor, waitMs: 50_000 }], probe),
    await park(ann, ['GET', `${path}/logs?waitMs=50000`], probe),
  ]
  await admin.ok('DELETE', `/v1/tokens/${ann.id}`)
  for (const { reply } of waits) expect(verdictOf(await reply)).toBe('401 tokenRevoked')

  const again = await admin.issue({ role: 'user', user: 'ann' })
  const master = service.holder((await again.ok('POST', `${path}/attach`)).token)
  expect((await master.ok('GET', path)).containers).toBe(1)
})

test('revoking a node token closes the sockets of the nodes that joined with it', async () => {
  const { admin, joiner, node, container } = await startWork(await service.tenant())
  const logs = (offset: number) =>
    node.send('POST', `${MAIN}/nodes/n1/logs`, { chunks: [chunk(container, 'x', offset)] })
  expect(verdictOf(await logs(0))).toBe('200')
  const socket = (await node.openSocket(`${MAIN}/nodes/n1/sync`)) as WebSocket
  await admin.ok('DELETE', `/v1/tokens/${joiner.id}`)
  await expect.poll(() => socket.readyState).toBeGreaterThanOrEqual(socket.CLOSING)
  const closed = once(socket, 'close')
  socket.terminate()
  expect((await closed).map(String)).toEqual(['4401', 'tokenRevoked'])
  expect((await logs(1)).body.detail).toBe(
    'the token that this one was made with was revoked: ask an admin for a new one',
  )
  expect(await joiner.verdict('PUT', `${MAIN}/nodes/n1`, { resources: SIZE })).toBe(
    '401 tokenRevoked',
  )
})

test("a node's earlier token stays dead, even after the node is removed and joins again", async () => {
  const admin = await service.tenant()
  const sync = `${MAIN}/nodes/n1/sync`
  const [first, second] = [await admin.register('n1'), await admin.register('n1')]
  expect(await first.verdict('POST', sync, {})).toBe('401 tokenRevoked')
  await admin.ok('DELETE', `${MAIN}/nodes/n1`)
  expect(await first.verdict('PUT', `${MAIN}/nodes/n1`, { resources: SIZE })).toBe(
    '401 tokenRevoked',
  )
  const third = await admin.register('n1')
  const verdicts = await Promise.all(
    [first, second, third].map((node) => node.verdict('POST', sync, {})),
  )
  expect(verdicts).toEqual(['401 tokenRevoked', '401 tokenRevoked', '200'])
})

test('each of 1,000 nodes registered at once gets a token for itself alone', async () => {
  const admin = await service.tenant()
  const nodes = Array.from({ length: 1000 }, (_, index) => ({ id: `n${index}`, resources: SIZE }))
  const { items } = await admin.ok('POST', `${MAIN}/nodes`, { nodes })
  const last = service.holder(items[999].token)
  expect(await last.verdict('POST', `${MAIN}/nodes/n999/sync`, {})).toBe('200')
  expect(await last.verdict('POST', `${MAIN}/nodes/n998/sync`, {})).toBe('403 forbidden')
})

test('a user is regrouped, disabled and enabled with the same token', async () => {
  const admin = await service.tenant(
    {},
    { queues: { default: {}, ml: { acl: { submit: { groups: ['ml'] } } } } },
  )
  const ann = await admin.issue({ role: 'user', user: 'ann@lab', groups: ['web'] })
  const change = (body: object) => admin.ok('PATCH', '/v1/users/ann%40lab', body)
  const submit = () => ann.verdict('POST', `${MAIN}/apps`, { name: 'train', queue: 'ml' })
  expect(await submit()).toBe('403 forbidden')
  expect(await change({ groups: ['ml'] })).toEqual({
    name: 'ann@lab',
    disabled: false,
    groups: ['ml'],
    tokens: 1,
  })
  expect(await submit()).toBe('201')
  expect(
    await admin.verdict('POST', '/v1/tokens', { role: 'user', user: 'ann@lab', groups: ['ops'] }),
  ).toBe('409 conflict')

  const app = await ann.submit()
  await admin.issue({ role: 'node' })
  await change({ disabled: true })
  expect(await submit()).toBe('403 userDisabled')
  expect(await app.verdict('POST', `${MAIN}/apps/${app.id}/allocate`, {})).toBe('403 userDisabled')
  expect((await admin.ok('GET', '/v1/users')).items).toMatchObject([
    { name: 'admin' },
    { disabled: true, groups: ['ml'] },
  ])

  await change({ disabled: false, groups: null })
  expect(await submit()).toBe('403 forbidden')
  expect((await ann.ok('GET', '/v1/whoami')).groups).toEqual(['web'])
  expect(await admin.verdict('PATCH', '/v1/users/admin', { disabled: true })).toBe('409 conflict')
})

test("only an admin submits in another user's name", async () => {
  const admin = await service.tenant()
  const ann = await admin.issue({ role: 'user', user: 'ann' })
  expect(await ann.verdict('POST', `${MAIN}/apps`, { name: 'x', user: 'bo' })).toBe('403 forbidden')
  const app = await admin.submit({ user: 'ann' })
  expect(await ann.verdict('POST', `${MAIN}/apps/${app.id}/allocate`, {})).toBe('200')
})

test('a token too long for a header is refused before it is listed', async () => {
  const admin = await service.tenant()
  const groups = Array.from({ length: 100 }, (_, index) => `${index}`.padEnd(200, 'g'))
  expect(await admin.verdict('POST', '/v1/tokens', { role: 'user', groups })).toBe('413 tooLarge')
  expect((await admin.ok('GET', '/v1/tokens')).items).toHaveLength(1)
})

test('a sign-in code works once, is no token, and gives one that dies with its maker', async () => {
  const admin = await service.tenant()
  const viewer = await admin.issue({ role: 'viewer', cluster: 'main' })
  const browser = service.holder()
  const { code } = await viewer.ok('POST', '/v1/sign-in-codes')
  expect(await service.holder(code).verdict('GET', MAIN)).toBe('401 unauthenticated')
  expect(await browser.verdict('POST', '/v1/sign-ins', { code: viewer.token })).toBe(
    '401 unauthenticated',
  )

  const { token, expiresAt } = await browser.ok('POST', '/v1/sign-ins', { code })
  expect(await browser.verdict('POST', '/v1/sign-ins', { code })).toBe('401 unauthenticated')
  expect(expiresAt).toBeLessThanOrEqual(Date.now() + 12 * 3_600_000)
  const signedIn = service.holder(token)
  expect(await signedIn.ok('GET', '/v1/whoami')).toMatchObject({
    role: 'viewer',
    cluster: 'main',
    expiresAt,
  })

  const unused = await viewer.ok('POST', '/v1/sign-in-codes')
  await admin.ok('DELETE', `/v1/tokens/${viewer.id}`)
  expect(await signedIn.verdict('GET', MAIN)).toBe('401 tokenRevoked')
  expect(await browser.verdict('POST', '/v1/sign-ins', { code: unused.code })).toBe(
    '401 tokenRevoked',
  )
})

test('a token is a Basic password for metrics and the YARN views, and nowhere else', async () => {
  const { token, url } = await service.tenant()
  const headers = { Authorization: `Basic ${btoa(`anyone:${token}`)}` }
  for (const path of ['/metrics', '/ws/v1/cluster/info']) {
    expect((await fetch(url + MAIN + path, { headers })).status).toBe(200)
    expect((await fetch(url + MAIN + path)).headers.get('WWW-Authenticate')).toMatch(/^Basic /)
  }
  expect(
    (await fetch(`${url}${MAIN}/apps`, { method: 'POST', headers, body: '{"name":"x"}' })).status,
  ).toBe(401)
})
