import { beforeAll, expect, test } from 'vitest'
import { chunk, type Holder, MAIN, SIZE, startWork, useService } from './support.ts'

const service = useService()

/** Ann owns the app, whose container is on the node. The other tenant has no cluster. */
async function makeWorld() {
  const config = { queues: { default: { acl: { administer: { users: ['lead'] } } }, spare: {} } }
  const work = await startWork(await service.tenant({}, config))
  const { admin, ann, joiner, node, app, container } = work
  const issue = (role: string, more = {}) => admin.issue({ role, ...more })
  const revoked = await issue('admin')
  await admin.ok('DELETE', `/v1/tokens/${revoked.id}`)
  await admin.ok('PATCH', '/v1/users/gone', { disabled: true })
  const foreign = await service.operator.ok('POST', '/v1/tenants', { name: `beside-${admin.id}` })
  const actors = {
    nobody: service.holder(),
    operator: service.operator,
    admin,
    clusterAdmin: await issue('admin', { cluster: 'main' }),
    otherClusterAdmin: await issue('admin', { cluster: 'other' }),
    revokedAdmin: revoked,
    disabledAdmin: await issue('admin', { user: 'gone' }),
    foreignAdmin: service.holder(foreign.token),
    owner: ann,
    queueAdmin: await issue('user', { user: 'lead' }),
    otherUser: await issue('user', { user: 'bo' }),
    viewer: await issue('viewer', { user: 'ann' }),
    joiner,
    node,
    otherNode: await joiner.register('n2'),
    app,
    otherApp: await ann.submit(),
  }
  await node.ok('PUT', `${MAIN}/nodes/n1/containers/${container}/output`, Buffer.from('tar'))
  const params: Record<string, string> = {
    tenant: admin.id,
    cluster: 'main',
    user: 'cy',
    node: 'n1',
    path: 'root.default',
    app: app.id,
    container,
    upload: (await ann.ok('POST', `${MAIN}/uploads`, Buffer.from('tar'))).id,
  }
  return { actors, params, spareToken: (await issue('viewer')).id }
}

type World = Awaited<ReturnType<typeof makeWorld>>
type Actor = keyof World['actors']

const ADMINS: Actor[] = ['admin', 'clusterAdmin']
const USERS: Actor[] = [...ADMINS, 'owner', 'queueAdmin', 'otherUser']
const READERS: Actor[] = [...USERS, 'viewer']
const OWNERS: Actor[] = [...ADMINS, 'owner', 'app']
const MANAGERS: Actor[] = [...ADMINS, 'owner', 'queueAdmin']
const NODE: Actor[] = [...ADMINS, 'node']
/** The foreign admin's call acts on their own tenant. */
const TENANT_ADMINS: Actor[] = ['admin', 'foreignAdmin']
const MEMBERS: Actor[] = [...READERS, 'joiner', 'otherClusterAdmin', 'foreignAdmin']

interface Row {
  may: Actor[] | 'everyone'
  body?: object | ((world: World) => unknown)
  query?: string
  /** The call cannot be made twice, or ends what later calls need. */
  spends?: true
}

let names = 0
const TAR = Buffer.from('tar')
const readers = (...paths: string[]): Record<string, Row> =>
  Object.fromEntries(paths.map((path) => [`GET ${path}`, { may: READERS }]))

