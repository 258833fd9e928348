import { CONFIG_DEFAULTS } from '../../protocol/config.ts'
import type { NodeRegistration } from '../../protocol/nodes.ts'
import { toMs } from '../../protocol/units.ts'
import { emptyRoom, refreshOffer } from '../placement/room.ts'
import { wakeForRack } from '../placement/wake.ts'
import { assert, getOrAdd, mustGet, own } from '../structures/support.ts'
import { appAccount } from './account.ts'
import { containerNumber } from './app.ts'
import type { Cluster, Observer } from './cluster.ts'
import { containerDueMs, nodeDueMs } from './deadlines.ts'
import type { NodeFact, NodeOrder, NodeRecord } from './facts.ts'
import { charge } from './ledger.ts'
import { NO_LABELS, Node, stateOf, whyUnavailable } from './node.ts'
import { markStale, noteNews, type Pool } from './pool.ts'
import { addTo, at, GPU, WHOLE_GPU } from './vector.ts'

export function applyNodeFact(cluster: Cluster, fact: NodeFact): void {
  if (fact[0] === 'nodeJoined') {
    const node = addNode(cluster, fact[1])
    wakeForRack(cluster, node)
    cluster.observer?.nodeChanged(node, 'joined', cluster.nowMs)
    return
  }
  const node = mustGet(cluster.nodes, fact[1])
  switch (fact[0]) {
    case 'nodeChanged':
      changeNode(cluster, node, fact[2])
      break
    case 'nodeRemoved':
      removeNode(cluster, node)
      break
    case 'nodeAcked':
      cluster.eventCount -= node.outbox.acknowledge(fact[2])
      break
    case 'toldToStop':
      for (const container of fact[2]) {
        const graceMs = toMs(CONFIG_DEFAULTS.preemption.grace)
        tellNode(cluster, node, { type: 'stop', cursor: 0, container, graceMs })
      }
  }
}

function noteChanged(cluster: Cluster, node: Node): void {
  if (!node.isChanged) cluster.changedNodes.push(node)
  node.isChanged = true
}

/** Gives the order its cursor and puts it in the node's outbox. */
export function tellNode(cluster: Cluster, node: Node, order: NodeOrder): void {
  const { outbox } = node
  order.cursor = outbox.nextCursor()
  outbox.events.push(order)
  cluster.eventCount++
  noteChanged(cluster, node)
  // A node that reports but never acknowledges must not grow its outbox for ever.
  if (order.cursor % 1024 > 0 || outbox.events.length < 1024) return
  const recent = order.cursor - 10_000
  const kept = outbox.events.filter(
    ({ type, container, cursor }) =>
      cluster.containers.has(containerNumber(container)) || (type === 'stop' && cursor > recent),
  )
  cluster.eventCount -= outbox.events.length - kept.length
  outbox.events = kept
}

export function poolFor(cluster: Cluster, { labels }: NodeRegistration): Pool {
  const name = own(labels, 'pool') ?? ''
  return mustGet(cluster.pools, own(cluster.settings.config.pools, name) === undefined ? '' : name)
}

export function addNode(cluster: Cluster, record: NodeRecord): Node {
  const { counters } = cluster
  const { registration } = record
  const capacity = cluster.resources.size(registration.resources)
  const node = new Node(record, poolFor(cluster, registration), capacity)
  counters.nextNode = Math.max(counters.nextNode, node.number + 1)
  counters.nextEpoch = Math.max(counters.nextEpoch, node.epoch + 1)
  cluster.nodes.set(node.number, node)
  cluster.nodesById.set(node.id, node)
  attach(cluster, node)
  cluster.timers.ringBy(node, nodeDueMs(cluster, node))
  return node
}

function removeNode(cluster: Cluster, node: Node): void {
  assert(node.containers.length === 0 && !node.reservation, 'a removed node is empty')
  cluster.observer?.nodeChanged(node, 'removed', cluster.nowMs)
  detach(cluster, node)
  cluster.nodes.delete(node.number)
  cluster.nodesById.delete(node.id)
  wakeForRack(cluster, node)
  cluster.unwritten.delete(node)
  cluster.timers.cancel(node)
  cluster.eventCount -= node.outbox.events.length
  noteChanged(cluster, node)
}

function describeChange(
  change: Partial<NodeRecord>,
): Parameters<Observer['nodeChanged']>[1] | undefined {
  if (change.lostAtMs !== undefined) return change.lostAtMs === null ? 'joined' : 'lost'
  if (change.drain !== undefined) return change.drain === null ? 'restored' : 'draining'
  return 'registration' in change || 'faults' in change ? 'changed' : undefined
}

