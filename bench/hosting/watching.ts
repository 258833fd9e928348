// What an open dashboard and a scraper cost a large, full cluster. One thread serves a cluster, so
// the part of that thread which they take is what its scheduling loses. Needs Chromium.
import { setTimeout as sleep } from 'node:timers/promises'
import type { HeddleClient } from '../../src/client/index.ts'
import { emptyCluster, launchChromium } from '../../test/browser/launch.ts'
import { startServer } from '../../test/support/server.ts'
import { equalQueues } from '../workload.ts'
import { cpuMs } from './rig.ts'

const SCRAPE_EVERY_MS = 15_000
const NODES = 10_000
const QUEUES = 200
const PAGES = ['overview', 'queues', 'nodes', 'apps', 'apps/app-1', 'usage', 'events']

/** Ten containers on each node, and a fifth as many again pending. */
async function fill(admin: HeddleClient, nodes: number): Promise<void> {
  for (let first = 0; first < nodes; first += 1000) {
    const ids = Array.from({ length: Math.min(1000, nodes - first) }, (_, index) => first + index)
    await admin.registerNodes(
      ids.map((id) => ({ id: `node-${id}`, resources: { cpu: 40, memory: '160Gi' } })),
    )
  }
  for (let index = 0; index < nodes / 10; index++) {
    const { id } = await admin.submit({
      name: `app ${index}`,
      queue: `q${index % QUEUES}`,
      user: `user${index % 70}`,
    })
    const asks = [{ id: 'workers', count: 120, resources: { cpu: 4, memory: '8Gi' } }]
    const { cursor } = await admin.allocate(id, { seq: 1, asks })
    await admin.allocate(id, { ack: cursor })
  }
}

export async function watching(seconds = 60): Promise<void> {
  const server = await startServer()
  const browser = await launchChromium()
  let scraper: NodeJS.Timeout | undefined
  try {
    const admin = await emptyCluster(server, {
      ...equalQueues(QUEUES),
      timeouts: { node: '1d', app: '1d', launch: '1d' },
    })
    await fill(admin, NODES)
    const { containers } = await admin.summary()
    console.log(
      `${NODES} nodes, ${QUEUES} queues, ${containers.live} containers, ${containers.pending} pending`,
    )
    scraper = setInterval(() => admin.metrics(), SCRAPE_EVERY_MS)
    const page = await browser.newPage()
    for (const path of PAGES) {
      const { code } = await admin.createSignInCode()
      await page.goto(`${server.url}/#/default/${path}?code=${code}`)
      await page.locator('main .card').first().waitFor()
      const [startedAtMs, startCpuMs] = [performance.now(), cpuMs(server)]
      await sleep(seconds * 1000)
      const share = (cpuMs(server) - startCpuMs) / (performance.now() - startedAtMs)
      console.log(`${path.padEnd(12)} ${(100 * share).toFixed(2)}% of the server's thread`)
    }
  } finally {
    clearInterval(scraper)
    await browser.close()
    await server.stop()
  }
}
