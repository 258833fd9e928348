import { reachOf } from '../placement/constraints.ts'
import { reenter, wakeAsk } from '../placement/entries.ts'
import { refreshPool } from '../queues/bounds.ts'
import { App, Ask, Container } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { Node } from '../state/node.ts'
import { onAppTimer } from './app-life.ts'
import { onContainerTimer } from './container-life.ts'
import { onNodeTimer } from './nodes.ts'

/** Rings the timers that are due, as far as the command's steps allow. */
export function tick(cluster: Cluster): void {
  for (const pool of cluster.pools.values()) if (pool.claims.size > 0) refreshPool(pool)
  while (cluster.stepsLeft > 0) {
    const owner = cluster.timers.takeDue(cluster.nowMs)
    if (owner === undefined) return
    const factsBefore = cluster.facts.length
    if (owner instanceof Node) onNodeTimer(cluster, owner)
    else if (owner instanceof App) onAppTimer(cluster, owner)
    else if (owner instanceof Container) onContainerTimer(cluster, owner)
    else if (owner instanceof Ask) onAskTimer(cluster, owner)
    else owner.needsReview = true
    cluster.stepsLeft -= 1 + cluster.facts.length - factsBefore
  }
}

/** Its reach has widened, or it has waited long enough to reserve. */
function onAskTimer(cluster: Cluster, ask: Ask): void {
  const { reach, untilMs } = reachOf(cluster, ask)
  if (ask.entries[0]?.shape.reach !== reach) reenter(cluster, [ask])
  cluster.timers.ringBy(ask, untilMs)
  wakeAsk(ask)
  for (const { account } of ask.entries) account.pool.needsPass = true
}
