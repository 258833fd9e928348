import { App } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { appDueMs, nodeDueMs } from '../state/deadlines.ts'
import type { Node } from '../state/node.ts'

/** Notes a call. Last-seen times are written together, once one lags by half its timeout. */
export function hear(cluster: Cluster, caller: App | Node): void {
  const { nowMs, settings, unwritten } = cluster
  const timeoutMs = caller instanceof App ? settings.appTimeoutMs : settings.nodeTimeoutMs
  if (caller.heardAtMs === nowMs) return
  caller.heardAtMs = nowMs
  cluster.timers.ringBy(caller, nowMs + timeoutMs)
  if (caller.seenAtMs === nowMs) return
  unwritten.add(caller)
  if (nowMs - caller.seenAtMs > timeoutMs / 2) writeSeen(cluster)
}

export function writeSeen(cluster: Cluster): void {
  if (cluster.unwritten.size === 0) return
  const [nodes, apps]: [number[], number[]] = [[], []]
  for (const caller of cluster.unwritten) {
    const pairs = caller instanceof App ? apps : nodes
    pairs.push(caller.number, caller.heardAtMs ?? caller.seenAtMs)
  }
  cluster.unwritten.clear()
  record(cluster, ['seen', nodes, apps])
}

/** Notes a sign of life that woke nobody, such as a socket's auto-response. Nothing is stored. */
export function overhear(cluster: Cluster, caller: App | Node | undefined, atMs: number): void {
  if (caller === undefined) return
  caller.heardAtMs = Math.max(atMs, caller.heardAtMs ?? caller.seenAtMs)
  // Left to ring one after another, idle callers' timers would never let the object hibernate.
  const isApp = caller instanceof App
  if (isApp && (caller.job || caller.containers.some(({ state }) => state === 'granted'))) return
  cluster.timers.cancel(caller)
  cluster.timers.ringBy(caller, isApp ? appDueMs(cluster, caller) : nodeDueMs(cluster, caller))
}
