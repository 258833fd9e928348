import { isDeepStrictEqual } from 'node:util'
import pLimit from 'p-limit'
import { type HeddleClient, isRefusal } from '../../src/client/index.ts'
import { startServer } from '../../test/support/server.ts'
import { verify } from '../service/line.ts'
import { printTable } from '../table.ts'
import { NODE, percentile, times } from '../workload.ts'
import { atRate, newTenant, processMb, refuseFailures } from './rig.ts'

const TENANTS = 100
const CLUSTERS_PER_TENANT = 10
const RATE_QUOTA = 10
const FLOODING_CALLERS = 32
const CALLS_PER_SECOND = 20

interface Site {
  client: HeddleClient
  /** In its node's, app's and command's names, so that a mix-up of clusters shows. */
  mark: string
  tasks: number
}

/** Leaves a job launched on the cluster's one node. */
async function start({ client, mark, tasks }: Site): Promise<void> {
  await client.putCluster({ timeouts: { node: '1h', launch: '1h' } })
  await client.registerNode(mark, { resources: NODE })
  await client.submit({ name: mark, job: { tasks, launch: { command: [mark] } } })
}

async function finish({ client, mark, tasks }: Site): Promise<void> {
  const { events, cursor } = await client.sync(mark)
  const containers = events.map(({ container: id }) => ({
    id,
    state: 'exited' as const,
    exitCode: 0,
  }))
  await client.sync(mark, { ack: cursor, containers })
  const found = {
    commands: events.map((event) => event.type === 'launch' && event.command[0]),
    nodes: (await client.listNodes()).items.map(({ id }) => id),
    apps: (await client.listApps()).items.map(({ name, state }) => [name, state]),
  }
  const wanted = { commands: times(tasks, () => mark), nodes: [mark], apps: [[mark, 'succeeded']] }
  if (!isDeepStrictEqual(found, wanted)) throw new Error(`${mark} has ${JSON.stringify(found)}`)
  await verify(client)
}

/** Every tenant uses the same names for its clusters, and the server is killed half way. */
export async function clusters(): Promise<void> {
  const server = await startServer({ env: { WORKERD_ISOLATE_MEMORY_MB: '128' } })
  const limit = pLimit(16)
  try {
    const admins = await limit.map(times(TENANTS, Number), (n) => newTenant(server, `t${n}`))
    const sites = admins.flatMap((admin, tenant) =>
      times(CLUSTERS_PER_TENANT, (cluster) => ({
        client: admin.with({ cluster: `c${cluster}` }),
        mark: `t${tenant}-c${cluster}`,
        tasks: 1 + ((tenant + cluster) % 7),
      })),
    )
    const startMs = performance.now()
    await limit.map(sites, start)
    // Once more and quickly, so that they are in memory together.
    await pLimit(64).map(sites, ({ client }) => client.summary())
    const memoryMb = processMb(server)
    await server.restart()
    await limit.map(sites, finish)
    refuseFailures(server)
    const seconds = ((performance.now() - startMs) / 1000).toFixed(0)
    console.log(`${sites.length} clusters of ${TENANTS} tenants each ran a job across a SIGKILL.`)
    console.log(`All were correct, in ${seconds} s. The server took ${memoryMb.toFixed(0)} MB.`)
  } finally {
    await server.stop()
  }
}

/** Each call is a write. Any failure ends the benchmark. */
async function timeCalls(client: HeddleClient, seconds: number): Promise<string[]> {
  const tookMs: number[] = []
  await atRate(CALLS_PER_SECOND, seconds, async (index) => {
    const startMs = performance.now()
    await client.submit({ name: `app ${index}` })
    tookMs.push(performance.now() - startMs)
  })
  tookMs.sort((a, b) => a - b)
  return [`${tookMs.length}`, ...[0.5, 0.99].map((part) => percentile(tookMs, part).toFixed(1))]
}

async function callFlatOut(client: HeddleClient, seconds: number): Promise<[number, number]> {
  const endMs = performance.now() + seconds * 1000
  let [served, refused] = [0, 0]
  const caller = async (): Promise<void> => {
    while (performance.now() < endMs) {
      try {
        await client.submit({ name: 'flood' })
        served++
      } catch (error) {
        if (!isRefusal(error, 'rateLimited')) throw error
        refused++
      }
    }
  }
  await Promise.all(times(FLOODING_CALLERS, caller))
  return [served, refused]
}

export async function flood(seconds = 30): Promise<void> {
  const server = await startServer()
  try {
    const calm = await newTenant(server, 'calm')
    const noisy = await newTenant(server, 'noisy', { requestsPerSecond: RATE_QUOTA })
    for (const client of [calm, noisy]) await client.putCluster({})
    await timeCalls(calm, 2)
    const alone = await timeCalls(calm, seconds)
    const [beside, [served, refused]] = await Promise.all([
      timeCalls(calm, seconds),
      callFlatOut(noisy, seconds),
    ])
    printTable(
      ['The other tenant', 'Calls, all served', 'Median, ms', 'p99, ms'],
      [
        ['alone', ...alone],
        ['beside the flood', ...beside],
      ],
    )
    console.log(
      `The flood, with a quota of ${RATE_QUOTA} a second: ${served} served, ${refused} got 429.`,
    )
    if (refused === 0 || served > RATE_QUOTA * (seconds + 2))
      throw new Error('the quota did not hold')
    await verify(calm)
    refuseFailures(server)
  } finally {
    await server.stop()
  }
}
