import { copyFileSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { build } from 'esbuild'
import pLimit from 'p-limit'
import type { HeddleClient } from '../../src/client/index.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { PING_MS } from '../../src/protocol/socket.ts'
import { builtPart } from '../../test/support/build.ts'
import { startServer, type TestServer } from '../../test/support/server.ts'
import { verify } from '../service/line.ts'
import { printTable } from '../table.ts'
import { times } from '../workload.ts'
import { Machine } from './machine.ts'
import {
  dollarsFor,
  MESSAGES_PER_REQUEST,
  MONTH_SECONDS,
  OBJECT_GIGABYTES,
  type Use,
} from './prices.ts'
import { atRate, cpuMs, newTenant, refuseFailures } from './rig.ts'

const TASKS_PER_SECOND = 10
const TASK = { runMs: 5000, logBytes: 1024 }
const SETTLE_MS = 15_000

/** An idle cluster wakes only once in a node's timeout, so it is watched this many times longer. */
const IDLE_WATCH_FACTOR = 6

type Load = 'idle' | 'busy: one array' | 'busy: a job a task'
type Counts = Record<string, number>

async function buildMeteredWorker(): Promise<string> {
  const built = builtPart('worker')
  const dir = mkdtempSync(join(tmpdir(), 'heddle-meter-'))
  copyFileSync(join(built, 'settings.json'), join(dir, 'settings.json'))
  await build({
    entryPoints: [join(import.meta.dirname, 'meter.ts')],
    outfile: join(dir, 'index.js'),
    alias: { 'built-worker': join(built, 'index.js') },
    external: ['cloudflare:*'],
    format: 'esm',
    bundle: true,
  })
  return dir
}

/** Deleting logs is billed too, a week later, so each reading first lets them expire. */
async function readMeter(server: TestServer): Promise<Counts> {
  const counts = await (await fetch(`${server.url}/meter`, { method: 'POST' })).json()
  return { ...(counts as Counts), cpuMs: cpuMs(server), atMs: performance.now() }
}

async function work(admin: HeddleClient, load: Load, seconds: number): Promise<void> {
  const job = { resources: { cpu: 1, memory: 1024 }, launch: { command: ['work'] } }
  const array = {
    tasks: TASKS_PER_SECOND * seconds,
    parallel: (TASKS_PER_SECOND * TASK.runMs) / 1000,
  }
  if (load === 'idle') await sleep(seconds * 1000)
  else if (load === 'busy: one array')
    await admin.submit({ name: 'work', job: { ...job, ...array } })
  else
    await atRate(TASKS_PER_SECOND, seconds, () => admin.submit({ name: 'work', job }), array.tasks)
}

async function measure(
  workerDir: string,
  nodes: number,
  load: Load,
  seconds: number,
): Promise<Use> {
  const server = await startServer({ workerDir, isOneIsolate: true })
  const fleet: Machine[] = []
  try {
    const admin = await newTenant(server, 'cost')
    await admin.putCluster({})
    await pLimit(8).map(times(nodes, Number), async (index) => {
      fleet.push(await Machine.join(admin, `n${index}`, TASK))
    })
    await sleep(SETTLE_MS)
    const before = await readMeter(server)
    await work(admin, load, seconds)
    const tasks = load === 'idle' ? 0 : TASKS_PER_SECOND * seconds
    const failed = (): Machine | undefined => fleet.find(({ failure }) => failure)
    while (fleet.reduce((sum, { exits }) => sum + exits, 0) < tasks && !failed()) await sleep(500)
    const after = await readMeter(server)
    if (failed()) throw failed()?.failure
    if ((await admin.summary()).nodes.running !== nodes) throw new Error('a node was lost')
    await verify(admin)
    refuseFailures(server)
    const since = (key: string): number => (after[key] ?? 0) - (before[key] ?? 0)
    const counted = Object.keys(after).map((key) => `${key} ${Math.round(since(key))}`)
    console.error(`${nodes} nodes, ${load}, ${tasks} tasks: ${counted.join(', ')}`)
    return monthOf(since, nodes, tasks, seconds)
  } finally {
    for (const machine of fleet) machine.vanish()
    await server.stop()
  }
}

function monthOf(
  since: (key: string) => number,
  nodes: number,
  tasks: number,
  seconds: number,
): Use {
  const monthly = (key: string): number => (since(key) * MONTH_SECONDS) / seconds
  // The runtime answers pings by itself, where the meter cannot see them.
  const pings = (nodes * MONTH_SECONDS * 1000) / PING_MS
  const keptLogBytes = (tasks / seconds) * TASK.logBytes * (LIMITS.logKeepMs / 1000)
  return {
    workerRequests: monthly('workerRequests'),
    workerCpuMs: monthly('cpuMs'),
    objectRequests:
      monthly('objectRequests') + (monthly('socketMessages') + pings) / MESSAGES_PER_REQUEST,
    gigabyteSeconds: (since('activeMs') / since('atMs')) * MONTH_SECONDS * OBJECT_GIGABYTES,
    rowsWritten: monthly('rowsWritten'),
    rowsRead: monthly('rowsRead'),
    storedGigabytes: (keptLogBytes > 0 ? LIMITS.logStoreBytes + LIMITS.eventBytes : 0) / 1e9,
  }
}

function rowOf(nodes: number, load: Load, use: Use): string[] {
  const { alone, further } = dollarsFor(use)
  const counts = [use.workerRequests, use.objectRequests, use.rowsWritten]
  return [
    `${nodes}`,
    load,
    ...counts.map((count) => (count / 1e6).toFixed(2)),
    Math.round(use.gigabyteSeconds).toLocaleString('en'),
    ...[alone, further].map((dollars) => `$${dollars.toFixed(2)}`),
  ]
}

/** Each row has a server of its own. Few busy ones run together, as a slow server shares commits. */
export async function cost(seconds = 60): Promise<void> {
  const workerDir = await buildMeteredWorker()
  const loads: Load[] = ['idle', 'busy: one array', 'busy: a job a task']
  const inTurn = pLimit(2)
  const rows = [10, 100, 1000].flatMap((nodes) =>
    loads.map(async (load) => {
      const use = await (load === 'idle'
        ? measure(workerDir, nodes, load, seconds * IDLE_WATCH_FACTOR)
        : inTurn(measure, workerDir, nodes, load, seconds))
      return rowOf(nodes, load, use)
    }),
  )
  const counted = ['Worker requests, M', 'Object requests, M', 'Rows written, M', 'Active, GB-s']
  printTable(
    ['Nodes', 'Load', ...counted, 'Bill', 'Each further cluster'],
    await Promise.all(rows).finally(() => rmSync(workerDir, { recursive: true })),
  )
}
