import { expect, test } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.ts'
import { chunk, MAIN, SIZE, useService } from './support.ts'

const service = useService()

const names = (count) => Array.from({ length: count }, (_, index) => `n${index}`)
const keyed = (count, value) => Object.fromEntries(names(count).map((name) => [name, value]))
const nested = (depth) => (depth === 0 ? {} : { queues: { q: nested(depth - 1) } })

const configure = (config) => ['PUT', '/v1/clusters/other', config]
const register = (node) => ['PUT', `${MAIN}/nodes/n1`, { resources: SIZE, ...node }]
const allocate = (changes) => ['POST', `${MAIN}/apps/app-1/allocate`, { seq: 1, ...changes }]
const ask = (terms) => allocate({ asks: [{ id: 'a', resources: SIZE, ...terms }] })
const launch = (fields) => ask({ launch: { command: ['true'], ...fields } })
const job = (fields) => [
  'POST',
  `${MAIN}/apps`,
  { name: 'job', job: { launch: { command: ['true'] }, ...fields } },
]
const log = (chunks) => ['POST', `${MAIN}/nodes/n1/logs`, { chunks }]

// Each gives a call that holds that much, and the field that a refusal must name.
const CALLS = [
  ['idLength', 'name', (n) => ['POST', `${MAIN}/apps`, { name: 'x'.repeat(n) }]],
  ['idLength', 'node', (n) => ['PUT', `${MAIN}/nodes/${'x'.repeat(n)}`, { resources: SIZE }]],
  ['itemsPerCall', 'release', (n) => allocate({ release: names(n) })],
  [
    'nodesPerCall',
    'nodes',
    (n) => ['POST', `${MAIN}/nodes`, { nodes: names(n).map((id) => ({ id, resources: SIZE })) }],
  ],
  ['nodesPerCall', 'locality.nodes', (n) => ask({ locality: { nodes: names(n) } })],
  ['listPageItems', 'limit', (n) => ['GET', `${MAIN}/apps?limit=${n}`]],
  ['queues', 'queues', (n) => configure({ queues: keyed(n, {}) })],
  ['queueDepth', 'queues.q', (n) => configure(nested(n))],
  ['pools', 'pools', (n) => configure({ pools: keyed(n, {}) })],
  [
    'placementRules',
    'placement',
    (n) => configure({ placement: Array(n).fill({ queue: 'default' }) }),
  ],
  [
    'aclNames',
    'submit.users',
    (n) => configure({ queues: { q: { acl: { submit: { users: names(n) } } } } }),
  ],
  [
    'resourceNames',
    'resources',
    (n) => register({ resources: { ...SIZE, gpu: 1, ...keyed(n - 3, 1) } }),
  ],
  ['amount', 'resources.memory', (n) => register({ resources: { memory: n } })],
  ['durationMs', 'maxRuntime', (n) => ask({ maxRuntime: `${n}ms` })],
  ['labels', 'labels', (n) => register({ labels: keyed(n, 'x') })],
  ['labels', 'labels', (n) => ask({ labels: keyed(n, 'x') })],
  ['devicesPerNode', 'gpu', (n) => register({ resources: { gpu: n } })],
  ['askCount', 'count', (n) => ask({ count: n })],
  ['gangMembers', 'count', (n) => ask({ count: n, gang: true })],
  ['gangMembers', 'tasks', (n) => job({ tasks: n, gang: true })],
  ['priority', 'priority', (n) => ask({ priority: -n })],
  ['tags', 'tags', (n) => ask({ tags: names(n) })],
  ['jobTasks', 'tasks', (n) => job({ tasks: n })],
  ['jobRetries', 'retries', (n) => job({ retries: n })],
  ['launchArguments', 'command', (n) => launch({ command: names(n) })],
  ['launchArguments', 'env', (n) => launch({ env: keyed(n, 'x') })],
  ['launchTextLength', 'command[0]', (n) => launch({ command: ['x'.repeat(n)] })],
  ['launchPorts', 'ports', (n) => launch({ ports: names(n) })],
  ['groupsPerUser', 'groups', (n) => ['POST', '/v1/tokens', { role: 'user', groups: names(n) }]],
  ['logChunkBytes', 'data', (n) => log([chunk('c1', 'x'.repeat(n))])],
  ['logBatchChunks', 'chunks', (n) => log(Array(n).fill(chunk('c1', 'x')))],
]

test.each(CALLS)(
  '%s may be reached, and one more in %s is refused',
  async (limit, field, callOf) => {
    const admin = await service.tenant()
    await admin.submit()
    const refused = await admin.send(...callOf(LIMITS[limit] + 1))
    expect([refused.status, refused.body.detail]).toEqual([400, expect.stringContaining(field)])
    await admin.ok(...callOf(LIMITS[limit]))
  },
)

// One character beyond Latin-1 doubles the bytes of a whole reply on its way between objects.
const wide = (index) => `ő${index}`.padEnd(LIMITS.idLength, 'x')

test('a list of large items comes in shorter pages, and a reply too long to page is refused', async () => {
  const admin = await service.tenant()
  const devices = names(LIMITS.devicesPerNode).map(wide)
  const nodes = names(12).map((id) => ({ id, resources: { gpu: devices.length }, devices }))
  await admin.ok('POST', `${MAIN}/nodes`, { nodes })
  const first = await admin.ok('GET', `${MAIN}/nodes`)
  const second = await admin.ok('GET', `${MAIN}/nodes?cursor=${first.next}`)
  expect([...first.items, ...second.items].map(({ id }) => id)).toEqual(names(12))

  await admin.submit()
  const labels = keyed(LIMITS.labels, names(LIMITS.labels).map(wide))
  for (let seq = 1; seq <= 15; seq++) {
    const asks = [{ id: `a${seq}`, resources: { cpu: seq }, labels }]
    await admin.ok(...allocate({ seq, asks }))
  }
  expect(await admin.verdict('GET', `${MAIN}/demand`)).toBe('413 tooLarge')
})

test('metrics come whole, though they pass what one reply could hold', async () => {
  const long = 'q'.repeat(LIMITS.idLength)
  const config = { queues: { [long]: { queues: { [long]: { queues: keyed(3000, {}) } } } } }
  const admin = await service.tenant({}, config)
  await admin.register('n1')
  const { text } = await admin.send('GET', `${MAIN}/metrics`)
  expect(text.length).toBeGreaterThan(2 ** 25)
  expect(text.match(/^heddle_queue_rollbacks_total.* 0\n/gm)).toHaveLength(3000)
})

test.each([
  [job({ retries: -1 }), 'job.retries: must be at least 0'],
  [ask({ tags: names(17) }), 'asks[0].tags: must have at most 16 items'],
  [ask({ id: '' }), 'asks[0].id: must have at least 1 character'],
])('a bound is told in plain words (%#)', async (call, detail) => {
  const admin = await service.tenant()
  expect((await admin.send(...call)).body.detail).toBe(detail)
})
