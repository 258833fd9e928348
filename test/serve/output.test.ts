import { expect, test, vi } from 'vitest'
import { Sandbox } from '../support/serve.ts'
import { heddleBin } from '../support/server.ts'

test('a terminal gets the greeting alone, and a file or journal the log of requests', async ({
  onTestFinished,
}) => {
  const box = new Sandbox()
  onTestFinished(() => box.close())
  const line = `exec '${process.execPath}' '${heddleBin()}' serve --port 0`
  const terminal = box.spawn(['script', '-qfec', line, '/dev/null'])
  // The first start makes a tenant and a cluster, by requests, before it greets.
  await vi.waitUntil(() => terminal.output().includes('heddle ui'), { timeout: 30_000 })
  await terminal.end('SIGTERM')
  expect(terminal.output()).toMatch(/^Heddle is serving at [^{]*$/)

  const piped = await box.serve(['--data', 'other'])
  expect(piped.output()).toContain('"route":"/v1/tenants"')
})
