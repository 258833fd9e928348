import { msOr } from '../queues/settings.ts'
import { type App, type Container, endsByMs } from './app.ts'
import type { Cluster } from './cluster.ts'
import type { Node } from './node.ts'

// When each thing next needs attention, worked out from its state alone. Infinity is never.

/** A lost node with nothing on it is forgotten after this long. */
const LOST_NODE_KEPT_MS = 7 * 24 * 3600 * 1000
/** An ended app waits this long for its app master to hear its last events. */
const ENDED_APP_KEPT_MS = 60_000

/**
 * A stored last-seen time may lag by half a timeout, so a caller that has not been heard since a
 * recovery gets that much more. It is measured from the stored time, so hibernating gains nothing.
 */
function timesOutAtMs(cluster: Cluster, caller: App | Node, timeoutMs: number): number {
  const heardAtMs = caller.heardAtMs ?? caller.seenAtMs + Math.ceil(timeoutMs / 2)
  return Math.max(heardAtMs, cluster.counters.resumedAtMs) + timeoutMs
}

/** A call waits no longer, so that its caller is heard again in time. */
export function nodeWaitLimitMs(cluster: Cluster): number {
  return Math.floor(cluster.settings.nodeTimeoutMs / 2)
}

export function appWaitLimitMs(cluster: Cluster): number {
  return Math.floor(cluster.settings.appTimeoutMs / 2)
}

/** Puts a deadline off until callers have had time to come back from an outage. */
function afterOutage(cluster: Cluster, atMs: number, timeoutMs: number): number {
  const reconnectMs = Math.min(timeoutMs, cluster.settings.nodeTimeoutMs)
  return Math.max(atMs, cluster.counters.resumedAtMs + reconnectMs)
}

/** When a container on a lost node is given up. */
export function givenUpAtMs(cluster: Cluster, { ask, node }: Container): number {
  const lostAfterMs = msOr(ask.terms.lostAfter, 0)
  return afterOutage(cluster, node.seenAtMs + lostAfterMs, lostAfterMs)
}

export function forgottenAtMs(node: Node): number {
  return (node.lostAtMs ?? Infinity) + LOST_NODE_KEPT_MS
}

export function nodeDueMs(cluster: Cluster, node: Node): number {
  if (node.lostAtMs === null) return timesOutAtMs(cluster, node, cluster.settings.nodeTimeoutMs)
  if (node.containers.length === 0) return forgottenAtMs(node)
  return node.containers.reduce(
    (atMs, each) => Math.min(atMs, givenUpAtMs(cluster, each)),
    Infinity,
  )
}

/** A job's master is the service, which never falls silent. */
export function appTimesOutAtMs(cluster: Cluster, app: App): number {
  return app.job === null ? timesOutAtMs(cluster, app, cluster.settings.appTimeoutMs) : Infinity
}

export function lifetimeEndsAtMs(app: App): number {
  return app.submittedAtMs + app.queue.settings.maxLifetimeMs
}

export function appDueMs(cluster: Cluster, app: App): number {
  if (app.endedAtMs !== null) return app.endedAtMs + ENDED_APP_KEPT_MS
  return Math.min(appTimesOutAtMs(cluster, app), lifetimeEndsAtMs(app))
}

/** Unlaunched containers share their app's timer, so a grant adds nothing to the deadline queue. */
export function launchDueMs(cluster: Cluster, container: Container): number {
  const { launchTimeoutMs } = cluster.settings
  return afterOutage(cluster, container.grantedAtMs + launchTimeoutMs, launchTimeoutMs)
}

export function rollbackAtMs(cluster: Cluster, { detail }: Container): number {
  if (!detail?.rollback) return Infinity
  return afterOutage(cluster, detail.rollback.atMs, cluster.settings.resizeTimeoutMs)
}

/** From a warning to the stop: the ask's choice within the queue's cap, or else the queue's. */
export function graceMsOf({ ask }: Container): number {
  const { graceMs, maxGraceMs } = ask.app.queue.settings
  return Math.min(msOr(ask.terms.grace, graceMs), Math.max(graceMs, maxGraceMs))
}

/** A process that has been signalled keeps its deadline, even if the drain is then called off. */
export function drainedAtMs({ node, detail }: Container): number {
  const warnedForMs = detail?.warning?.cause === 'drain' ? detail.warning.deadlineMs : Infinity
  return Math.min(warnedForMs, node.drain?.deadlineMs ?? Infinity)
}

/** An app master hears of a drain at once; a process is signalled only its grace before the end. */
export function drainWarningAtMs(container: Container): number {
  const atMs = drainedAtMs(container)
  if (atMs === Infinity) return Infinity
  return container.ask.terms.signal === undefined ? 0 : atMs - graceMsOf(container)
}

export function timeLimitWarningAtMs(container: Container): number {
  const { maxRuntimeMs } = container.ask
  if (maxRuntimeMs === Infinity) return Infinity
  return endsByMs(container) - Math.min(graceMsOf(container), Math.floor(maxRuntimeMs / 2))
}

export function containerDueMs(cluster: Cluster, container: Container): number {
  const { stop, warning } = container.detail ?? {}
  if (stop) {
    const { nodeTimeoutMs } = cluster.settings
    return stop.isStuck ? Infinity : afterOutage(cluster, stop.atMs + nodeTimeoutMs, nodeTimeoutMs)
  }
  return Math.min(
    rollbackAtMs(cluster, container),
    endsByMs(container),
    drainedAtMs(container),
    warning?.cause === 'preemption' ? warning.deadlineMs : Infinity,
    warning ? Infinity : Math.min(drainWarningAtMs(container), timeLimitWarningAtMs(container)),
  )
}
