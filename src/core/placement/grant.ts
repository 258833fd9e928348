import { assignTasks } from '../jobs/tasks.ts'
import { dropHold, dropHolds, holdToTrade } from '../reservations/holds.ts'
import { grantIncrease } from '../resize/resize.ts'
import type { Ask } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Hold, Node } from '../state/node.ts'
import { GPU } from '../state/vector.ts'
import { notePassing } from './headroom.ts'
import type { Entry } from './line.ts'
import { pickGpus } from './room.ts'
import type { Layout } from './search.ts'
import { noteTaking } from './wake.ts'

/** Grants containers on one node. A hold that the grant replaces is dropped in the same step. */
export function grant(cluster: Cluster, entry: Entry, node: Node, count: number, met?: Hold): void {
  const { ask } = entry
  if (entry.account.pool.blocked.size > 0) notePassing(cluster, entry)
  noteTaking(entry)
  const hold = met ?? holdToTrade(cluster, entry)
  if (hold !== undefined) dropHold(cluster, hold, 1)
  if (ask.grows !== undefined) {
    grantIncrease(cluster, ask, ask.grows)
    return
  }
  const first = cluster.counters.nextContainer
  recordGrant(cluster, ask, node, count)
  start(cluster, ask, first, count)
}

export function grantGang(cluster: Cluster, entry: Entry, layout: Layout): void {
  const { ask } = entry
  notePassing(cluster, entry)
  noteTaking(entry)
  dropHolds(cluster, ask.holds)
  const first = cluster.counters.nextContainer
  const peers: string[] = []
  for (const [node, count] of layout) {
    recordGrant(cluster, ask, node, count)
    for (let i = 0; i < count; i++) peers.push(node.registration.address ?? node.id)
  }
  record(cluster, ['ganged', first, peers])
  start(cluster, ask, first, peers.length)
}

function recordGrant(cluster: Cluster, ask: Ask, node: Node, count: number): void {
  const gpu = ask.size.amounts[GPU] as number
  const { counters } = cluster
  if (gpu === 0) {
    record(cluster, ['granted', ask.number, node.number, counters.nextContainer, count])
    return
  }
  for (let i = 0; i < count; i++) {
    const devices = pickGpus(node, gpu).map((index) => node.deviceIds[index] as string)
    record(cluster, ['granted', ask.number, node.number, counters.nextContainer, 1, devices])
  }
}

function start(cluster: Cluster, ask: Ask, first: number, count: number): void {
  if (ask.launch === null) return
  if (ask.isJobs) assignTasks(cluster, ask.app, first, count)
  for (let id = first; id < first + count; id++) record(cluster, ['launched', id, ask.launch.id])
}
