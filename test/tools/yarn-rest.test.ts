import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterEach, beforeEach, expect, test } from 'vitest'
import { CONTAINER, NODE } from '../../bench/yarn/oracle/trials.ts'
import { runOnYarn } from '../../bench/yarn/oracle/yarn.ts'
import { startLab } from '../yarn/rest-cluster.ts'
import { SAMPLES } from '../yarn/support.ts'

let lab: Awaited<ReturnType<typeof startLab>>
beforeEach(async () => {
  lab = await startLab()
})
afterEach(() => lab.server.stop())

test('yarn-api-client, unmodified, reads the cluster and changes an app', async () => {
  // Room for the app that the client moves there.
  await lab.lab('PUT', '', { queues: { prod: { guarantee: '40%' }, dev: { queues: { eng: {} } } } })
  const script = join(import.meta.dirname, 'yarn-client.py')
  const token = await lab.tokenFor({ role: 'user', user: 'ann' })
  const { stdout } = await promisify(execFile)('python3', [script, lab.server.url, token])
  expect(JSON.parse(stdout)).toMatchObject({
    state: 'STARTED',
    allocatedMB: 3072,
    partition: { capacity: 40, absoluteUsedCapacity: 3 },
    statistics: { appStatInfo: { statItem: [{ state: 'RUNNING', count: 3 }] } },
    name: 'etl',
    nodes: ['n1'],
    containers: 3,
    before: { state: 'RUNNING' },
    after: { priority: 7, queue: 'root.dev.eng', state: 'KILLED' },
  })
})

/** Each field with its type, such as `apps.app[].id string`. A queue's depth is left out. */
function fieldsOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`))
  if (typeof value !== 'object' || value === null) {
    return [`${path.replace(/(\.queues\.queue\[\])+/, '.queues.queue[]').slice(1)} ${typeof value}`]
  }
  return Object.entries(value).flatMap(([key, entry]) => fieldsOf(entry, `${path}.${key}`))
}

const OF_APP = ['', '/state', '/queue', '/priority'].map((view) => `apps/{app}${view}`)
const VIEWS = ['info', 'metrics', 'scheduler', 'apps', 'appstatistics', 'nodes', 'nodes/{node}']

test("every field has the name and type that it has in a real ResourceManager's reply", async () => {
  const rest = [...VIEWS, ...OF_APP]
  const id = (await lab.lab('GET', '/ws/v1/cluster/apps?name=etl')).body.apps.app[0].id
  const ours = new Map<string, Set<string>>()
  for (const path of rest) {
    const { body } = await lab.lab(
      'GET',
      `/ws/v1/cluster/${path.replace('{app}', id).replace('{node}', 'n1')}`,
    )
    ours.set(path, new Set(fieldsOf(body)))
  }
  const apps = [{ user: 'ann', groups: ['data'], queue: 'root.prod.etl', count: 3, ...CONTAINER }]
  const file = join(SAMPLES, 'weights.txt')
  const [yarn] = runOnYarn([{ file, fair: false, site: {}, nodes: [NODE], apps, rest }])
  for (const [path, fields] of ours) {
    const theirs = new Set(fieldsOf(yarn?.rest?.[path]))
    expect(fields.size).toBeGreaterThan(0)
    expect
      .soft(
        [...fields].filter((field) => !theirs.has(field)),
        path,
      )
      .toEqual([])
  }
})
