import pLimit from 'p-limit'
import { quickFetch } from '../../src/cli/quick-fetch.ts'
import { type HeddleClient, isRefusal } from '../../src/client/index.ts'
import { Sandbox } from '../../test/support/serve.ts'
import { times } from '../workload.ts'
import { verify } from './line.ts'
import { expectOneLoad, LIMITED } from './scale.ts'

const TINY = { memory: 1 }

/** Each adds one more helping of its kind. */
const FILLERS: Record<string, (client: HeddleClient, turn: number) => Promise<unknown>> = {
  containers: async (client) => {
    const { id } = await client.submit({ name: 'filler' })
    const asks = [{ id: 'work', count: 1000, resources: TINY }]
    await client.allocate(id, { ack: (await client.allocate(id, { seq: 1, asks })).cursor })
  },
  asks: async (client, turn) => {
    const { id } = await client.submit({ name: 'filler' })
    const asks = times(1000, (i) => ({
      id: `ask ${i}`,
      resources: { cpu: 1 + ((turn + i) % 5000) },
    }))
    await client.allocate(id, { seq: 1, asks })
  },
  nodes: (client, turn) =>
    client.registerNodes(
      times(1000, (i) => ({
        id: `node-${turn}-${i}`,
        resources: TINY,
        labels: { turn: `${turn}` },
      })),
    ),
}

/** Fills a cluster in a 128 MB isolate until it refuses, and says how much it then holds and serves. */
async function fill(kind: string): Promise<string> {
  const box = new Sandbox()
  try {
    const serving = await box.serve([], LIMITED)
    const client = serving.client({ fetch: quickFetch, retryForMs: 0 })
    await client.putCluster({ timeouts: { node: '1h', app: '1h', launch: '1h' } })
    await client.registerNodes(times(1000, (i) => ({ id: `n${i}`, resources: { memory: 2000 } })))
    let turn = 0
    try {
      for (; ; turn++) await FILLERS[kind]?.(client, turn)
    } catch (error) {
      if (!isRefusal(error, 'clusterFull')) throw error
    }
    await verify(client)
    expectOneLoad(serving)
    await serving.end('SIGKILL')
    await verify((await box.serve([], LIMITED)).client())
    return `${(turn * 1000).toLocaleString('en')} ${kind}`
  } finally {
    await box.close()
  }
}

export async function overflow(): Promise<string> {
  return (await pLimit(1).map(Object.keys(FILLERS), fill)).join(', or ')
}
