// How long each piece of work keeps the largest cluster from its other callers, on workerd.
import { setTimeout as sleep } from 'node:timers/promises'
import { quickFetch } from '../../src/cli/quick-fetch.ts'
import type { HeddleClient } from '../../src/client/index.ts'
import type { AllocateReply } from '../../src/protocol/apps.ts'
import { PING_MS } from '../../src/protocol/socket.ts'
import { Sandbox } from '../../test/support/serve.ts'
import { percentile, times } from '../workload.ts'
import { Fleet, Line, verify } from './line.ts'
import { expectOneLoad, LARGEST_CONFIG, LIMITED, loadLargest } from './scale.ts'

export type Hold = [what: string, medianMs: number, worstMs: number]

const REPEATS = 5
const LOST_NODES = 1000
const ARRAY_TASKS = 20_000
const VIEWS = [
  '/nodes?limit=1000&cursor=9000',
  '/apps?limit=1000&cursor=app-1001',
  '/apps?search=nothing',
  '/containers?limit=1000&cursor=c199000',
  '/queues?limit=1000',
  '/apps/app-1/explain',
  '/apps/app-1/timeline',
  '/node-map',
  '/demand',
  '/metrics',
  '/events?limit=1000',
  '/history?limit=1000',
  '/usage',
  '/usage?by=app',
  '/samples',
  '/ws/v1/cluster/nodes',
  '/ws/v1/cluster/apps',
  '/check',
]

async function openApp(client: HeddleClient): Promise<Line<AllocateReply>> {
  const { id, token } = await client.submit({ name: 'probe', queue: 'q0' })
  return Line.open(client, `/apps/${id}/allocate`, token)
}

/** The longest wait of an app master that polls without a pause while the work is done. */
async function longestWaitMs(probe: Line<AllocateReply>, work: Promise<unknown>): Promise<number> {
  let isDone = false
  let longestMs = 0
  const polling = (async (): Promise<void> => {
    while (!isDone) {
      const startMs = performance.now()
      await probe.call({})
      longestMs = Math.max(longestMs, performance.now() - startMs)
    }
  })()
  await work.finally(() => {
    isDone = true
  })
  await polling
  return longestMs
}

/** Left as bytes, so that the driver's own parsing does not count as a wait. */
async function view({ http, clusterPath }: HeddleClient, path: string): Promise<void> {
  const { url, token } = http.options
  const response = await fetch(url + clusterPath + path, {
    headers: { authorization: `Bearer ${token}` },
  })
  if (!response.ok) throw new Error(await response.text())
  await response.arrayBuffer()
}

/** Grants and releases that write enough facts to bring on a snapshot. */
async function churnToSnapshot(client: HeddleClient): Promise<void> {
  const line = await openApp(client)
  let reply = await line.call({})
  for (let seq = 1; seq <= 10_000; seq++) {
    reply = await line.call({
      seq,
      ack: reply.cursor,
      release: reply.events.flatMap((event) => (event.type === 'granted' ? event.container : [])),
      asks: [{ id: 'work', count: seq * 100, resources: { cpu: 1 } }],
    })
  }
  line.close()
}

/** From its submission until every node has been given its tasks. */
async function startArray(client: HeddleClient, fleet: Fleet): Promise<void> {
  const launches = fleet.launches + ARRAY_TASKS
  const job = { tasks: ARRAY_TASKS, resources: { cpu: 4 }, launch: { command: ['work'] } }
  await client.submit({ name: 'array', queue: 'q0', job })
  while (fleet.launches < launches && !fleet.failure) await sleep(100)
}

/** Every node's pings are read, and those that have fallen silent are lost with their containers. */
async function loseNodes(client: HeddleClient, fleet: Fleet): Promise<void> {
  fleet.silence(LOST_NODES)
  const node = `${2 * PING_MS}ms`
  await client.putCluster({ ...LARGEST_CONFIG, timeouts: { ...LARGEST_CONFIG.timeouts, node } })
  while ((await client.summary()).nodes.lost < LOST_NODES) await sleep(500)
}

export async function holds(): Promise<Hold[]> {
  const box = new Sandbox()
  const fleet = new Fleet()
  try {
    const serving = await box.serve([], LIMITED)
    await loadLargest(serving, fleet, true)
    const client = serving.client({ fetch: quickFetch })
    const probe = await openApp(client)
    const results: Hold[] = []
    const measure = async (
      what: string,
      work: () => Promise<unknown>,
      repeats = REPEATS,
    ): Promise<void> => {
      const waitsMs = []
      for (const _ of times(repeats, Number)) waitsMs.push(await longestWaitMs(probe, work()))
      waitsMs.sort((a, b) => a - b)
      results.push([what, percentile(waitsMs, 0.5), percentile(waitsMs, 1)])
    }
    await measure('Nothing', () => sleep(1000))
    for (const path of VIEWS) await measure(`GET ${path}`, () => view(client, path))
    await measure('Reconfiguration', () => client.putCluster(LARGEST_CONFIG))
    await measure('A million grants and their snapshot', () => churnToSnapshot(client), 3)
    await measure('An array of 20,000 tasks starting', () => startArray(client, fleet), 1)
    await measure('A thousand nodes lost at once', () => loseNodes(client, fleet), 1)
    probe.close()
    await verify(client)
    expectOneLoad(serving)
    return results
  } finally {
    fleet.close()
    await box.close()
  }
}
