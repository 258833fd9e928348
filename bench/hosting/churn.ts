import { once } from 'node:events'
import { globSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { WebSocket } from 'ws'
import type { HeddleClient } from '../../src/client/index.ts'
import { freePort } from '../../test/support/serve.ts'
import { startServer, type TestServer } from '../../test/support/server.ts'
import { verify } from '../service/line.ts'
import { printTable } from '../table.ts'
import { containerOf, equalQueues, times } from '../workload.ts'
import { Machine } from './machine.ts'
import { atRate, cpuMs, newTenant, processMb, refuseFailures } from './rig.ts'

const MACHINES = 60
const QUEUES = 10
/** Enough, with long names, to bring history to its limits of size within the first half. */
const APPS_PER_SECOND = 14
const CONTAINERS_PER_APP = 100
const JOBS_PER_SECOND = 2
const TASK = { runMs: 2000, logBytes: 2048 }
const TASKS_PER_JOB = 2
const LOG_SECONDS = 120
const STEPS = 10
/** How far the last step may lie above the highest of the three before it. */
const SLACK = 1.05

type Sample = Record<'heapMb' | 'processMb' | 'clusterMb' | 'logsMb', number>

function labelOf(index: number): { name: string; queue: string; user: string } {
  return {
    name: `work ${index} `.padEnd(256, '…'),
    queue: `q${index % QUEUES}`,
    user: `user ${index} `.padEnd(256, '…'),
  }
}

/** Most end well. Some are killed, and some are abandoned with their events unread. */
async function runApp(admin: HeddleClient, index: number): Promise<void> {
  const { id } = await admin.submit(labelOf(index))
  const asks = [{ id: `ask ${index}`, count: CONTAINERS_PER_APP, resources: { cpu: 0.1 } }]
  await admin.allocate(id, { seq: 1, asks })
  if (index % 50 === 0) return
  await (index % 10 === 0 ? admin.killApp(id) : admin.finishApp(id, 'succeeded'))
}

async function runJob(admin: HeddleClient, index: number): Promise<void> {
  const launch = { command: ['work'], env: { PAYLOAD: `${index}`.padEnd(1024, 'x') } }
  const job = { launch, tasks: TASKS_PER_JOB, resources: containerOf(index), lostAfter: '0s' }
  const { id } = await admin.submit({ ...labelOf(index), job })
  if (index % 20 !== 0) return
  const { state, submittedAt } = await admin.waitForApp(id)
  const { chunks } = await admin.readLogs(id)
  // A task that keeps landing on machines that vanish may outlast the other's log.
  const mayHaveExpired = Date.now() - submittedAt > LOG_SECONDS * 1000
  if (state !== 'succeeded' || chunks.length < (mayHaveExpired ? 1 : TASKS_PER_JOB)) {
    throw new Error(`${id} ended as ${state}, with ${chunks.length} pieces of log`)
  }
}

/** The oldest vanishes, is found lost and is removed; one with a new name takes its place. */
async function replaceMachine(admin: HeddleClient, fleet: Machine[], index: number): Promise<void> {
  const oldest = fleet.shift() as Machine
  oldest.vanish()
  if (oldest.failure) throw oldest.failure
  fleet.push(await Machine.join(admin, `n${MACHINES + index}`, TASK))
  do await sleep(35_000)
  while ((await admin.getNode(oldest.id)).state !== 'lost')
  await admin.removeNode(oldest.id)
}

function storedMb({ dataDir }: TestServer, className: string): number {
  const files = globSync(join(dataDir, 'objects', `*-${className}`, '*.sqlite*'))
  return files.reduce((sum, file) => sum + statSync(file).size, 0) / 2 ** 20
}

async function heapMb(inspector: WebSocket): Promise<number> {
  inspector.send(JSON.stringify({ id: 1, method: 'Runtime.getHeapUsage' }))
  const [reply] = await once(inspector, 'message')
  return JSON.parse(reply).result.usedSize / 2 ** 20
}

/** No collection is forced, so a step's lowest reading of the heap is the nearest to what is live. */
async function watch(server: TestServer, inspector: WebSocket, seconds: number): Promise<Sample[]> {
  const samples: Sample[] = []
  for (let step = 0; step < STEPS; step++) {
    const heaps: number[] = []
    for (const endMs = Date.now() + (seconds * 1000) / STEPS; Date.now() < endMs; await sleep(500))
      heaps.push(await heapMb(inspector))
    samples.push({
      heapMb: Math.min(...heaps),
      processMb: processMb(server),
      clusterMb: storedMb(server, 'ClusterObject'),
      logsMb: storedMb(server, 'LogObject'),
    })
    console.error(`step ${step + 1} of ${STEPS}:`, JSON.stringify(samples.at(-1)))
  }
  return samples
}

function report(samples: Sample[], seconds: number): void {
  printTable(
    ['Minute', 'Heap, MB', 'Process, MB', 'Cluster on disk, MB', 'Logs on disk, MB'],
    samples.map((sample, step) =>
      [((step + 1) * seconds) / 60 / STEPS, ...Object.values(sample)].map((n) => n.toFixed(1)),
    ),
  )
  for (const [key, last] of Object.entries(samples.at(-1) as Sample)) {
    const before = Math.max(...samples.slice(-4, -1).map((sample) => sample[key as keyof Sample]))
    const earlier = Math.max(...samples.slice(-6, -3).map((sample) => sample[key as keyof Sample]))
    if (last <= SLACK * Math.min(before, earlier)) continue
    console.log(`${key} has not levelled.`)
    process.exitCode = 1
  }
}

export async function churn(seconds = 1200): Promise<void> {
  const inspectorAddress = `127.0.0.1:${await freePort()}`
  const server = await startServer({
    env: { WORKERD_ISOLATE_MEMORY_MB: '128' },
    isOneIsolate: true,
    extraArgs: ['--inspector-addr', inspectorAddress],
  })
  const fleet: Machine[] = []
  try {
    const admin = await newTenant(server, 'churn', { logSeconds: LOG_SECONDS })
    await admin.putCluster({ ...equalQueues(QUEUES), timeouts: { node: '30s', app: '30s' } })
    fleet.push(...(await Promise.all(times(MACHINES, (n) => Machine.join(admin, `n${n}`, TASK)))))
    const targets = await (await fetch(`http://${inspectorAddress}/json`)).json()
    const inspector = new WebSocket(
      (targets as [{ webSocketDebuggerUrl: string }])[0].webSocketDebuggerUrl,
    )
    await once(inspector, 'open')
    const [samples, apps, jobs, machines] = await Promise.all([
      watch(server, inspector, seconds),
      atRate(APPS_PER_SECOND, seconds, (index) => runApp(admin, index), APPS_PER_SECOND),
      atRate(JOBS_PER_SECOND, seconds, (index) => runJob(admin, index), 16),
      atRate(0.5, seconds, (index) => replaceMachine(admin, fleet, index)),
      atRate(1 / 15, seconds, () => Promise.all([admin.metrics(), admin.listApps()])),
    ])
    await verify(admin)
    refuseFailures(server)
    const loads = server.output().match(/"event":"loaded"/g)?.length
    if (loads !== 1) throw new Error(`the cluster was loaded ${loads} times`)
    report(samples, seconds)
    const share = ((cpuMs(server) / (seconds * 1000)) * 100).toFixed(0)
    console.log(
      `${apps} apps, ${jobs} jobs and ${machines} nodes came and went, on ${share}% of a core.`,
    )
  } finally {
    for (const machine of fleet) machine.vanish()
    await server.stop()
  }
}
