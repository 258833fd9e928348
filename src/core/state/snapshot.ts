import { compareText } from '../structures/support.ts'
import { type App, type Ask, CONTAINER_STATES, type Container, type Gang } from './app.ts'
import type { Cluster } from './cluster.ts'
import type { AppRecord, AskRecord, Fact, NodeRecord, ShelvedAsk } from './facts.ts'
import { holdsOn, type Node } from './node.ts'

/** Roughly the JSON bytes in one chunk. */
const CHUNK_BYTES = 256 * 1024
const ROWS_PER_FACT = 1000
export const ROW_LENGTH = 5

class Chunks {
  /** A function stands for a fact that is made only when its chunk is read. */
  readonly #all: (Fact | (() => Fact))[][] = [[]]
  #bytes = 0

  add(fact: Fact | (() => Fact), bytes: number): void {
    if (this.#bytes + bytes > CHUNK_BYTES) {
      this.#all.push([])
      this.#bytes = 0
    }
    this.#all.at(-1)?.push(fact)
    this.#bytes += bytes
  }

  *read(): Generator<Fact[]> {
    for (let chunk = this.#all.shift(); chunk; chunk = this.#all.shift()) {
      yield chunk.map((fact) => (typeof fact === 'function' ? fact() : fact))
    }
  }

  addInSlices<T>(items: readonly T[], bytesEach: number, toFact: (slice: T[]) => Fact): void {
    for (let from = 0; from < items.length; from += ROWS_PER_FACT / 4) {
      const slice = items.slice(from, from + ROWS_PER_FACT / 4)
      this.add(toFact(slice), slice.length * bytesEach)
    }
  }
}

/**
 * The facts that rebuild the cluster as it is now, in chunks. They draw only on values that are
 * never changed in place, so they can be read one by one while the cluster moves on.
 */
export function snapshot(cluster: Cluster): Generator<Fact[]> {
  const chunks = new Chunks()
  const { counters } = cluster
  chunks.add(['configured', cluster.settings.config], cluster.queues.size * 100)
  chunks.add(['counters', { ...counters, totals: { ...counters.totals } }], 300)
  for (const node of cluster.nodes.values()) {
    const { newestCursor, ackedCursor, events } = node.outbox
    const textBytes = node.labels.size * 100 + node.deviceIds.length * 50 + node.strays.length * 20
    chunks.add(['node', nodeRecord(node), newestCursor, ackedCursor], 400 + textBytes)
    chunks.addInSlices(events, 100, (orders) => ['nodeOrders', node.number, orders])
  }
  for (const app of cluster.apps.values()) {
    const { newestCursor, ackedCursor, events } = app.outbox
    chunks.add(['app', appRecord(app), newestCursor, ackedCursor], 600 + app.avoidNodes.length * 50)
    chunks.addInSlices(events, 200, (slice) => ['appEvents', app.number, slice])
    for (const retry of app.retries) chunks.add(['retryAdded', app.number, retry], 100)
  }
  const increases: Ask[] = []
  for (const ask of cluster.asks.values()) {
    if (ask.grows === undefined) chunks.add(['asked', askRecord(ask)], askBytes(ask))
    else increases.push(ask)
  }
  addContainers(cluster, chunks)
  for (const ask of increases) chunks.add(['asked', askRecord(ask)], 300)
  addWaits(cluster, chunks)
  return chunks.read()
}

function askBytes({ terms }: Ask): number {
  return 300 + (terms.locality || terms.labels ? JSON.stringify(terms).length : 0)
}

function addContainers(cluster: Cluster, chunks: Chunks): void {
  const detailed: Container[] = []
  const gangs = new Set<Gang>()
  let containers: Container[] = []
  let states: Container['state'][] = []
  const addRows = (): void => {
    chunks.add(rowsOf.bind(undefined, containers, states), containers.length * ROW_LENGTH * 8)
    containers = []
    states = []
  }
  cluster.containers.forEach((container) => {
    if (container.detail !== undefined || container.devices !== undefined) detailed.push(container)
    if (container.gang !== undefined) gangs.add(container.gang)
    states.push(container.state)
    if (containers.push(container) === ROWS_PER_FACT) addRows()
  })
  addRows()
  for (const { id, size, devices, detail } of detailed) {
    chunks.add(['container', id, size.resources, devices ?? null, detail ?? null], 300)
  }
  for (const { first, peers } of gangs) chunks.add(['ganged', first, peers], peers.length * 30)
}

/** Of a row, only the state can have changed since the snapshot was taken. */
function rowsOf(containers: Container[], states: Container['state'][]): Fact {
  const rows: number[] = []
  containers.forEach(({ id, ask, node, grantedAtMs }, index) => {
    const state = CONTAINER_STATES.indexOf(states[index] as Container['state'])
    rows.push(id, ask.number, node.number, state, grantedAtMs)
  })
  return ['containers', rows]
}

function addWaits(cluster: Cluster, chunks: Chunks): void {
  for (const node of cluster.nodes.values()) {
    for (const { ask, kind, count } of holdsOn(node)) {
      chunks.add(['held', ask.number, node.number, kind, count], 50)
    }
  }
  const passedAsks = [...cluster.pools.values()].flatMap((pool) => [...pool.passedAsks])
  for (const { number, passed } of passedAsks.sort((a, b) => a.number - b.number)) {
    if (passed !== undefined) chunks.add(['passed', number, passed.account.depth, passed.atMs], 50)
  }
  const { names } = cluster.resources
  for (const pool of [...cluster.pools.values()].sort((a, b) => compareText(a.name, b.name))) {
    for (const [key, past] of [...pool.pastUse].sort(([a], [b]) => compareText(a, b))) {
      const amounts = past.average.flatMap((amount, i): [string, number][] =>
        amount > 0 && names[i] !== undefined ? [[names[i], amount]] : [],
      )
      chunks.add(['pastUse', pool.name, key, amounts, past.atMs], 200)
    }
  }
}

function nodeRecord(node: Node): NodeRecord {
  return {
    number: node.number,
    id: node.id,
    epoch: node.epoch,
    registration: node.registration,
    seenAtMs: node.seenAtMs,
    lostAtMs: node.lostAtMs,
    drain: node.drain,
    faults: node.faults,
    isConnected: node.isConnected,
    owesFullReport: node.owesFullReport,
    strays: node.strays,
    isOverfull: node.isOverfull,
    idleSinceMs: node.idleSinceMs,
  }
}

function appRecord(app: App): AppRecord {
  return {
    number: app.number,
    name: app.name,
    queuePath: app.queuePath,
    user: app.user,
    priority: app.priority,
    askOrder: app.askOrder,
    epoch: app.epoch,
    state: app.state,
    detail: app.detail,
    submittedAtMs: app.submittedAtMs,
    startedAtMs: app.startedAtMs,
    endedAtMs: app.endedAtMs,
    seenAtMs: app.seenAtMs,
    seq: app.seq,
    seqDigest: app.seqDigest,
    avoidNodes: app.avoidNodes,
    hasShelvedAsks: app.hasShelvedAsks,
    revision: app.revision,
    job: app.job,
  }
}

export function shelvedRecord({
  id,
  count,
  granted,
  priority,
  size,
  terms,
  launch,
}: Ask): ShelvedAsk {
  return { id, count, granted, priority, resources: size.resources, terms, launch }
}

function askRecord(ask: Ask): AskRecord {
  return Object.assign(shelvedRecord(ask), {
    number: ask.number,
    app: ask.app.number,
    grows: ask.grows?.id ?? null,
    pendingSinceMs: ask.pendingSinceMs,
    progressAtMs: ask.progressAtMs,
  })
}
