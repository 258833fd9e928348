import { execFileSync } from 'node:child_process'
import { type Browser, chromium } from 'playwright-core'
import { type ClusterConfig, HeddleClient } from '../../src/client/index.ts'
import type { TestServer } from '../support/server.ts'

let tenants = 0

export function launchChromium(): Promise<Browser> {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim()
  return chromium.launch({ executablePath })
}

/** The admin of a new tenant, whose cluster has nothing in it. */
export async function emptyCluster(
  server: TestServer,
  config: ClusterConfig = {},
): Promise<HeddleClient> {
  const operator = new HeddleClient({ url: server.url, token: server.operatorToken })
  const { token } = await operator.createTenant({ name: `tenant-${++tenants}` })
  const admin = operator.with({ token })
  await admin.putCluster(config)
  return admin
}
