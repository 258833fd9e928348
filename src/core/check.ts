import type { CheckReport } from '../protocol/views.ts'
import { emptyRoom, shiftDevices } from './placement/room.ts'
import { type Account, childrenOf } from './state/account.ts'
import { type App, containerId, isLeaving } from './state/app.ts'
import type { Cluster } from './state/cluster.ts'
import { holdsOn, type Node, stateOf } from './state/node.ts'
import { type Amounts, addTo, isEqual, type Vector, zeros } from './state/vector.ts'

const MOST_VIOLATIONS = 100
const COLUMNS = ['used', 'reserved', 'claimed', 'leaving', 'pending'] as const

type Totals = Record<(typeof COLUMNS)[number], Vector>
type Report = (violation: string) => void

function noTotals(): Totals {
  return { used: zeros(), reserved: zeros(), claimed: zeros(), leaving: zeros(), pending: zeros() }
}

function compare(report: Report, what: string, kept: Amounts, recomputed: Amounts): void {
  if (!isEqual(kept, recomputed)) report(`${what} is [${kept}], but adds up to [${recomputed}]`)
}

function checkNode(node: Node, report: Report): void {
  const room = emptyRoom(node)
  const faulty = room.gpus.map((free) => free < 0)
  for (const container of node.containers) {
    addTo(room.free, container.size.amounts, -1)
    if (container.devices !== undefined) shiftDevices(room, node, container, -1)
  }
  compare(report, `free room of node ${node.id}`, node.free, room.free)
  compare(report, `free GPUs of node ${node.id}`, node.gpus, room.gpus)
  if (!node.isOverfull && room.free.some((free) => free < 0))
    report(`node ${node.id} is over its size`)
  if (room.gpus.some((free, i) => free < 0 && !faulty[i]))
    report(`a GPU of node ${node.id} is shared too far`)
  if (!node.isAvailable && holdsOn(node).length > 0)
    report(`node ${node.id} is held but takes no work`)
}

function appTotals(app: App, account: Account, report: Report): Totals {
  const totals = noTotals()
  for (const container of app.containers) {
    if (container.node.pool !== account.pool) continue
    addTo(totals.used, container.size.amounts, 1)
    if (isLeaving(container)) addTo(totals.leaving, container.size.amounts, 1)
  }
  for (const asks of [app.asks.values(), app.increases ?? []]) {
    for (const ask of asks) {
      if (app.state === 'running' && ask.pending > 0 !== ask.entries.length > 0) {
        report(`ask ${ask.id} of ${app.id} is pending but not in line, or the reverse`)
      }
      if (ask.entries[0]?.account !== account) continue
      addTo(totals.pending, ask.size.amounts, ask.pending)
      let held = 0
      for (const hold of ask.holds ?? []) {
        if (!holdsOn(hold.node).includes(hold))
          report(`node ${hold.node.id} has lost a hold of ${app.id}`)
        addTo(
          hold.kind === 'claim' ? totals.claimed : totals.reserved,
          ask.size.amounts,
          hold.count,
        )
        held += hold.count
      }
      if (held > ask.pending) report(`ask ${ask.id} of ${app.id} holds more than it wants`)
    }
  }
  return totals
}

function checkAccount(account: Account, report: Report): Totals {
  const totals = account.app ? appTotals(account.app, account, report) : noTotals()
  for (const child of childrenOf(account)) {
    const below = checkAccount(child, report)
    for (const column of COLUMNS) addTo(totals[column], below[column], 1)
  }
  for (const column of COLUMNS) {
    if (isEqual(account[column], totals[column])) continue
    const whose = `${account.kind} ${account.name} in ${account.queue.path}`
    compare(report, `${column} of ${whose}`, account[column], totals[column])
  }
  return totals
}

/** Recomputes every total from the containers, asks and holds. */
export function check(cluster: Cluster): CheckReport {
  const violations: string[] = []
  const report: Report = (violation) => {
    if (violations.length < MOST_VIOLATIONS) violations.push(violation)
  }
  const nodes = [...cluster.nodes.values()]
  for (const node of nodes) checkNode(node, report)
  for (const pool of cluster.pools.values()) {
    const [capacity, used] = [zeros(), zeros()]
    for (const node of nodes.filter((each) => each.pool === pool)) {
      if (['running', 'draining'].includes(stateOf(node))) addTo(capacity, node.capacity.amounts, 1)
      addTo(addTo(used, node.capacity.amounts, 1), node.free, -1)
    }
    compare(report, `capacity of pool "${pool.name}"`, pool.capacity, capacity)
    compare(
      report,
      `use of the nodes of pool "${pool.name}"`,
      used,
      checkAccount(pool.root, report).used,
    )
  }
  cluster.containers.forEach((container) => {
    const { node, nodeSlot, ask, appSlot } = container
    if (node.containers[nodeSlot] === container && ask.app.containers[appSlot] === container) return
    report(`${containerId(container.id)} is live, but its node or app does not list it`)
  })
  for (const owners of [nodes, [...cluster.apps.values()]]) {
    const listed = owners.reduce((sum, { containers }) => sum + containers.length, 0)
    if (listed !== cluster.containers.size)
      report(`${listed} of ${cluster.containers.size} containers are listed`)
  }
  return { ok: violations.length === 0, violations }
}
