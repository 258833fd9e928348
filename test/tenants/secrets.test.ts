import { expect, test } from 'vitest'
import { grant, type Holder, MAIN, useService } from './support.ts'

const [FIRST_KEY, SECOND_KEY] = ['1'.repeat(32), '2'.repeat(32)]
const service = useService({ HEDDLE_SIGNING_KEY: FIRST_KEY })

test("no token or job's environment shows in any view, error or log line", async () => {
  const secret = 'hunter2-in-the-environment'
  const launch = { command: ['train'], env: { API_KEY: secret } }
  const admin = await service.tenant()
  const ann = await admin.issue({ role: 'user', user: 'ann' })
  const node = await admin.register('n1')
  const job = await ann.submit({ job: { launch, master: true } })
  const app = await ann.submit()
  await grant(app, 1, launch)
  const { events } = await node.ok('POST', `${MAIN}/nodes/n1/sync`, {})
  expect(events.map((event: typeof launch) => event.env.API_KEY)).toEqual([secret, secret])

  const { paths } = await admin.ok('GET', '/openapi.json')
  const names: Record<string, string> = { cluster: 'main', node: 'n1', path: 'root.default' }
  const views = Object.keys(paths)
    // An export is the admin's backup of the cluster, launches included.
    .filter((path) => paths[path].get && !path.endsWith('/export'))
    .flatMap((path) =>
      [job.id, app.id].map((id) => path.replace(/{(\w+)}/g, (_, name) => names[name] ?? id)),
    )
  const badLaunches = [
    { ...launch, env: { API_KEY: [secret] } },
    { ...launch, env: { API_KEY: `${secret}\0` } },
    { ...launch, env: { [`API_KEY=${secret}`]: '' } },
  ]
  const replies = await Promise.all([
    ...[...new Set(views)].map((path) => admin.send('GET', path)),
    ...badLaunches.map((bad) =>
      ann.send('POST', `${MAIN}/apps`, { name: 'x', job: { launch: bad } }),
    ),
    ann.send(
      'POST',
      `${MAIN}/apps`,
      Buffer.from(`{"job":{"launch":{"env":{"API_KEY":${secret}}}}}`),
    ),
    ann.send('POST', `${MAIN}/dry-run`, { name: 'x', job: { launch } }),
    ann.send('GET', '/v1/tokens'),
    service.holder(`${ann.token}x`).send('GET', MAIN),
    admin.send('DELETE', `/v1/tokens/${ann.token}`),
    admin.send('GET', `${MAIN}/apps?token=${ann.token}`),
  ])
  expect(replies.filter(({ status }) => status === 200).length).toBeGreaterThan(25)
  await expect.poll(() => service.server.output()).toContain('/v1/tokens/{id}')

  const seen = [...replies.map(({ text }) => text), service.server.output()]
  const tokens = [admin, ann, node, job, app].map(({ token }) => token.split('.')[1]!)
  for (const hidden of ['hunter2', FIRST_KEY, service.server.operatorToken, ...tokens]) {
    expect(seen.filter((text) => text.includes(hidden))).toEqual([])
  }
})

test("the signing key and the operator's token are rotated without breaking a tenant", async () => {
  const admin = await service.tenant()
  const node = await admin.register('n1')
  const sync = (holder: Holder) => holder.verdict('POST', `${MAIN}/nodes/n1/sync`, {})
  await service.server.restart({
    HEDDLE_OPERATOR_TOKEN: 'the-next-operator',
    HEDDLE_SIGNING_KEY: SECOND_KEY,
    HEDDLE_PREVIOUS_SIGNING_KEYS: `${'0'.repeat(32)}, ${FIRST_KEY}`,
  })
  expect(await service.operator.verdict('GET', '/v1/tenants')).toBe('401 unauthenticated')
  expect(await service.holder('the-next-operator').verdict('GET', '/v1/tenants')).toBe('200')
  expect(await sync(node)).toBe('200')
  const renewed = service.holder((await admin.ok('POST', '/v1/tokens/renew')).token)

  await service.server.restart({ HEDDLE_PREVIOUS_SIGNING_KEYS: undefined })
  expect(await admin.verdict('GET', MAIN)).toBe('401 unauthenticated')
  expect(await sync(node)).toBe('401 unauthenticated')
  expect(await sync(await renewed.register('n1'))).toBe('200')
})

test.each([
  [undefined, FIRST_KEY, 'HEDDLE_OPERATOR_TOKEN'],
  ['operator', undefined, 'HEDDLE_SIGNING_KEY'],
  ['operator', 'short', '32 or more'],
  [FIRST_KEY, FIRST_KEY, 'must differ'],
])('with operator token %s and key %s, everything is refused', async (token, key, mend) => {
  await service.server.restart({ HEDDLE_OPERATOR_TOKEN: token, HEDDLE_SIGNING_KEY: key })
  for (const path of ['/', '/healthz', '/v1/tenants', MAIN]) {
    const { status, body } = await service.holder(token).send('GET', path)
    expect([status, body.detail]).toEqual([503, expect.stringContaining(mend)])
  }
})
