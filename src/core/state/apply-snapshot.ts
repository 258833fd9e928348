import { mustGet } from '../structures/support.ts'
import { CONTAINER_STATES } from './app.ts'
import { addApp } from './apply-apps.ts'
import { addContainer, changeDetail } from './apply-containers.ts'
import { addNode, recount } from './apply-nodes.ts'
import type { Cluster } from './cluster.ts'
import { launchDueMs } from './deadlines.ts'
import type { SnapshotFact } from './facts.ts'
import { charge } from './ledger.ts'
import { ROW_LENGTH } from './snapshot.ts'
import { zeros } from './vector.ts'

export function applySnapshotFact(cluster: Cluster, fact: SnapshotFact): void {
  switch (fact[0]) {
    case 'node':
    case 'app': {
      const { outbox } = fact[0] === 'node' ? addNode(cluster, fact[1]) : addApp(cluster, fact[1])
      outbox.newestCursor = fact[2]
      outbox.ackedCursor = fact[3]
      break
    }
    case 'appEvents':
      mustGet(cluster.apps, fact[1]).outbox.events.push(...fact[2])
      cluster.eventCount += fact[2].length
      break
    case 'nodeOrders':
      mustGet(cluster.nodes, fact[1]).outbox.events.push(...fact[2])
      cluster.eventCount += fact[2].length
      break
    case 'containers':
      restoreContainers(cluster, fact[1])
      break
    case 'container': {
      const container = mustGet(cluster.containers, fact[1])
      charge(cluster, container, -1)
      container.size = cluster.resources.size(fact[2])
      container.devices = fact[3] ?? undefined
      charge(cluster, container, 1)
      if (fact[4] !== null) changeDetail(cluster, container, fact[4])
      break
    }
    case 'pastUse': {
      const average = zeros()
      for (const [name, amount] of fact[3]) average[cluster.resources.indexOf(name)] = amount
      const past = { average: Array.from(average, (amount) => amount ?? 0), atMs: fact[4] }
      mustGet(cluster.pools, fact[1]).pastUse.set(fact[2], past)
    }
  }
}

function restoreContainers(cluster: Cluster, rows: number[]): void {
  const cell = (index: number): number => rows[index] as number
  let uncharged = 0
  for (let row = 0; row < rows.length; row += ROW_LENGTH) {
    const ask = mustGet(cluster.asks, cell(row + 1))
    const node = mustGet(cluster.nodes, cell(row + 2))
    const container = addContainer(cluster, cell(row), ask, node, cell(row + 4))
    container.state = CONTAINER_STATES[cell(row + 3)] ?? 'granted'
    if (container.state === 'granted')
      cluster.timers.ringBy(ask.app, launchDueMs(cluster, container))
    uncharged++
    const next = row + ROW_LENGTH
    if (rows[next + 1] === ask.number && rows[next + 2] === node.number) continue
    charge(cluster, container, uncharged)
    uncharged = 0
    if (node.countedAs === 'running') continue
    recount(cluster, node)
    // A lost node's deadline depends on its containers, which are not all back yet.
    if (node.lostAtMs !== null) cluster.timers.ringBy(node, 0)
  }
}
