import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeEach, expect, test } from 'vitest'
import { killUnderLoad } from '../../bench/durability/run.ts'
import { socketProtocols } from '../../src/protocol/socket.ts'
import { freePort, isUp, Sandbox, type Serving } from '../support/serve.ts'

let box: Sandbox
beforeEach(() => {
  box = new Sandbox()
})
afterEach(() => box.close())

const workerdPid = ({ process }: Serving) => Number(execFileSync('pgrep', ['-P', `${process.pid}`]))
const queuesOf = async (server: Serving) =>
  (await server.client({ retryForMs: 30_000 }).listQueues()).items.map(({ path }) => path)

test('once /healthz answers, other commands need no set-up, and secrets stay private', async () => {
  const port = await freePort()
  const data = join(box.dir, 'my data')
  const server = box.start(['serve', '--port', `${port}`, '--data', data])
  await expect.poll(() => isUp(`http://127.0.0.1:${port}`), { interval: 5 }).toBe(true)
  expect(await box.run(['queues'])).toEqual({ code: 0, output: expect.stringContaining('default') })

  expect(statSync(join(box.dir, '.config/heddle/login.json')).mode & 0o077).toBe(0)
  expect(statSync(join(data, 'objects')).mode & 0o077).toBe(0)
  for (const name of ['operator-token', 'signing-key', 'admin-token']) {
    const secret = readFileSync(join(data, name), 'utf8').trim()
    expect(statSync(join(data, name)).mode & 0o077).toBe(0)
    expect(server.output() + readFileSync(join(data, 'workerd.capnp'))).not.toContain(secret)
  }
})

test('a directory has one server, and SIGKILL leaves neither a lock nor an orphan', async () => {
  const first = await box.serve()
  await first.client().putCluster({ queues: { kept: {} } })
  const second = await box.run(['serve', '--port', '0'])
  expect(second).toEqual({ code: 1, output: expect.stringContaining('is locked') })
  expect(await isUp(first.url)).toBe(true)

  await first.end('SIGKILL')
  expect(await isUp(first.url)).toBe(false)
  expect(await queuesOf(await box.serve())).toContain('root.kept')
  expect((await box.run(['queues'])).output).toContain('kept')
})

test('a crashed workerd comes back on the same port, with its data', async () => {
  const server = await box.serve()
  await server.client().putCluster({ queues: { kept: {} } })
  process.kill(workerdPid(server), 'SIGKILL')
  await expect.poll(server.output).toContain('workerd ended (SIGKILL); starting it again')
  expect(await queuesOf(server)).toContain('root.kept')
})

test('it stops although a socket is open and a call waits', async () => {
  const server = await box.serve()
  const { token } = await server.client().registerNode('n1', { resources: { cpu: 1 } })
  const socket = new WebSocket(
    `${server.url}/v1/clusters/default/nodes/n1/sync`,
    socketProtocols(token),
  )
  await once(socket, 'open')
  socket.send('{"untilEvent": true}')
  const closed = once(socket, 'close')
  expect(await server.end('SIGTERM')).toBe(0)
  await closed
  expect(await isUp(server.url)).toBe(false)
})

test("the operator's token may come from the environment, and is then not stored", async () => {
  const server = await box.serve([], { HEDDLE_OPERATOR_TOKEN: 'mine' })
  const { items } = await server.client({ token: 'mine' }).listTenants()
  expect(items.map(({ name }) => name)).toEqual(['local'])
  expect(statSync(join(server.dataDir, 'operator-token'), { throwIfNoEntry: false })).toBeFalsy()
})

test('the memory limit reaches workerd, and a start that fails is final', async () => {
  const { code, output } = await box.run(['serve', '--port', '0'], {
    WORKERD_ISOLATE_MEMORY_MB: 'plenty',
  })
  expect(output).toMatch(/WORKERD_ISOLATE_MEMORY_MB[\s\S]*workerd did not start/)
  expect(code).toBe(1)
})

test('bad settings each get one line that says what to do', async () => {
  const server = await box.serve()
  const file = join(box.dir, 'signing-key')
  writeFileSync(file, 'k'.repeat(64))
  chmodSync(file, 0o644)
  const cases: [string[], Record<string, string>, RegExp][] = [
    [['--port', `${server.port}`], {}, /port is in use.*--port/],
    [['--port', '70000'], {}, /0 to 65535/],
    [['--data', file], {}, /cannot keep data in .*--data/],
    [['--data', '/proc/heddle'], {}, /cannot keep data in .*--data/],
    [['--data', box.dir], {}, /signing-key is open to every user.*chmod/],
    [[], { HEDDLE_SIGNING_KEY: 'short' }, /HEDDLE_SIGNING_KEY must have 32/],
    [['--peer-address', '127.0.0.1:0'], {}, /give both --bucket/],
  ]
  for (const [args, env, message] of cases) {
    const { code, output } = await box.run(
      ['serve', '--port', '0', '--data', 'other', ...args],
      env,
    )
    expect({ code, lines: output.trim().split('\n') }).toEqual({
      code: 1,
      lines: [expect.stringMatching(message)],
    })
  }
})

test('SIGKILLs under load lose nothing that was acknowledged', async () => {
  const report = await killUnderLoad(4)
  expect(report.faults).toEqual([])
  expect(report.interruptedCalls).toBeGreaterThan(0)
  expect(report.grants).toBeGreaterThan(0)
})
