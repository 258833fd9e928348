import type { AllocateRequest } from '../protocol/apps.ts'
import type { AskStatus } from '../protocol/asks.ts'
import type { ClusterConfig } from '../protocol/config.ts'
import { statusOf } from './calls/asks.ts'
import { overhear } from './calls/liveness.ts'
import { findApp } from './calls/lookup.ts'
import type { Person } from './commands.ts'
import { hasWorkLeft } from './placement/pass.ts'
import { administers, administersQueue } from './queues/routing.ts'
import { nearestQueue } from './queues/tree.ts'
import { apply } from './state/apply.ts'
import { Cluster, type Observer } from './state/cluster.ts'
import type { Fact, ShelvedAsk } from './state/facts.ts'

// The scheduler's whole surface. docs/architecture.md tells how the service drives it.

export { validateReconfigure } from './calls/configure.ts'
export { check, checkInSteps } from './check.ts'
export type * from './commands.ts'
export { demand } from './explain/demand.ts'
export { dryRun } from './explain/dry-run.ts'
export { explain } from './explain/explain.ts'
export { handle } from './handle.ts'
export { isWithinQueue } from './queues/queue.ts'
export { validateConfig } from './queues/validate.ts'
export type { App, Ask, Container } from './state/app.ts'
export { appNumber, containerId, containerNumber } from './state/app.ts'
export type { Cluster, Observer } from './state/cluster.ts'
export { appWaitLimitMs, nodeWaitLimitMs } from './state/deadlines.ts'
export type { Fact, ShelvedAsk } from './state/facts.ts'
export { estimateBytes } from './state/memory.ts'
export type { Node } from './state/node.ts'
export { snapshot } from './state/snapshot.ts'
export { type Steps, withoutPause } from './structures/steps.ts'
export { appView, listApps, matchesQuery } from './views/apps.ts'
export { containerView, listContainers } from './views/containers.ts'
export { listNodes, nodeMap, nodeView } from './views/nodes.ts'
export { listQueues, queueView, summary } from './views/queues.ts'

/** An empty cluster with the default configuration. */
export function createCluster(observer?: Observer): Cluster {
  const cluster = new Cluster(observer)
  apply(cluster, ['configured', {}])
  return cluster
}

/** Applies stored facts: a snapshot's chunks (at time 0), then each later commit at its time. */
export function replay(cluster: Cluster, facts: readonly Fact[], atMs: number): void {
  cluster.nowMs = Math.max(cluster.nowMs, atMs)
  for (const fact of facts) apply(cluster, fact)
}

/** Call it once, after the last `replay`. */
export function finishRecovery(cluster: Cluster): void {
  takeChanged(cluster)
  cluster.mayAdmit = cluster.waitingApps.size > 0
}

/** False if the facts are only acknowledgements: callers repeat those, so they may be stored late. */
export function isUrgent(facts: readonly Fact[]): boolean {
  return facts.some(([type]) => type !== 'acked' && type !== 'nodeAcked')
}

/** When `tick` must next be sent: 0 while a pass is cut, and Infinity if nothing is due. */
export function nextDeadlineMs(cluster: Cluster): number {
  return hasWorkLeft(cluster) ? 0 : cluster.timers.nextAtMs
}

export function hearFromNode(cluster: Cluster, id: string, atMs: number): void {
  overhear(cluster, cluster.nodesById.get(id), atMs)
}

export function hearFromApp(cluster: Cluster, id: string, atMs: number): void {
  overhear(cluster, findApp(cluster, id), atMs)
}

/** The epoch that the node's token must carry; undefined if there is no such node. */
export function nodeEpoch(cluster: Cluster, id: string): number | undefined {
  return cluster.nodesById.get(id)?.epoch
}

export function appEpoch(cluster: Cluster, id: string): number | undefined {
  return findApp(cluster, id)?.epoch
}

/**
 * Those with new events, a new revision or epoch, or that have gone, since they were last taken.
 * It takes the `most` oldest of each kind.
 */
export function takeChanged(
  cluster: Cluster,
  most = Infinity,
): { apps: string[]; nodes: string[] } {
  return {
    apps: cluster.changedApps.splice(0, most).map(taken),
    nodes: cluster.changedNodes.splice(0, most).map(taken),
  }
}

function taken(caller: { id: string; isChanged: boolean }): string {
  caller.isChanged = false
  return caller.id
}

export function hasAppEvents(cluster: Cluster, id: string): boolean {
  return (findApp(cluster, id)?.outbox.events.length ?? 0) > 0
}

export function hasNodeEvents(cluster: Cluster, id: string): boolean {
  return (cluster.nodesById.get(id)?.outbox.events.length ?? 0) > 0
}

export function askStatuses(cluster: Cluster, appId: string, ids: readonly string[]): AskStatus[] {
  const app = findApp(cluster, appId)
  return ids.flatMap((id) => app?.asks.get(id) ?? []).map(statusOf)
}

/** The app's owner, an admin, or one on an `administer` list above it. */
export function mayAdminister(cluster: Cluster, person: Person, appId: string): boolean {
  const app = findApp(cluster, appId)
  return app === undefined ? person.isAdmin : administers(person, app)
}

export function mayAdministerQueue(cluster: Cluster, person: Person, path: string): boolean {
  return administersQueue(person, nearestQueue(cluster, path))
}

/** The asks of this call to look for in storage, and to pass to `allocate` as `shelved`. */
export function shelvedAskIds(cluster: Cluster, appId: string, request: AllocateRequest): string[] {
  const app = findApp(cluster, appId)
  if (!app?.hasShelvedAsks) return []
  return (request.asks ?? []).map(({ id }) => id).filter((id) => !app.asks.has(id))
}

/** The asks that these facts move out of memory. */
export function shelvedAsksIn(facts: readonly Fact[]): { app: string; ask: ShelvedAsk }[] {
  return facts.filter((fact) => fact[0] === 'askShelved').map(([, , app, ask]) => ({ app, ask }))
}

/** The stored launches that memory refers to. A shelved ask may refer to one more. */
export function liveLaunchIds(cluster: Cluster): Set<number> {
  const ids = new Set<number>()
  for (const { launch } of cluster.asks.values()) if (launch !== null) ids.add(launch.id)
  for (const { outbox } of cluster.nodes.values()) {
    for (const order of outbox.events) if (order.type === 'launch') ids.add(order.launchId)
  }
  return ids
}

export function configOf(cluster: Cluster): ClusterConfig {
  return cluster.settings.config
}