/** `~` is the cluster's path. */
const WHO_MAY: Record<string, Row> = {
  'GET /healthz': { may: 'everyone' },
  'GET /openapi.json': { may: 'everyone' },
  'POST /v1/sign-ins': {
    may: 'everyone',
    body: async ({ actors }) => ({
      code: (await actors.admin.ok('POST', '/v1/sign-in-codes')).code,
    }),
  },

  'GET /v1/tenants': { may: ['operator'], query: 'limit=1' },
  'POST /v1/tenants': { may: ['operator'], body: () => ({ name: `made-${names++}` }) },
  'GET /v1/tenants/{tenant}': { may: ['operator'] },
  'PATCH /v1/tenants/{tenant}': { may: ['operator'], body: { quotas: { nodes: 99 } } },
  'DELETE /v1/tenants/{tenant}': { may: ['operator'], spends: true },
  'POST /v1/tenants/{tenant}/admin-token': { may: ['operator'] },

  'GET /v1/whoami': { may: [...MEMBERS, 'operator'] },
  'GET /v1/clusters': { may: MEMBERS },
  'POST /v1/tokens/renew': { may: MEMBERS },
  'POST /v1/sign-in-codes': { may: MEMBERS.filter((actor) => actor !== 'joiner') },
  'GET /v1/tokens': { may: TENANT_ADMINS },
  'POST /v1/tokens': { may: TENANT_ADMINS, body: { role: 'admin' } },
  'DELETE /v1/tokens/{id}': { may: ['admin'], spends: true },
  'GET /v1/users': { may: TENANT_ADMINS },
  'PATCH /v1/users/{user}': { may: TENANT_ADMINS, body: { disabled: true } },
  'GET /v1/audit': { may: TENANT_ADMINS },

  'PUT ~': { may: [...ADMINS, 'foreignAdmin'], body: {}, spends: true },
  'DELETE ~': { may: ADMINS, spends: true },
  'GET ~/export': { may: ADMINS },
  'POST ~/restore': {
    may: [...ADMINS, 'foreignAdmin'],
    body: ({ actors }) => exportAndDelete(actors.admin),
    spends: true,
  },
  'GET ~/audit': { may: ADMINS },
  ...readers('~', '~/summary', '~/demand', '~/check', '~/queues', '~/queues/{path}', '~/events'),
  ...readers('~/apps', '~/nodes', '~/node-map', '~/history', '~/usage', '~/samples', '~/metrics'),
  'GET ~/containers': { may: [...READERS, 'app'], query: 'app={app}' },

  'POST ~/nodes': { may: [...ADMINS, 'joiner'], body: { nodes: [{ id: 'n3', resources: SIZE }] } },
  'PUT ~/nodes/{node}': { may: [...NODE, 'joiner'], body: { resources: SIZE }, spends: true },
  'GET ~/nodes/{node}': { may: [...READERS, 'node'] },
  'PATCH ~/nodes/{node}': { may: ADMINS, body: { labels: { disk: 'ssd' } } },
  'DELETE ~/nodes/{node}': { may: ADMINS, spends: true },
  'POST ~/nodes/{node}/drain': { may: NODE },
  'POST ~/nodes/{node}/restore': { may: ADMINS },
  'POST ~/nodes/{node}/sync': { may: NODE },
  'GET ~/nodes/{node}/sync': { may: NODE },
  'POST ~/nodes/{node}/logs': {
    may: NODE,
    body: ({ params }) => ({ chunks: [chunk(params.container!, 'line')] }),
  },
  'GET ~/nodes/{node}/containers/{container}/uploads/{upload}': { may: NODE },
  'PUT ~/nodes/{node}/containers/{container}/output': { may: NODE, body: TAR },

  'POST ~/apps': { may: USERS, body: { name: 'x' } },
  'POST ~/dry-run': { may: USERS, body: { name: 'x', job: { launch: { command: ['true'] } } } },
  'POST ~/uploads': { may: USERS, body: TAR },
  'DELETE ~/uploads/{upload}': { may: [...ADMINS, 'owner'], spends: true },
  'GET ~/apps/{app}': { may: [...READERS, 'app'] },
  'GET ~/apps/{app}/explain': { may: [...READERS, 'app'] },
  'GET ~/apps/{app}/timeline': { may: [...READERS, 'app'] },
  'POST ~/apps/{app}/allocate': { may: OWNERS },
  'GET ~/apps/{app}/allocate': { may: OWNERS },
  'POST ~/apps/{app}/attach': { may: OWNERS, spends: true },
  'POST ~/apps/{app}/finish': { may: OWNERS, body: { status: 'failed' }, spends: true },
  'PATCH ~/apps/{app}': { may: [...MANAGERS, 'app'], body: { priority: 1 } },
  'DELETE ~/apps/{app}': { may: [...MANAGERS, 'app'], spends: true },
  'GET ~/apps/{app}/logs': { may: [...MANAGERS, 'app'] },
  'GET ~/apps/{app}/outputs': { may: [...MANAGERS, 'app'] },
  'GET ~/apps/{app}/outputs/{container}': { may: [...MANAGERS, 'app'] },
  'DELETE ~/apps/{app}/logs': { may: MANAGERS },

  ...readers(
    ...['info', 'metrics', 'scheduler', 'appstatistics', 'nodes', 'nodes/{node}', 'apps']
      .concat(['', '/state', '/queue', '/priority'].map((part) => `apps/{id}${part}`))
      .map((view) => `~/ws/v1/cluster/${view}`),
  ),
  'PUT ~/ws/v1/cluster/apps/{id}/queue': { may: MANAGERS, body: { queue: 'default' } },
  'PUT ~/ws/v1/cluster/apps/{id}/priority': { may: MANAGERS, body: { priority: 2 } },
  'PUT ~/ws/v1/cluster/apps/{id}/state': { may: MANAGERS, body: { state: 'KILLED' }, spends: true },
}

