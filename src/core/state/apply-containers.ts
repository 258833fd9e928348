import type { AppEvent, WarningCause } from '../../protocol/apps.ts'
import type { Resources } from '../../protocol/scalars.ts'
import { endPassing, syncEntries } from '../placement/entries.ts'
import { withItsGang } from '../preemption/trial.ts'
import { assert, mustGet } from '../structures/support.ts'
import { appAccount } from './account.ts'
import { type Ask, Container, containerId, endsByMs, hasEnded, isLeaving } from './app.ts'
import { noteChanged, tellApp } from './apply-apps.ts'
import { recount, tellNode } from './apply-nodes.ts'
import type { Cluster } from './cluster.ts'
import { containerDueMs, launchDueMs, nodeDueMs } from './deadlines.ts'
import type { ContainerDetail, ContainerEnd, ContainerFact } from './facts.ts'
import { charge, shiftLeaving } from './ledger.ts'
import type { Node } from './node.ts'
import { noteNews } from './pool.ts'

type OtherFact = Exclude<ContainerFact, { 0: 'granted' | 'finished' }>

export const NO_DETAIL: ContainerDetail = {
  version: 0,
  rollback: null,
  tokens: [],
  warning: null,
  stop: null,
  task: null,
  ports: null,
}

/** Links a container everywhere but the ledger, which takes alike ones in one go. */
export function addContainer(
  cluster: Cluster,
  id: number,
  ask: Ask,
  node: Node,
  atMs: number,
): Container {
  const container = new Container(id, ask, node, appAccount(ask.app, node.pool), atMs)
  cluster.containers.add(container)
  container.nodeSlot = node.containers.push(container) - 1
  container.appSlot = ask.app.containers.push(container) - 1
  ask.liveCount++
  if (ask.maxRuntimeMs < Infinity || node.drain !== null) {
    cluster.timers.ringBy(container, containerDueMs(cluster, container))
  }
  return container
}

export function applyGranted(
  cluster: Cluster,
  fact: Extract<ContainerFact, { 0: 'granted' }>,
): void {
  const [, askNumber, nodeNumber, first, count, devices] = fact
  const { counters, nowMs } = cluster
  const ask = mustGet(cluster.asks, askNumber)
  const node = mustGet(cluster.nodes, nodeNumber)
  const { app } = ask
  const { address } = node.registration
  assert(first >= counters.nextContainer && count <= ask.pending, 'a grant is new and was wanted')
  app.startedAtMs ??= nowMs
  let container!: Container
  for (let id = first; id < first + count; id++) {
    container = addContainer(cluster, id, ask, node, nowMs)
    container.devices = devices
    const event: AppEvent = {
      cursor: 0,
      type: 'granted',
      container: containerId(id),
      ask: ask.id,
      node: node.id,
      resources: ask.size.resources,
      version: 0,
    }
    if (address !== undefined) event.address = address
    if (devices !== undefined) event.devices = devices
    tellApp(cluster, app, event, container)
  }
  counters.nextContainer = first + count
  counters.totals.grants += count
  ask.granted += count
  ask.progressAtMs = nowMs
  endPassing(ask)
  const { pool } = node
  const { demandVersion } = pool
  const isAtHome = ask.entries[0]?.account.pool === pool
  syncEntries(cluster, ask)
  charge(cluster, container, count)
  // What was pending is now used: demand is as it was, so fair shares need no working out again.
  if (isAtHome) pool.demandVersion = demandVersion
  if (ask.launch === null) cluster.timers.ringBy(app, launchDueMs(cluster, container))
  noteChanged(cluster, app)
}

function isAlike(a: Container, b: Container): boolean {
  const isPlain = a.detail === undefined && b.detail === undefined && a.devices === undefined
  return isPlain && a.ask === b.ask && a.node === b.node && endsByMs(a) === endsByMs(b)
}

export function applyFinished(cluster: Cluster, ids: number[], end: ContainerEnd): void {
  let run: Container | undefined
  let count = 0
  for (const id of ids) {
    const container = mustGet(cluster.containers, id)
    if (run !== undefined && !isAlike(run, container)) {
      refund(cluster, run, count)
      count = 0
    }
    run = container
    count++
    const event: AppEvent = {
      cursor: 0,
      type: 'finished',
      container: containerId(id),
      ask: container.ask.id,
      reason: end.reason,
    }
    if (end.exitCode !== undefined) event.exitCode = end.exitCode
    if (end.detail !== undefined) event.detail = end.detail
    tellApp(cluster, container.ask.app, event, container)
    unlink(cluster, container)
  }
  if (run !== undefined) refund(cluster, run, count)
  if (end.reason === 'preempted') cluster.counters.totals.preemptions += ids.length
}

