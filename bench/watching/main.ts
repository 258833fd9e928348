// Usage: npm run bench:watching -- [--nodes N] [--seconds N] [PAGE…]
// What an open dashboard and a scraper cost a large, full cluster. One thread serves a cluster, so
// the part of that thread which they take is what its scheduling loses. Needs Chromium and Linux.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import type { HeddleClient } from '../../src/client/index.ts'
import { emptyCluster, launchChromium } from '../../test/browser/launch.ts'
import { startServer } from '../../test/support/server.ts'

const SCRAPE_EVERY_MS = 15_000
const QUEUES = 200
const PAGES = ['overview', 'queues', 'nodes', 'apps', 'apps/app-1', 'usage', 'events']

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    nodes: { type: 'string', default: '10000' },
    seconds: { type: 'string', default: '60' },
  },
})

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

function cpuMs(pid: number | undefined): number {
  return Number(readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ')[0]) / 1e6
}

const server = await startServer()
const browser = await launchChromium()
let scraper: NodeJS.Timeout | undefined
try {
  const queues = Object.fromEntries(Array.from({ length: QUEUES }, (_, index) => [`q${index}`, {}]))
  const admin = await emptyCluster(server, {
    queues,
    timeouts: { node: '1d', app: '1d', launch: '1d' },
  })
  await fill(admin, Number(values.nodes))
  const { containers } = await admin.summary()
  console.log(
    `${values.nodes} nodes, ${QUEUES} queues, ${containers.live} containers, ${containers.pending} pending`,
  )
  scraper = setInterval(() => admin.metrics(), SCRAPE_EVERY_MS)
  const page = await browser.newPage()
  for (const path of positionals.length > 0 ? positionals : PAGES) {
    const { code } = await admin.createSignInCode()
    await page.goto(`${server.url}/#/default/${path}?code=${code}`)
    await page.locator('main .card').first().waitFor()
    const [startedAtMs, startCpuMs] = [performance.now(), cpuMs(server.pid())]
    await sleep(Number(values.seconds) * 1000)
    const share = (cpuMs(server.pid()) - startCpuMs) / (performance.now() - startedAtMs)
    console.log(`${path.padEnd(12)} ${(100 * share).toFixed(2)}% of the server's thread`)
  }
} finally {
  clearInterval(scraper)
  await browser.close()
  await server.stop()
}
