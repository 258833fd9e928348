import { LIMITS } from '../../protocol/limits.ts'
import type { ContainerReport, NodeFaults, SyncRequest } from '../../protocol/nodes.ts'
import type { CoreNodeEvent, CoreSyncReply, LaunchOrder } from '../commands.ts'
import { schedule } from '../placement/pass.ts'
import { confirm } from '../resize/resize.ts'
import { type Container, containerId, containerNumber } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { NodeOrder } from '../state/facts.ts'
import type { Node } from '../state/node.ts'
import { canonical } from '../structures/support.ts'
import { finish } from './container-life.ts'
import { hear } from './liveness.ts'
import { checkAck, requireNode } from './lookup.ts'
import { changeAndRelease, giveUp } from './nodes.ts'

/** Short enough that proxies do not close a quiet socket. */
const LONGEST_INTERVAL_MS = 30_000

export function sync(cluster: Cluster, nodeId: string, request: SyncRequest): CoreSyncReply {
  const node = requireNode(cluster, nodeId)
  const ack = checkAck(node.outbox, request.ack)
  const { containers: reports = [], full = false, faults } = request

  if (node.lostAtMs !== null || !node.isConnected) {
    const back = { isConnected: true, ...(node.lostAtMs !== null && { lostAtMs: null }) }
    record(cluster, ['nodeChanged', node.number, { ...back, seenAtMs: cluster.nowMs }])
  }
  hear(cluster, node)
  if (ack !== undefined) record(cluster, ['nodeAcked', node.number, ack])
  if (full) giveUpOmitted(cluster, node, reports)
  if (faults !== undefined) noteFaults(cluster, node, faults)
  if (full || reports.length > 0) takeReports(cluster, node, reports, full)
  schedule(cluster)

  const orders = node.outbox.page()
  const intervalMs = Math.min(LONGEST_INTERVAL_MS, Math.ceil(cluster.settings.nodeTimeoutMs / 4))
  return {
    cursor: orders.at(-1)?.cursor ?? node.outbox.ackedCursor,
    events: orders.flatMap((order) => toEvent(cluster, order) ?? []),
    intervalMs: Math.max(1, intervalMs),
    ...(node.owesFullReport && { wantsFull: true }),
  }
}

/** A container that the node has had, and no longer lists, is gone. One still to be launched is not. */
function giveUpOmitted(cluster: Cluster, node: Node, reports: ContainerReport[]): void {
  const listed = new Set(reports.map(({ id }) => id))
  for (const order of node.outbox.events) {
    const isUnstarted =
      cluster.containers.get(containerNumber(order.container))?.state === 'launched'
    if (order.type === 'launch' && isUnstarted) listed.add(order.container)
  }
  giveUp(cluster, node, ({ id, state }) => state !== 'granted' && !listed.has(containerId(id)))
}

function noteFaults(cluster: Cluster, node: Node, reported: NodeFaults): void {
  const faults = reported.node === undefined && !reported.devices?.length ? null : reported
  if (canonical(faults) !== canonical(node.faults)) changeAndRelease(cluster, node, { faults })
}

function takeReports(
  cluster: Cluster,
  node: Node,
  reports: ContainerReport[],
  isFull: boolean,
): void {
  const strays = new Set(isFull ? [] : node.strays)
  const toStop = new Set<string>()
  for (const report of reports) {
    const container = cluster.containers.get(containerNumber(report.id))
    if (container?.node === node) {
      // A node that has restarted may have forgotten a stop that it acknowledged.
      if (isFull && container.state === 'stopping' && report.state === 'running')
        toStop.add(report.id)
      takeReport(cluster, container, report)
    } else if (report.state === 'exited') {
      strays.delete(report.id)
      toStop.delete(report.id)
    } else {
      toStop.add(report.id)
      if (isFull) strays.add(report.id)
    }
  }
  if (toStop.size > 0) {
    for (const { type, container } of node.outbox.events)
      if (type === 'stop') toStop.delete(container)
    const room = LIMITS.itemsPerCall * 2 - node.outbox.events.length
    const ids = [...toStop].slice(0, Math.max(0, room))
    if (ids.length > 0) record(cluster, ['toldToStop', node.number, ids])
  }
  const owesFullReport = node.owesFullReport && !isFull
  if (owesFullReport === node.owesFullReport && `${[...strays]}` === `${node.strays}`) return
  changeAndRelease(cluster, node, { strays: [...strays], owesFullReport })
}

function takeReport(cluster: Cluster, container: Container, report: ContainerReport): void {
  if (report.state === 'exited') {
    const { reason = 'exited', exitCode, detail } = report
    finish(cluster, container, {
      reason,
      ...(exitCode !== undefined && { exitCode }),
      ...(detail && { detail }),
    })
    return
  }
  if (container.state === 'stopping') return
  if (container.state !== 'running')
    record(cluster, ['started', container.id, report.ports ?? null])
  if (report.resources !== undefined) confirm(cluster, container, report.resources)
}

/** An order as the node hears it; none for the launch of a container that has since been stopped. */
function toEvent(cluster: Cluster, order: NodeOrder): CoreNodeEvent | undefined {
  if (order.type !== 'launch') return order
  const container = cluster.containers.get(containerNumber(order.container))
  if (container === undefined || container.state === 'stopping') return undefined
  const { ask, devices, gang } = container
  const { app } = ask
  const task = container.detail?.task
  const event: LaunchOrder = {
    ...order,
    app: app.id,
    user: app.user,
    resources: container.size.resources,
  }
  if (devices) event.devices = [...devices]
  if (task) event.task = { index: task.index, attempt: task.attempt }
  if (gang) event.gang = { rank: container.id - gang.first, peers: gang.peers }
  if (ask.isJobs && app.job?.isMemorySoft) event.softMemory = true
  if (ask.isJobs && ask.terms.master) event.appEpoch = app.epoch
  return event
}
