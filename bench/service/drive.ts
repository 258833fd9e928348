import { setTimeout as sleep } from 'node:timers/promises'
import type { HeddleClient } from '../../src/client/index.ts'
import type { AllocateReply } from '../../src/protocol/apps.ts'
import { Sandbox } from '../../test/support/serve.ts'
import { containerOf, equalQueues, percentile, times } from '../workload.ts'
import { Fleet, Line, registerNodes, verify } from './line.ts'

export interface Load {
  nodes: number
  queues: number
  apps: number
  batch: number
}

export interface Throughput {
  grantsPerSecond: number
  p50Ms: number
  p99Ms: number
}

interface Tally {
  grants: number
  waitsMs: number[]
  isOver: boolean
}

const WARM_MS = 5000
const TIMED_MS = 10_000

/** As yarn/Drive.java: asks for a batch, waits for all of it, and releases it in the next ask. */
async function askForever(
  client: HeddleClient,
  load: Load,
  index: number,
  tally: Tally,
): Promise<void> {
  const { id, token } = await client.submit({ name: 'bench', queue: `q${index % load.queues}` })
  const line = await Line.open<AllocateReply>(client, `/apps/${id}/allocate`, token)
  const resources = containerOf(index)
  let held: string[] = []
  let ack = 0
  for (let seq = 1; !tally.isOver; seq++) {
    const startMs = performance.now()
    let request: object = {
      seq,
      release: held,
      asks: [{ id: 'work', count: seq * load.batch, resources }],
    }
    for (held = []; held.length < load.batch; request = {}) {
      const { cursor, events } = await line.call({ ...request, ack, waitMs: 1000 })
      for (const event of events) if (event.type === 'granted') held.push(event.container)
      ack = cursor
    }
    tally.grants += held.length
    tally.waitsMs.push(performance.now() - startMs)
  }
  line.close()
}

/** Drives a fresh `heddle serve` with its default settings. */
export async function drive(load: Load): Promise<Throughput> {
  const box = new Sandbox()
  const fleet = new Fleet()
  try {
    const client = (await box.serve()).client()
    await client.putCluster(equalQueues(load.queues))
    await fleet.connect(client, await registerNodes(client, load.nodes))
    const tally: Tally = { grants: 0, waitsMs: [], isOver: false }
    const apps = Promise.all(times(load.apps, (index) => askForever(client, load, index, tally)))
    await Promise.race([apps, sleep(WARM_MS)])
    Object.assign(tally, { grants: 0, waitsMs: [] })
    const startMs = performance.now()
    await Promise.race([apps, sleep(TIMED_MS)])
    const grantsPerSecond = (tally.grants * 1000) / (performance.now() - startMs)
    const waitsMs = Float64Array.from(tally.waitsMs).sort()
    tally.isOver = true
    await apps
    if (fleet.failure) throw fleet.failure
    await verify(client)
    return { grantsPerSecond, p50Ms: percentile(waitsMs, 0.5), p99Ms: percentile(waitsMs, 0.99) }
  } finally {
    fleet.close()
    await box.close()
  }
}

/** From starting the command, on an empty data directory, to its word that it is ready. */
export async function startMs(): Promise<number> {
  const box = new Sandbox()
  try {
    const fromMs = performance.now()
    const serving = await box.serve()
    const tookMs = performance.now() - fromMs
    await verify(serving.client())
    return tookMs
  } finally {
    await box.close()
  }
}
