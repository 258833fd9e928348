import { DatabaseSync } from 'node:sqlite'
import * as fc from 'fast-check'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { parseJson } from '../../src/protocol/json.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { startServer, type TestServer } from '../support/server.ts'
import { type Api, ask, clusterFiles, NODE, newCluster, newTenant, typesOf } from './harness.ts'

let server: TestServer
let tenant: Api
let cluster: Api
let app: Api
beforeAll(async () => {
  server = await startServer()
  tenant = await newTenant(server)
  cluster = await newCluster(tenant)
  await cluster.node('n1')
  app = await cluster.app()
})
afterAll(() => server.stop())

const allocate = '/apps/app-1/allocate'
const hugeLaunch = { command: Array(10).fill('x'.repeat(120_000)) }

test.each(
  [
    ['POST', '/apps', '{"name": "a",}', 400, 'not valid JSON'],
    ['POST', '/apps', '', 400, 'name'],
    ['POST', '/apps', '[]', 400, 'expected object'],
    ['POST', '/apps', 'null', 400, 'expected object'],
    ['POST', '/apps', new Uint8Array([0xff, 0xfe, 0x7b, 0]), 400, 'UTF-8'],
    ['POST', '/apps', { name: 'a', qeueu: 'default' }, 400, 'qeueu'],
    ['POST', '/apps', '{"name": "a", "__proto__": {}}', 400, '__proto__'],
    ['POST', '/apps', { name: 'a', queue: 'nowhere' }, 400, 'nowhere'],
    ['POST', '/apps', { name: 'a', job: { launch: hugeLaunch } }, 413, 'job.launch'],
    [
      'POST',
      allocate,
      { seq: 1, asks: [ask(1, { resources: { memory: -1 } })] },
      400,
      'asks[0].resources.memory',
    ],
    [
      'POST',
      allocate,
      { seq: 1, asks: [ask(1, { resources: { cpu: 1e30 } })] },
      400,
      'asks[0].resources.cpu',
    ],
    ['POST', allocate, { seq: 1, asks: [ask(1, { resources: {} })] }, 400, 'resources'],
    ['POST', allocate, { seq: 1, asks: [ask(1), ask(1.5, { id: 'b' })] }, 400, 'asks[1].count'],
    ['POST', allocate, { seq: 1, asks: [ask(1, { launch: hugeLaunch })] }, 413, 'asks[0].launch'],
    ['POST', allocate, { asks: [ask(1)] }, 400, 'seq'],
    ['POST', allocate, { untilEvent: true }, 400, 'untilEvent'],
    ['POST', allocate, '{"__proto__": {"seq": 1}}', 400, '__proto__'],
    ['POST', allocate, '['.repeat(100_000), 400, 'nests'],
    ['POST', '/apps/app-99/allocate', {}, 404, 'app-99'],
    [
      'POST',
      '/nodes/n1/sync',
      { containers: [{ id: 'c1', state: 'asleep' }] },
      400,
      'containers[0].state',
    ],
    ['PUT', '', `${'{"queues":{"a":'.repeat(5000)}{}${'}}'.repeat(5000)}`, 400, 'nests'],
    [
      'PUT',
      '',
      { queues: { default: { guarantee: { cpu: 9 }, max: { cpu: 1 } } } },
      400,
      'default',
    ],
    ['PUT', '?dryrun=true', { queues: { default: {}, other: {} } }, 400, 'dryrun'],
    ['PUT', '?locationHint=moon', {}, 400, 'locationHint'],
    ['PUT', `/nodes/${'n'.repeat(257)}`, NODE, 400, 'node'],
    ['GET', '/nodes?limit=1001', undefined, 400, 'limit'],
    ['GET', '/nodes/%E0%A4%A', undefined, 404, 'node'],
    ['GET', '/queues/nowhere', undefined, 404, 'nowhere'],
    ['GET', '/nowhere', undefined, 404, 'openapi.json'],
    ['GET', allocate, undefined, 400, 'WebSocket'],
    ['DELETE', '/queues', undefined, 405, 'GET'],
  ].map(([method, path, body, status, named]) => ({ method, path, body, status, named })),
)(
  '$method $path gets $status naming $named, and changes nothing',
  async ({ method, path, body, status, named }) => {
    const before = await cluster.get('')
    const reply = await cluster.send(method, path, body)
    expect(reply.body).toMatchObject({ status, detail: expect.stringContaining(named) })
    expect(reply.status).toBe(status)
    expect(reply.headers.get('content-type')).toBe('application/problem+json')
    expect(await cluster.get('')).toEqual(before)
  },
)

