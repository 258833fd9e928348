import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { freePort, type Sandbox } from '../support/serve.ts'

const KEYS = { accessKey: 'heddle', secretKey: 'heddle-test' }

/** Starts SeaweedFS on loopback with one bucket. Returns the variables that lead workerd to it. */
export async function startSeaweed(box: Sandbox, bucket: string) {
  const dir = join(box.dir, 'seaweed')
  mkdirSync(dir)
  const identities = [
    { name: 'heddle', credentials: [KEYS], actions: ['Admin', 'Read', 'Write', 'List'] },
    { name: 'anonymous', actions: ['Admin', 'Read', 'Write'] },
  ]
  writeFileSync(join(dir, 's3.json'), JSON.stringify({ identities }))
  const flags: Record<string, string | number> = {
    dir,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': 'false',
    'master.volumeSizeLimitMB': 64,
    'volume.max': 40,
    'volume.preStopSeconds': 0,
    'filer.localSocket': join(dir, 'filer.sock'),
    s3: 'true',
    's3.config': join(dir, 's3.json'),
    's3.localSocket': join(dir, 's3.sock'),
    's3.port.iceberg': 0,
  }
  for (const part of ['master', 'volume', 'filer', 's3']) {
    flags[`${part}.port`] = await freePort()
    flags[`${part}.port.grpc`] = await freePort()
  }
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`)
  const weed = box.spawn(['weed', 'server', ...args])

  // The first write makes the volumes, which takes longer than workerd would wait.
  const endpoint = `http://127.0.0.1:${flags['s3.port']}`
  const write = async () => {
    await fetch(`${endpoint}/${bucket}`, { method: 'PUT' })
    const { ok } = await fetch(`${endpoint}/${bucket}/first`, { method: 'PUT', body: 'x' })
    return ok ? 'ready' : weed.output()
  }
  await expect.poll(write, { timeout: 120_000, interval: 500 }).toBe('ready')
  return {
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: KEYS.accessKey,
    AWS_SECRET_ACCESS_KEY: KEYS.secretKey,
  }
}
