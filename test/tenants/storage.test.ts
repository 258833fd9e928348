import { globSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { deserialize, serialize } from 'node:v8'
import { expect, test } from 'vitest'
import { chunk, MAIN, startWork, textOf, useService } from './support.ts'

const service = useService()

/** Rewrites the format number in the one object of each kind, as another release would. */
async function restartWithFormat(format: number) {
  await service.server.kill()
  for (const file of globSync(
    join(service.server.dataDir, 'objects/*-{Tenant,Log}Object/*.sqlite'),
  )) {
    if (file.endsWith('metadata.sqlite')) continue
    const database = new DatabaseSync(file)
    for (const { key, value } of database.prepare('SELECT * FROM _cf_KV').all()) {
      const changed = serialize({ ...deserialize(value as Uint8Array), format })
      database.prepare('UPDATE _cf_KV SET value = ? WHERE key = ?').run(changed, key!)
    }
    database.close()
  }
  await service.server.restart()
}

test('a tenant and logs in a newer format are refused clearly, and left as they are', async () => {
  const { admin, app, node, container } = await startWork(await service.tenant())
  const write = (text: string, offset: number) =>
    node.verdict('POST', `${MAIN}/nodes/n1/logs`, { chunks: [chunk(container, text, offset)] })
  await write('kept', 0)

  await restartWithFormat(2)
  const { body } = await admin.send('POST', '/v1/tokens', { role: 'user' })
  expect(body).toMatchObject({
    code: 'storageUnreadable',
    detail: expect.stringContaining('upgrade'),
  })
  expect(await write('lost', 4)).toBe('500 storageUnreadable')
  // Routine calls never pass through the tenant's object, so they go on.
  expect(await node.verdict('POST', `${MAIN}/nodes/n1/sync`, {})).toBe('200')
  await admin.submit()

  await restartWithFormat(1)
  expect((await admin.ok('GET', '/v1/tokens')).items).toHaveLength(3)
  expect(textOf(await admin.ok('GET', `${MAIN}/apps/${app.id}/logs`))).toBe('kept')
})

test('a deletion that a crash cuts short finishes by itself', async () => {
  const admin = await service.tenant()
  const config = { queues: { 'half-deleted': {} } }
  await Promise.all(
    Array.from({ length: 40 }, (_, index) => admin.ok('PUT', `/v1/clusters/c${index}`, config)),
  )
  const path = `/v1/tenants/${admin.id}`
  const deletion = service.operator.send('DELETE', path).catch(() => undefined)
  await expect
    .poll(() => admin.verdict('GET', '/v1/whoami'), { interval: 1 })
    .toBe('401 tokenRevoked')
  await service.server.restart()
  await deletion
  await expect
    .poll(() => service.operator.verdict('GET', path), { interval: 250 })
    .toBe('404 notFound')
  expect(service.stores('half-deleted')).toBe(false)
})
