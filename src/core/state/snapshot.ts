import { copyFields } from '../structures/copy-fields.ts'
import { compareText } from '../structures/support.ts'
import { type Ask, CONTAINER_STATES, type Container, type Gang } from './app.ts'
import type { Cluster } from './cluster.ts'
import type { Fact } from './facts.ts'
import { holdsOn } from './node.ts'

// Each part of a snapshot copies at once what may change, and makes its facts only when they are
// read. All else that they draw on is replaced when it changes, never changed in place.

/** Facts, each with roughly its bytes as JSON. */
type Part = Iterable<[fact: Fact, bytes: number]>

const CHUNK_BYTES = 256 * 1024
const ROWS_PER_FACT = 1000
const EVENTS_PER_FACT = 250
export const ROW_LENGTH = 5

// biome-ignore format: a list of names
const NODE_FIELDS = [
  'number', 'id', 'epoch', 'registration', 'seenAtMs', 'lostAtMs', 'drain', 'faults', 'isConnected',
  'owesFullReport', 'strays', 'isOverfull', 'idleSinceMs',
] as const
// biome-ignore format: a list of names
const APP_FIELDS = [
  'number', 'name', 'queuePath', 'user', 'priority', 'askOrder', 'epoch', 'state', 'detail',
  'submittedAtMs', 'startedAtMs', 'endedAtMs', 'seenAtMs', 'seq', 'seqDigest', 'avoidNodes',
  'hasShelvedAsks', 'revision', 'job',
] as const
const ASK_FIELDS = ['count', 'granted', 'priority', 'pendingSinceMs', 'progressAtMs'] as const
const OUTBOX_FIELDS = ['newestCursor', 'ackedCursor', 'events'] as const

/** The facts that rebuild the cluster as it is now, in chunks, to be read while it moves on. */
export function snapshot(cluster: Cluster): Generator<Fact[]> {
  const { counters, settings, queues } = cluster
  const asks = [...cluster.asks.values()]
  return inChunks([
    [
      [['configured', settings.config], queues.size * 100],
      [['counters', { ...counters, totals: { ...counters.totals } }], 300],
    ],
    nodesPart(cluster),
    appsPart(cluster),
    asksPart(asks.filter(({ grows }) => grows === undefined)),
    containersPart(cluster),
    asksPart(asks.filter(({ grows }) => grows !== undefined)),
    [...waitsOf(cluster)],
  ])
}

function* inChunks(parts: Part[]): Generator<Fact[]> {
  let chunk: Fact[] = []
  let chunkBytes = 0
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    for (const [fact, bytes] of part) {
      if (chunkBytes + bytes > CHUNK_BYTES && chunk.length > 0) {
        yield chunk
        chunk = []
        chunkBytes = 0
      }
      chunk.push(fact)
      chunkBytes += bytes
    }
  }
  yield chunk
}

/** An outbox's list is added to in place, so those past its cursor came later. */
function* inSlices<T extends { cursor: number }>(
  events: T[],
  newestCursor: number,
): Generator<T[]> {
  const earlier = events.filter(({ cursor }) => cursor <= newestCursor)
  for (let from = 0; from < earlier.length; from += EVENTS_PER_FACT) {
    yield earlier.slice(from, from + EVENTS_PER_FACT)
  }
}

function nodesPart(cluster: Cluster): Part {
  const nodes = [...cluster.nodes.values()]
  const recordAt = copyFields(nodes, NODE_FIELDS)
  const outboxAt = copyFields(
    nodes.map(({ outbox }) => outbox),
    OUTBOX_FIELDS,
  )
  return (function* (): Part {
    for (const [index, { number, labels, deviceIds, strays }] of nodes.entries()) {
      const { newestCursor, ackedCursor, events } = outboxAt(index)
      const textBytes = labels.size * 100 + deviceIds.length * 50 + strays.length * 20
      yield [['node', recordAt(index), newestCursor, ackedCursor], 400 + textBytes]
      for (const orders of inSlices(events, newestCursor)) {
        yield [['nodeOrders', number, orders], orders.length * 100]
      }
    }
  })()
}

