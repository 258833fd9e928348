import { execSync } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import { quickFetch } from '../../src/cli/quick-fetch.ts'
import type { HeddleClient } from '../../src/client/index.ts'
import type { NodeCredential } from '../../src/protocol/nodes.ts'
import { Sandbox, type Serving } from '../../test/support/serve.ts'
import { containerOf, equalQueues, times } from '../workload.ts'
import { Fleet, registerNodes, verify } from './line.ts'

export const LIMITED = { WORKERD_ISOLATE_MEMORY_MB: '128' }
const COUNT = 10_000
const PER_APP = 20
const QUEUES = 100
/** Nodes without sockets and the apps send nothing, and must outlast the loading. */
export const LARGEST_CONFIG = { ...equalQueues(QUEUES), timeouts: { node: '1h', app: '1h' } }
/** workerd holds two descriptors for each connection, and a few for itself. */
export const SOCKETS = Math.min(COUNT, (Number(execSync('ulimit -Hn')) || Infinity) / 2 - 100)

export interface ScaleResult {
  /** From starting `heddle serve` again after a SIGKILL to the cluster's first reply. */
  firstReplyMs: number
  /** The part of that after the server was ready: the cluster's recovery. */
  recoveryMs: number
  /** From that reply until the nodes' sockets are all open again. */
  reconnectMs: number
}

/** Each container has its own environment, so that nothing is saved by sharing. */
async function runApp(client: HeddleClient, index: number, isLaunched: boolean): Promise<void> {
  const { id } = await client.submit({
    name: `app ${index}`,
    queue: `q${index % QUEUES}`,
    user: `u${index % 500}`,
  })
  const asks = [{ id: 'work', count: PER_APP, resources: containerOf(index) }]
  const { events, cursor } = await client.allocate(id, { seq: 1, asks })
  const launch = events.flatMap(({ container = '' }) =>
    isLaunched
      ? [{ container, command: ['work'], env: { PAYLOAD: container.padEnd(1024, 'x') } }]
      : [],
  )
  await client.allocate(id, { seq: 2, ack: cursor, launch })
}

async function expectWhole(serving: Serving, fleet: Fleet): Promise<void> {
  const client = serving.client()
  if (fleet.failure) throw fleet.failure
  const { nodes, apps, containers } = (await client.getCluster()).summary
  if (nodes.running !== COUNT || apps.running !== COUNT || containers.live !== COUNT * PER_APP) {
    throw new Error(`the cluster is not whole: ${JSON.stringify({ nodes, apps, containers })}`)
  }
  await verify(client)
  expectOneLoad(serving)
}

/** An isolate that passes its limit is replaced, and the cluster is loaded once more. */
export function expectOneLoad(serving: Serving): void {
  const loads = serving.output().match(/"event":"loaded"/g)?.length
  if (loads !== 1) throw new Error(`the cluster was loaded ${loads} times`)
}

/** 10,000 nodes, 10,000 apps and 200,000 containers. To be launched, they need nodes on sockets. */
export async function loadLargest(
  serving: Serving,
  fleet: Fleet,
  isLaunched: boolean,
): Promise<NodeCredential[]> {
  const client = serving.client({ fetch: quickFetch })
  await client.putCluster(LARGEST_CONFIG)
  const nodes = await registerNodes(client, COUNT)
  if (isLaunched) await fleet.connect(client, nodes.slice(0, SOCKETS))
  await pLimit(16).map(times(COUNT, Number), (index) => runApp(client, index, isLaunched))
  while (isLaunched && fleet.launches < COUNT * PER_APP && !fleet.failure) await sleep(100)
  return nodes
}

/** The largest cluster in an isolate of 128 MB, killed and recovered. */
export async function scale(isLaunched: boolean): Promise<ScaleResult> {
  const box = new Sandbox()
  const fleet = new Fleet()
  const first = await box.serve([], LIMITED)
  try {
    const nodes = await loadLargest(first, fleet, isLaunched)
    await expectWhole(first, fleet)
    await first.end('SIGKILL')
    fleet.close()

    const startMs = performance.now()
    const second = await box.serve([], LIMITED)
    const readyMs = performance.now()
    const client = second.client()
    await client.getNode('n0')
    const repliedMs = performance.now()
    fleet.failure = undefined
    if (isLaunched) await fleet.connect(client, nodes.slice(0, SOCKETS))
    const reconnectMs = performance.now() - repliedMs
    await expectWhole(second, fleet)
    return { firstReplyMs: repliedMs - startMs, recoveryMs: repliedMs - readyMs, reconnectMs }
  } catch (error) {
    const complaints = first.output().replace(/^.*"level":"info".*\n/gm, '')
    throw new Error(`heddle serve said:\n${complaints.slice(0, 4000)}`, { cause: error })
  } finally {
    fleet.close()
    await box.close()
  }
}
