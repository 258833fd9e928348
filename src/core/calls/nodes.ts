import { LIMITS } from '../../protocol/limits.ts'
import type { NodeBatch, NodeChange, NodeRegistration } from '../../protocol/nodes.ts'
import { Refusal } from '../../protocol/problems.ts'
import { toAmount, toMs } from '../../protocol/units.ts'
import type { Reply } from '../commands.ts'
import { dropHolds } from '../reservations/holds.ts'
import { cancelIncrease } from '../resize/resize.ts'
import type { Container } from '../state/app.ts'
import { record } from '../state/apply.ts'
import { poolFor } from '../state/apply-nodes.ts'
import type { Cluster } from '../state/cluster.ts'
import { forgottenAtMs, givenUpAtMs, nodeDueMs } from '../state/deadlines.ts'
import type { NodeRecord } from '../state/facts.ts'
import { checkRoomFor } from '../state/memory.ts'
import { holdsOn, type Node } from '../state/node.ts'
import { WHOLE_GPU } from '../state/vector.ts'
import { canonical, mustGet, own } from '../structures/support.ts'
import { finish } from './container-life.ts'
import { hear } from './liveness.ts'
import { requireNode } from './lookup.ts'
import { checkNames } from './sizing.ts'

/** Records a change after which what was held on the node may no longer make sense. */
export function changeAndRelease(cluster: Cluster, node: Node, change: Partial<NodeRecord>): void {
  dropHolds(cluster, holdsOn(node))
  if (change.registration && poolFor(cluster, change.registration) !== node.pool) {
    for (const container of node.containers) cancelIncrease(cluster, container)
  }
  record(cluster, ['nodeChanged', node.number, change])
}

function checkDevices({ resources, devices }: NodeRegistration, field: string): void {
  const gpus = toAmount('gpu', own(resources, 'gpu') ?? 0) / WHOLE_GPU
  if (!Number.isInteger(gpus) || gpus > LIMITS.devicesPerNode) {
    const rule = `a node has a whole number of GPUs, up to ${LIMITS.devicesPerNode}`
    throw new Refusal('malformed', `${field}resources.gpu: ${rule}`)
  }
  if (devices !== undefined && (devices.length !== gpus || new Set(devices).size !== gpus)) {
    throw new Refusal(
      'malformed',
      `${field}devices: give a different id for each of its ${gpus} GPUs`,
    )
  }
}

function checkBatch(cluster: Cluster, { nodes }: NodeBatch): void {
  const ids = new Set<string>()
  nodes.forEach((node, index) => {
    const field = nodes.length > 1 ? `nodes[${index}].` : ''
    if (ids.size === ids.add(node.id).size) {
      throw new Refusal('malformed', `${field}id: is in this call twice; name each node once`)
    }
    checkDevices(node, field)
    const known = cluster.nodesById.get(node.id)
    const instance = known?.lostAtMs === null ? known.registration.instance : undefined
    if (instance !== undefined && instance !== node.instance) {
      throw new Refusal(
        'nodeInUse',
        `${field}instance: another machine is live as ${JSON.stringify(node.id)}; use another name, or remove that node`,
      )
    }
  })
  checkNames(
    cluster,
    new Set(nodes.flatMap(({ resources }) => Object.keys(resources))),
    'resources',
  )
  checkRoomFor(cluster, 'node', nodes.filter(({ id }) => !cluster.nodesById.has(id)).length)
}

export function registerNodes(cluster: Cluster, batch: NodeBatch): Reply<'registerNodes'> {
  checkBatch(cluster, batch)
  const { counters, nowMs } = cluster
  return batch.nodes.map(({ id, ...registration }) => {
    const epoch = counters.nextEpoch
    const known = cluster.nodesById.get(id)
    if (known === undefined) {
      record(cluster, ['nodeJoined', newNode(counters.nextNode, id, epoch, registration, nowMs)])
    } else {
      const back = {
        epoch,
        seenAtMs: nowMs,
        isConnected: true,
        ...(known.lostAtMs !== null && { lostAtMs: null }),
      }
      const isSame = canonical(registration) === canonical(known.registration)
      if (isSame) record(cluster, ['nodeChanged', known.number, back])
      else changeAndRelease(cluster, known, { ...back, registration })
    }
    hear(cluster, mustGet(cluster.nodesById, id))
    return { id, epoch }
  })
}

