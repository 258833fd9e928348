import type { CheckReport } from '../protocol/views.ts'
import { emptyRoom, shiftDevices } from './placement/room.ts'
import type { Account } from './state/account.ts'
import { type App, containerId, isLeaving } from './state/app.ts'
import type { Cluster } from './state/cluster.ts'
import { holdsOn, type Node, stateOf } from './state/node.ts'
import type { Pool } from './state/pool.ts'
import { type Amounts, addTo, isEqual, type Vector, zeros } from './state/vector.ts'
import { type Steps, withoutPause } from './structures/steps.ts'

const MOST_VIOLATIONS = 100
const ACCOUNT_WORK = 10
const COLUMNS = ['used', 'reserved', 'claimed', 'leaving', 'pending'] as const

type Totals = Record<(typeof COLUMNS)[number], Vector>
type Report = (violation: string) => void

function noTotals(): Totals {
  return { used: zeros(), reserved: zeros(), claimed: zeros(), leaving: zeros(), pending: zeros() }
}

function compare(report: Report, what: string, kept: Amounts, recomputed: Amounts): void {
  if (!isEqual(kept, recomputed)) report(`${what} is [${kept}], but adds up to [${recomputed}]`)
}

function checkNode(cluster: Cluster, node: Node, report: Report): void {
  const room = emptyRoom(node)
  const faulty = room.gpus.map((free) => free < 0)
  node.containers.forEach((container, slot) => {
    addTo(room.free, container.size.amounts, -1)
    if (container.devices !== undefined) shiftDevices(room, node, container, -1)
    const isListed =
      container.node === node &&
      container.nodeSlot === slot &&
      container.ask.app.containers[container.appSlot] === container &&
      cluster.containers.get(container.id) === container
    if (!isListed)
      report(`${containerId(container.id)} is on node ${node.id}, but not in every list`)
  })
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

function sumOfChildren(account: Account): Totals {
  const totals = noTotals()
  for (const child of account.children?.values() ?? []) {
    for (const column of COLUMNS) addTo(totals[column], child[column], 1)
  }
  return totals
}

function* checkAccount(account: Account, report: Report): Steps<void> {
  const { app, children } = account
  const totals = app ? appTotals(app, account, report) : sumOfChildren(account)
  for (const column of COLUMNS) {
    if (isEqual(account[column], totals[column])) continue
    const whose = `${account.kind} ${account.name} in ${account.queue.path}`
    compare(report, `${column} of ${whose}`, account[column], totals[column])
  }
  yield ACCOUNT_WORK + (app ? app.containers.length + app.asks.size : (children?.size ?? 0))
  for (const child of children?.values() ?? []) yield* checkAccount(child, report)
}

function checkPool(cluster: Cluster, pool: Pool, report: Report): void {
  const [capacity, used] = [zeros(), zeros()]
  for (const node of cluster.nodes.values()) {
    if (node.pool !== pool) continue
    const state = stateOf(node)
    if (state === 'running' || state === 'draining') addTo(capacity, node.capacity.amounts, 1)
    addTo(addTo(used, node.capacity.amounts, 1), node.free, -1)
  }
  compare(report, `capacity of pool "${pool.name}"`, pool.capacity, capacity)
  compare(report, `use of the nodes of pool "${pool.name}"`, used, pool.root.used)
}

/**
 * Recomputes every total from the containers, asks and holds. Each step checks one thing against
 * its own parts, so the cluster may go on changing between steps.
 */
export function* checkInSteps(cluster: Cluster): Steps<CheckReport> {
  const violations: string[] = []
  const report: Report = (violation) => {
    if (violations.length < MOST_VIOLATIONS) violations.push(violation)
  }
  for (const node of cluster.nodes.values()) {
    checkNode(cluster, node, report)
    yield 1 + node.containers.length
  }
  for (const pool of cluster.pools.values()) {
    checkPool(cluster, pool, report)
    yield cluster.nodes.size
    yield* checkAccount(pool.root, report)
  }
  for (const owners of [cluster.nodes, cluster.apps]) {
    let listed = 0
    for (const { containers } of owners.values()) listed += containers.length
    if (listed !== cluster.containers.size)
      report(`${listed} of ${cluster.containers.size} containers are listed`)
  }
  return { ok: violations.length === 0, violations }
}

export function check(cluster: Cluster): CheckReport {
  return withoutPause(checkInSteps(cluster))
}