test('a body past the limit is refused, whether or not it states its length', async () => {
  const text = ' '.repeat(LIMITS.bodyBytes + 1)
  for (const body of [text, new Blob([text]).stream()]) {
    const headers = { authorization: `Bearer ${app.token}` }
    const response = await fetch(`${app.url}/allocate`, {
      method: 'POST',
      headers,
      body,
      duplex: 'half',
    })
    expect(await response.json()).toMatchObject({ status: 413, code: 'tooLarge' })
  }
})

test('a body is JSON whatever its Content-Type, with or without a byte order mark', async () => {
  const form = { 'content-type': 'application/x-www-form-urlencoded' }
  expect((await cluster.send('POST', '/apps', '\ufeff{"name": "a b"}\r\n', form)).status).toBe(201)
})

test('an empty body makes a cluster, but does not clear a configuration', async () => {
  const made = tenant.at('/v1/clusters/made')
  expect((await made.send('PUT', '')).status).toBe(201)
  await made.ok('PUT', '', { order: 'fifo' })
  expect((await made.send('PUT', '')).body).toMatchObject({ status: 400, code: 'malformed' })
  expect((await made.get('')).config).toEqual({ order: 'fifo' })
})

test('odd names are ordinary, also after a restart', async () => {
  const odd = await newCluster(tenant, JSON.parse('{"queues": {"__proto__": {}, "007": {}}}'))
  const nodeId = 'rack/1 é?#%😀'
  const sizes = JSON.parse('{"resources": {"__proto__": 2}, "labels": {"__proto__": "x"}}')
  await odd.node(nodeId, sizes)
  const master = await odd.app({ queue: '__proto__' })
  const launch = JSON.parse('{"command": ["\\ud800"], "env": {"__proto__": "y"}}')
  const asks = [{ id: '__proto__', ...sizes, launch }]
  expect(typesOf(await master.post('/allocate', { seq: 1, asks }))).toEqual(['granted'])
  await server.restart()
  expect(JSON.stringify((await odd.get('/queues/__proto__')).used)).toBe('{"__proto__":2}')
  const [event] = (await odd.post(`/nodes/${encodeURIComponent(nodeId)}/sync`)).events
  expect(JSON.stringify({ command: event.command, env: event.env })).toBe(JSON.stringify(launch))
})

test('a refusal and its log line share a request id, and hold no secret', async () => {
  const secret = 'hunter2-hunter2'
  const { body, headers } = await app.send('POST', '/allocate', `{"env": ${secret}}`)
  expect(body.requestId).toBe(headers.get('x-request-id'))
  await expect.poll(server.output).toContain(body.requestId)
  for (const text of [JSON.stringify(body), server.output()]) {
    expect(text).not.toContain('hunter2')
    expect(text).not.toContain(app.token)
  }
})

test('the OpenAPI document resolves each of its references', async () => {
  const document = await tenant.get('/openapi.json')
  expect(
    document.paths['/v1/clusters/{cluster}/apps/{app}/allocate'].post.requestBody,
  ).toBeDefined()
  const names = JSON.stringify(document).match(/(?<="#\/components\/schemas\/)[^"]+/g)
  expect(Object.keys(document.components.schemas)).toEqual(expect.arrayContaining(names))
})

test('the JSON reader agrees with JSON.parse, and otherwise only refuses', async () => {
  const agrees = (text) => void expect(parseJson(text)).toEqual(JSON.parse(text))
  await fc.assert(fc.property(fc.json({ maxDepth: 8 }), agrees), { seed: 1 })
  agrees(JSON.stringify(['\\', '"', '[{'.repeat(100)]))
  const refuses = (text) => void expect(() => parseJson(`{${text}]`)).toThrow(/not valid JSON/)
  await fc.assert(fc.property(fc.string(), refuses), { seed: 1 })
})

test('nothing is stored for a cluster that is unknown, or whose configuration is refused', async () => {
  const known = clusterFiles(server)
  const ghost = tenant.at('/v1/clusters/ghost')
  expect((await ghost.send('GET', '/nodes')).body.detail).toContain('no cluster "ghost"')
  expect((await ghost.send('POST', '/nodes/n1/sync')).status).toBe(404)
  await expect(ghost.socket('/nodes/n1/sync')).rejects.toMatchObject({ status: 404 })
  expect(
    (
      await ghost.send('PUT', '', {
        placement: [{ queue: '{oops}' }],
        queues: { a: { pool: 'none' } },
      })
    ).status,
  ).toBe(400)
  expect((await tenant.get('/v1/clusters')).items.map(({ name }) => name)).not.toContain('ghost')
  await server.kill()
  const made = clusterFiles(server).filter((file) => !known.includes(file))
  const tables = made.flatMap((file) =>
    new DatabaseSync(file).prepare('SELECT name FROM sqlite_master').all(),
  )
  expect(tables.filter(({ name }) => !name.startsWith('_'))).toEqual([])
})
