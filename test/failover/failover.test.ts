import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { type AddressInfo, connect, createServer } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { expect, onTestFinished, test } from 'vitest'
import { AppMaster, allPages, HeddleClient, type MasterEvent } from '../../src/client/index.ts'
import { Sandbox } from '../support/serve.ts'
import { startSeaweed } from './seaweed.ts'

const TASKS = 12
const SLOTS = 4
const PATIENT = { timeout: 120_000, interval: 250 }
const secret = () => randomBytes(32).toString('hex')

/** Stands for a load balancer: each new connection goes to `target.port`. */
async function startBalancer(target: { port: number }) {
  const server = createServer((socket) => {
    pipeline(socket, connect(target.port, '127.0.0.1'), socket, () => {})
  }).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}

test('agents and app masters carry on through the other instance when the owner is killed', async () => {
  const box = new Sandbox()
  onTestFinished(() => box.close())
  const env = {
    ...(await startSeaweed(box, 'heddle')),
    HEDDLE_OPERATOR_TOKEN: secret(),
    HEDDLE_SIGNING_KEY: secret(),
    WORKERD_CLUSTER_KEY: secret(),
  }
  const startInstance = (data: string) =>
    box.serve(
      ['--data', data, '--bucket', 's3://heddle/test', '--peer-address', '127.0.0.1:0'],
      env,
    )

  // An object lives where it was first called, so the first instance owns them all.
  const owner = await startInstance('owner')
  const target = { port: owner.port }
  const url = await startBalancer(target)
  const operator = new HeddleClient({ url, token: env.HEDDLE_OPERATOR_TOKEN })
  const { token } = await operator.createTenant({ name: 'lab' })
  const admin = operator.with({ token, retryForMs: PATIENT.timeout })
  // Shorter than workerd's 20 s lease, so the outage alone would expire every node and app.
  await admin.putCluster({ timeouts: { node: '12s', app: '12s' } })
  const survivor = await startInstance('survivor')

  for (const [name, through] of Object.entries({ balanced: url, forwarded: survivor.url })) {
    const flags = ['--name', name, '--work-dir', join(box.dir, name), '--cpu', `${SLOTS / 2}`]
    box.start(['agent', ...flags], { HEDDLE_URL: through, HEDDLE_TOKEN: token })
  }
  await expect.poll(async () => (await admin.summary()).nodes.running).toBe(2)

  const shared = join(box.dir, 'shared')
  mkdirSync(shared)
  chmodSync(shared, 0o777)
  const script =
    'echo $HEDDLE_CONTAINER >> "$0/ran"; until [ -e "$0/$1" ]; do sleep 0.2; done; exit 7'
  const master = await AppMaster.submit(admin, { name: 'survivor' })
  const ask = (id: string, count: number) => {
    const launch = { command: ['sh', '-c', script, shared, id] }
    master.ask({ id, count, resources: { cpu: 1, memory: 64 }, launch })
  }
  ask('outlasting', 2)
  ask('ending', TASKS - 2)
  const heard: MasterEvent[] = []
  const heardOf = (type: string) => heard.filter((event) => event.type === type)
  const listening = (async () => {
    for await (const event of master.events()) heard.push(event)
  })()
  await expect.poll(() => heardOf('started').length).toBe(SLOTS)
  const revoked = await admin.createToken({ role: 'viewer' })
  await admin.revokeToken(revoked.id)

  await owner.end('SIGKILL')
  target.port = survivor.port
  // Some tasks end while no instance has the cluster; two run on through the whole outage.
  writeFileSync(join(shared, 'ending'), '')
  await expect.poll(() => heardOf('finished').length, PATIENT).toBe(TASKS - 2)
  const tookOverAtMs = Date.now()
  const lastSeen = async () =>
    Math.min(...(await admin.listNodes()).items.map((node) => node.lastSeenAt))
  await expect.poll(lastSeen, PATIENT).toBeGreaterThan(tookOverAtMs + 12_000)
  writeFileSync(join(shared, 'outlasting'), '')
  await expect.poll(() => heardOf('finished').length, PATIENT).toBe(TASKS)
  expect((await master.finish('succeeded')).state).toBe('succeeded')
  await listening

  const granted = heardOf('granted').map(({ container }) => container)
  expect(new Set(granted).size).toBe(TASKS)
  expect(readFileSync(join(shared, 'ran'), 'utf8').trim().split('\n').sort()).toEqual(
    granted.sort(),
  )
  for (const end of heardOf('finished'))
    expect(end).toMatchObject({ reason: 'exited', exitCode: 7 })
  expect(await allPages((page) => admin.listNodes({ ...page, state: 'running' }))).toHaveLength(2)
  await expect(admin.with(revoked).summary()).rejects.toMatchObject({ code: 'tokenRevoked' })
  expect(await admin.check()).toEqual({ ok: true, violations: [] })
})