function unlink(cluster: Cluster, container: Container): void {
  const { ask, node, nodeSlot, appSlot } = container
  assert(container.increase === undefined, 'a finished container waits for no increase')
  cluster.containers.delete(container)
  cluster.timers.cancel(container)
  ask.liveCount--
  if (container.detail?.warning) {
    node.warnedCount--
    // The rest of its gang may have been warned only for its sake.
    for (const member of withItsGang(cluster, container)) noteNews(member.node, 'room')
  }
  const lastOnNode = node.containers.pop() as Container
  if (lastOnNode !== container) {
    node.containers[nodeSlot] = lastOnNode
    lastOnNode.nodeSlot = nodeSlot
  }
  const lastOfApp = ask.app.containers.pop() as Container
  if (lastOfApp !== container) {
    ask.app.containers[appSlot] = lastOfApp
    lastOfApp.appSlot = appSlot
  }
}

function refund(cluster: Cluster, container: Container, count: number): void {
  const { node } = container
  const { app } = container.ask
  charge(cluster, container, -count)
  noteRoom(cluster, node)
  if (node.containers.length === 0) node.idleSinceMs = cluster.nowMs
  if (node.lostAtMs !== null) cluster.timers.ringBy(node, nodeDueMs(cluster, node))
  if (app.job !== null || hasEnded(app)) cluster.appsToTend.add(app)
  noteChanged(cluster, app)
}

export function noteRoom(cluster: Cluster, node: Node): void {
  noteNews(node, 'release')
  if (node.isOverfull) node.isOverfull = node.free.some((amount) => amount < 0)
  if (node.isStrained || node.drain !== null) recount(cluster, node)
}

/** Replaces the container's detail, and keeps what is derived from it in step. */
export function changeDetail(
  cluster: Cluster,
  container: Container,
  change: Partial<ContainerDetail>,
): void {
  const { node } = container
  const [wasLeaving, wasWarned] = [isLeaving(container), !!container.detail?.warning]
  container.detail = { ...(container.detail ?? NO_DETAIL), ...change }
  node.warnedCount += Number(!!container.detail.warning) - Number(wasWarned)
  if (wasLeaving !== isLeaving(container)) {
    shiftLeaving(container, wasLeaving ? -1 : 1)
    if (node.claims.length > 0) noteNews(node, 'room')
    node.pool.needsReview = true
  }
  cluster.timers.ringBy(container, containerDueMs(cluster, container))
}

export function changeSize(cluster: Cluster, container: Container, resources: Resources): void {
  charge(cluster, container, -1)
  container.size = cluster.resources.size(resources)
  charge(cluster, container, 1)
}

export function applyContainerFact(cluster: Cluster, fact: OtherFact): void {
  if (fact[0] === 'ganged') {
    const gang = { first: fact[1], peers: fact[2] }
    gang.peers.forEach((_, rank) => {
      const member = cluster.containers.get(gang.first + rank)
      if (member !== undefined) member.gang = gang
    })
    return
  }
  const container = mustGet(cluster.containers, fact[1])
  const { node } = container
  const { app } = container.ask
  const about = { cursor: 0, container: containerId(container.id) }
  switch (fact[0]) {
    case 'tasked':
      changeDetail(cluster, container, { task: fact[2] })
      break
    case 'launched':
      container.state = 'launched'
      cluster.counters.nextLaunch = Math.max(cluster.counters.nextLaunch, fact[2] + 1)
      tellNode(cluster, node, { type: 'launch', ...about, launchId: fact[2] })
      return
    case 'started':
      container.state = 'running'
      if (fact[2] !== null) changeDetail(cluster, container, { ports: fact[2] })
      tellApp(
        cluster,
        app,
        { type: 'started', ...about, ...(fact[2] && { ports: fact[2] }) },
        container,
      )
      break
    case 'warned':
      applyWarned(cluster, container, fact[2], fact[3])
      break
    case 'spared':
      changeDetail(cluster, container, { warning: null })
      tellApp(cluster, app, { type: 'spared', ...about }, container)
      break
    case 'stopped':
      container.state = 'stopping'
      changeDetail(cluster, container, {
        stop: { reason: fact[2], atMs: cluster.nowMs, isStuck: false },
      })
      tellNode(cluster, node, { type: 'stop', ...about, graceMs: fact[3] })
      break
    case 'stuck': {
      const stop = container.detail?.stop
      assert(stop, 'only a stopping container is stuck')
      changeDetail(cluster, container, { stop: { ...stop, isStuck: true } })
      return
    }
  }
  noteChanged(cluster, app)
}

function applyWarned(
  cluster: Cluster,
  container: Container,
  cause: WarningCause,
  deadline: number,
): void {
  const { app, terms } = container.ask
  const about = { cursor: 0, container: containerId(container.id), deadline, cause }
  const wasSignalled = container.detail?.warning?.isSignalled ?? false
  const signal = container.state === 'granted' || wasSignalled ? undefined : terms.signal
  const isSignalled = wasSignalled || signal !== undefined
  changeDetail(cluster, container, { warning: { cause, deadlineMs: deadline, isSignalled } })
  tellApp(cluster, app, { type: 'preempting', ...about }, container)
  if (signal !== undefined) tellNode(cluster, container.node, { type: 'warn', ...about, signal })
}
