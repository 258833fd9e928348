import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { Witness, WitnessedApp } from '../../bench/durability/witness.ts'
import { HeddleClient } from '../../src/client/index.ts'
import { startServer } from '../support/server.ts'

test('the judge of the crash benchmarks notices a server that lost a grant', async () => {
  const server = await startServer()
  onTestFinished(server.stop)
  const operator = new HeddleClient({ url: server.url, token: server.operatorToken })
  const admin = operator.with(await operator.createTenant({ name: 'lab' }))
  await admin.putCluster({})
  await admin.registerNode('n1', { resources: { cpu: 2 } })
  const witness = new Witness()
  const app = new WitnessedApp(admin, await admin.submit({ name: 'app' }), witness)
  const [objects, backup] = [join(server.dataDir, 'objects'), join(server.dataDir, 'backup')]
  await server.kill()
  cpSync(objects, backup, { recursive: true })
  await server.restart()

  await app.change({ asks: [{ id: 'one', resources: { cpu: 1 } }] })
  await witness.audit(admin)
  expect(witness.faults).toEqual([])

  await server.kill()
  rmSync(objects, { recursive: true })
  cpSync(backup, objects, { recursive: true })
  await server.restart()
  await witness.audit(admin)
  expect(witness.faults).toEqual([
    expect.stringContaining('should be on n1'),
    'the service counts 0 grants, and its callers 1',
  ])
  await expect(app.change({ asks: [{ id: 'one', count: 2 }] })).rejects.toMatchObject({
    status: 409,
  })
})
