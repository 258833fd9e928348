import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterEach, beforeEach, expect, test } from 'vitest'
import { Sandbox } from '../support/serve.ts'

let box: Sandbox
let loginPath: string
beforeEach(() => {
  box = new Sandbox()
  loginPath = join(box.dir, '.config/heddle/login.json')
})
afterEach(() => box.close())

const savedLogin = () => JSON.parse(readFileSync(loginPath, 'utf8'))

test('a login to another service is kept', async () => {
  const login = { url: 'http://127.0.0.1:1', token: 'theirs', cluster: 'lab' }
  mkdirSync(dirname(loginPath), { recursive: true })
  writeFileSync(loginPath, JSON.stringify(login))
  const server = await box.serve()
  expect(savedLogin()).toEqual(login)
  await expect.poll(server.output).toContain(`export HEDDLE_URL=${server.url}`)
})

test('the login stays with a local service while it runs, and then passes to the next', async () => {
  const first = await box.serve(['--data', 'first'])
  await (await box.serve(['--data', 'second'])).end('SIGTERM')
  expect(savedLogin().url).toBe(first.url)
  await first.end('SIGTERM')
  const second = await box.serve(['--data', 'second'])
  expect(savedLogin().url).toBe(second.url)
})

test('after logging out, each refusal names the file with the token that it needs', async () => {
  const { url, dataDir } = await box.serve(['--data', 'my data'])
  const { output } = await box.run(['logout'])
  expect((await box.run(['ps'])).output).toContain('admin-token')
  expect((await box.run(['login', url])).output).toContain('admin-token')
  expect(output).toContain(`heddle login ${url} < '${dataDir}/admin-token'`)

  const HEDDLE_TOKEN = readFileSync(join(dataDir, 'admin-token'), 'utf8')
  expect((await box.run(['login', url], { HEDDLE_TOKEN })).output).toContain('(admin)')
  expect((await box.run(['tenant'])).output).toContain('operator-token')
})

test('a user id with no name gets a service, as its admin', async () => {
  writeFileSync(
    join(box.dir, 'nameless.cjs'),
    "require('node:os').userInfo = () => { throw new Error('ENOENT') }",
  )
  const server = await box.serve([], { NODE_OPTIONS: '--require ./nameless.cjs' })
  expect(await server.client().whoami()).toMatchObject({ user: 'admin' })
})

test('a lost admin token is replaced, and the cluster is left as it was', async () => {
  const server = await box.serve()
  await server.client().putCluster({ queues: { kept: {} } })
  await server.end('SIGTERM')
  rmSync(join(server.dataDir, 'admin-token'))
  rmSync(loginPath)
  await box.serve()
  expect((await box.run(['queues'])).output).toContain('kept')
})