function appsPart(cluster: Cluster): Part {
  const apps = [...cluster.apps.values()]
  const recordAt = copyFields(apps, APP_FIELDS)
  const outboxAt = copyFields(
    apps.map(({ outbox }) => outbox),
    OUTBOX_FIELDS,
  )
  const retries = apps.map((app) => (app.retries.length > 0 ? [...app.retries] : undefined))
  return (function* (): Part {
    for (const [index, { number }] of apps.entries()) {
      const record = recordAt(index)
      const { newestCursor, ackedCursor, events } = outboxAt(index)
      yield [['app', record, newestCursor, ackedCursor], 600 + record.avoidNodes.length * 50]
      for (const slice of inSlices(events, newestCursor)) {
        yield [['appEvents', number, slice], slice.length * 200]
      }
      for (const retry of retries[index] ?? []) yield [['retryAdded', number, retry], 100]
    }
  })()
}

function asksPart(asks: Ask[]): Part {
  const progressAt = copyFields(asks, ASK_FIELDS)
  return (function* (): Part {
    for (const [index, { number, id, app, size, terms, launch, grows }] of asks.entries()) {
      const fixed = { number, id, app: app.number, resources: size.resources, terms, launch }
      const bytes = 300 + (terms.locality || terms.labels ? JSON.stringify(terms).length : 0)
      yield [['asked', { ...fixed, grows: grows?.id ?? null, ...progressAt(index) }], bytes]
    }
  })()
}

function containersPart(cluster: Cluster): Part {
  const containers = new Array<Container>(cluster.containers.size)
  const states = new Uint8Array(containers.length)
  const detailed: Container[] = []
  const gangs = new Set<Gang>()
  let count = 0
  cluster.containers.forEach((container) => {
    if (container.detail !== undefined || container.devices !== undefined) detailed.push(container)
    if (container.gang !== undefined) gangs.add(container.gang)
    states[count] = CONTAINER_STATES.indexOf(container.state)
    containers[count++] = container
  })
  const detailAt = copyFields(detailed, ['size', 'detail'])
  return (function* (): Part {
    for (let from = 0; from < count; from += ROWS_PER_FACT) {
      const rows: number[] = []
      containers
        .slice(from, from + ROWS_PER_FACT)
        .forEach(({ id, ask, node, grantedAtMs }, row) => {
          rows.push(id, ask.number, node.number, states[from + row] as number, grantedAtMs)
        })
      yield [['containers', rows], rows.length * 8]
    }
    for (const [index, { id, devices = null }] of detailed.entries()) {
      const { size, detail = null } = detailAt(index)
      yield [['container', id, size.resources, devices, detail], 300]
    }
    for (const { first, peers } of gangs) yield [['ganged', first, peers], peers.length * 30]
  })()
}

function* waitsOf(cluster: Cluster): Part {
  for (const node of cluster.nodes.values()) {
    for (const { ask, kind, count } of holdsOn(node)) {
      yield [['held', ask.number, node.number, kind, count], 50]
    }
  }
  const pools = [...cluster.pools.values()].sort((a, b) => compareText(a.name, b.name))
  const passedAsks = pools.flatMap((pool) => [...pool.passedAsks])
  for (const { number, passed } of passedAsks.sort((a, b) => a.number - b.number)) {
    if (passed !== undefined) yield [['passed', number, passed.account.depth, passed.atMs], 50]
  }
  const { names } = cluster.resources
  for (const pool of pools) {
    for (const [key, past] of [...pool.pastUse].sort(([a], [b]) => compareText(a, b))) {
      const amounts = past.average.flatMap((amount, i): [string, number][] =>
        amount > 0 && names[i] !== undefined ? [[names[i], amount]] : [],
      )
      yield [['pastUse', pool.name, key, amounts, past.atMs], 200]
    }
  }
}