function changeNode(cluster: Cluster, node: Node, change: Partial<NodeRecord>): void {
  const { counters, timers } = cluster
  if ('registration' in change || 'faults' in change) rebuildNode(cluster, node, change)
  else Object.assign(node, change)
  if ('registration' in change) wakeForRack(cluster, node)
  recount(cluster, node)
  counters.nextEpoch = Math.max(counters.nextEpoch, node.epoch + 1)
  timers.ringBy(node, nodeDueMs(cluster, node))
  if (change.drain)
    for (const each of node.containers) timers.ringBy(each, containerDueMs(cluster, each))
  if (change.epoch !== undefined || change.lostAtMs) noteChanged(cluster, node)
  const described = describeChange(change)
  if (described !== undefined) cluster.observer?.nodeChanged(node, described, cluster.nowMs)
}

/** Takes the node and its charges out of the books, changes it, and puts all back. */
export function rebuildNode(cluster: Cluster, node: Node, change: Partial<NodeRecord>): void {
  detach(cluster, node)
  Object.assign(node, change)
  attach(cluster, node)
  node.isOverfull = node.free.some((amount) => amount < 0)
  recount(cluster, node)
}

function textBytesOf(node: Node): number {
  const { labels, devices, resources: _, ...texts } = node.registration
  return Object.values(texts).join().length + 3 * JSON.stringify([labels, devices]).length
}

function attach(cluster: Cluster, node: Node): void {
  const { registration } = node
  const pool = poolFor(cluster, registration)
  if (pool !== node.pool) node.news = 'none'
  node.pool = pool
  node.capacity = cluster.resources.size(registration.resources)
  node.labels = registration.labels ? new Map(Object.entries(registration.labels)) : NO_LABELS
  node.rack = registration.rack ?? ''
  const gpuCount = at(node.capacity.amounts, GPU) / WHOLE_GPU
  node.deviceIds = registration.devices ?? Array.from({ length: gpuCount }, (_, i) => `${i}`)
  const { free, gpus } = emptyRoom(node)
  node.free = free
  node.gpus = gpus
  node.forecast = undefined
  node.offer = free.slice()
  for (const container of node.containers) {
    container.account = appAccount(container.ask.app, pool)
    charge(cluster, container, 1)
  }
  cluster.textBytes += textBytesOf(node)
  refreshOffer(node)
  recount(cluster, node)
}

function detach(cluster: Cluster, node: Node): void {
  for (const container of node.containers) charge(cluster, container, -1)
  count(cluster, node, -1)
  node.countedAs = undefined
  setStrained(node, false)
  node.isAvailable = false
  node.pool.nodesVersion++
  node.pool.index.delete(node)
  cluster.textBytes -= textBytesOf(node)
}

function setStrained(node: Node, isStrained: boolean): void {
  node.pool.strainedNodes += Number(isStrained) - Number(node.isStrained)
  node.isStrained = isStrained
}

/** Brings the pool into step with the node's state. */
export function recount(cluster: Cluster, node: Node): void {
  const { pool } = node
  const state = stateOf(node)
  if (state !== node.countedAs) {
    count(cluster, node, -1)
    node.countedAs = state
    count(cluster, node, 1)
  }
  setStrained(node, node.isOverfull || (state === 'lost' && node.containers.length > 0))
  const isAvailable = state === 'running' && whyUnavailable(node) === undefined
  if (isAvailable === node.isAvailable) return
  node.isAvailable = isAvailable
  pool.nodesVersion++
  pool.reservableVersion++
  pool.index.touch(node)
  noteNews(node, 'changed')
}

function count(cluster: Cluster, node: Node, sign: 1 | -1): void {
  const { pool, countedAs, capacity } = node
  if (countedAs === undefined) return
  cluster.nodeCounts[countedAs] += sign
  if (countedAs === 'lost' || countedAs === 'drained') return
  addTo(pool.capacity, capacity.amounts, sign)
  markStale(pool)
  const alike = getOrAdd(pool.capacities, capacity.key, () => ({ size: capacity, count: 0 }))
  alike.count += sign
  if (alike.count === 0) pool.capacities.delete(capacity.key)
  const rack = getOrAdd(pool.racks, node.rack, () => new Set<Node>())
  for (const members of [pool.nodes, rack]) {
    if (sign > 0) members.add(node)
    else members.delete(node)
  }
  if (rack.size === 0) pool.racks.delete(node.rack)
}