/** A restore needs a free name. */
async function exportAndDelete(admin: Holder) {
  const response = await fetch(`${admin.url}${MAIN}/export`, { headers: admin.headers })
  const bytes = new Uint8Array(await response.arrayBuffer())
  await admin.ok('DELETE', MAIN)
  return bytes
}

async function statusOf(route: string, actor: Actor, world: World, body: unknown) {
  const [method = '', template = ''] = route.split(' ')
  const params = {
    ...world.params,
    id: route.includes('tokens') ? world.spareToken : world.params.app,
  }
  const { query = '' } = WHO_MAY[route]!
  const path = `${template.replace('~', MAIN)}?${query}`.replace(
    /{(\w+)}/g,
    (_, name: 'id') => params[name]!,
  )
  const holder = world.actors[actor]
  if (!/^GET .*\/(sync|allocate)$/.test(route))
    return (await holder.send(method, path, body)).status
  const socket = await holder.openSocket(path)
  if (typeof socket === 'number') return socket
  socket.terminate()
  return 101
}

/** What a caller who may not is told. */
function refusalFor(route: string, actor: Actor): number {
  if (actor === 'nobody') return 401
  if (route.includes('/v1/tenants')) return 403
  if (actor === 'revokedAdmin') return 401
  const isOthersUpload = route === 'DELETE ~/uploads/{upload}' && USERS.includes(actor)
  return actor === 'foreignAdmin' || isOthersUpload ? 404 : 403
}

let world: World
beforeAll(async () => {
  world = await makeWorld()
})

test('the table has every route of the OpenAPI document, and no other', async () => {
  const { paths } = await service.holder().ok('GET', '/openapi.json')
  const routes = Object.keys(paths).flatMap((path) =>
    Object.keys(paths[path]).map(
      (method) => `${method.toUpperCase()} ${path.replace('/v1/clusters/{cluster}', '~')}`,
    ),
  )
  expect(Object.keys(WHO_MAY).sort()).toEqual(routes.sort())
})

test.each(Object.entries(WHO_MAY))('%s', async (route, { may, body, spends }) => {
  const actors = Object.keys(world.actors) as Actor[]
  const allowed = may === 'everyone' ? actors : may
  const makeBody = () => (typeof body === 'function' ? body(world) : body)
  const seen: Record<string, number | string> = {}
  const expected: typeof seen = {}

  // Refusals come first: had one of them changed anything, the calls that follow would fail.
  const refusedBody = route.endsWith('~/restore') ? TAR : await makeBody()
  for (const actor of actors.filter((one) => !allowed.includes(one))) {
    seen[actor] = await statusOf(route, actor, world, refusedBody)
    expected[actor] = refusalFor(route, actor)
  }
  for (const actor of allowed) {
    const status = await statusOf(route, actor, world, await makeBody())
    seen[actor] = status < 300 ? 'allowed' : status
    expected[actor] = 'allowed'
    if (spends) world = await makeWorld()
  }
  expect(seen).toEqual(expected)
})

test("an app's token reads no list but its own containers", async () => {
  for (const list of [
    'containers',
    'events',
    'containers?node=n1',
    `apps?app=${world.params.app}`,
  ]) {
    expect(await world.actors.app.verdict('GET', `${MAIN}/${list}`)).toBe('403 forbidden')
  }
})