function newNode(
  number: number,
  id: string,
  epoch: number,
  registration: NodeRegistration,
  nowMs: number,
): NodeRecord {
  return {
    number,
    id,
    epoch,
    registration,
    seenAtMs: nowMs,
    lostAtMs: null,
    drain: null,
    faults: null,
    isConnected: true,
    owesFullReport: false,
    strays: [],
    isOverfull: false,
    idleSinceMs: nowMs,
  }
}

export function changeNode(cluster: Cluster, id: string, { resources, labels }: NodeChange): Node {
  const node = requireNode(cluster, id)
  const registration = {
    ...node.registration,
    ...(resources && { resources }),
    ...(labels && { labels }),
  }
  const gpus = toAmount('gpu', own(registration.resources, 'gpu') ?? 0) / WHOLE_GPU
  if (registration.devices) registration.devices = registration.devices.slice(0, gpus)
  checkDevices(registration, '')
  checkNames(cluster, Object.keys(registration.resources), 'resources')
  changeAndRelease(cluster, node, { registration })
  return node
}

/** Takes back drain warnings that no process has been signalled of. */
function withdrawDrain(cluster: Cluster, node: Node): void {
  for (const { id, state, detail } of node.containers) {
    const warning = state === 'stopping' ? undefined : detail?.warning
    if (warning?.cause === 'drain' && !warning.isSignalled) record(cluster, ['spared', id])
  }
}

export function drainNode(cluster: Cluster, id: string, timeout: string | undefined): Node {
  const node = requireNode(cluster, id)
  const deadlineMs = timeout === undefined ? null : cluster.nowMs + toMs(timeout)
  withdrawDrain(cluster, node)
  changeAndRelease(cluster, node, { drain: { deadlineMs } })
  return node
}

export function restoreNode(cluster: Cluster, id: string): Node {
  const node = requireNode(cluster, id)
  if (node.drain !== null) record(cluster, ['nodeChanged', node.number, { drain: null }])
  withdrawDrain(cluster, node)
  return node
}

/** Its last pings were never stored, so the close counts as a sign of life. */
export function disconnectNode(cluster: Cluster, id: string): void {
  const node = cluster.nodesById.get(id)
  if (node === undefined || !node.isConnected || node.lostAtMs !== null) return
  changeAndRelease(cluster, node, { isConnected: false, seenAtMs: cluster.nowMs })
  hear(cluster, node)
}

export function giveUp(
  cluster: Cluster,
  node: Node,
  isLost: (container: Container) => boolean,
): void {
  for (const container of node.containers.filter(isLost)) {
    if (cluster.containers.has(container.id)) finish(cluster, container, { reason: 'nodeLost' })
  }
}

export function removeNode(cluster: Cluster, node: Node): void {
  dropHolds(cluster, holdsOn(node))
  giveUp(cluster, node, () => true)
  record(cluster, ['nodeRemoved', node.number])
}

export function onNodeTimer(cluster: Cluster, node: Node): void {
  const { nowMs } = cluster
  if (node.lostAtMs === null && nodeDueMs(cluster, node) <= nowMs) {
    const mayRunWork = node.containers.some(({ state }) => state !== 'granted')
    const owesFullReport = node.owesFullReport || mayRunWork
    const seenAtMs = node.heardAtMs ?? node.seenAtMs
    cluster.unwritten.delete(node)
    changeAndRelease(cluster, node, { lostAtMs: nowMs, owesFullReport, seenAtMs })
  }
  if (node.lostAtMs !== null) {
    giveUp(
      cluster,
      node,
      (each) => each.state === 'stopping' || givenUpAtMs(cluster, each) <= nowMs,
    )
  }
  if (node.containers.length === 0 && forgottenAtMs(node) <= nowMs) removeNode(cluster, node)
  else cluster.timers.ringBy(node, nodeDueMs(cluster, node))
}
