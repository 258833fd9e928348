import { tendApps } from '../calls/app-life.ts'
import { reviewPreemption } from '../preemption/review.ts'
import { admitApps } from '../queues/admission.ts'
import { refreshPool } from '../queues/bounds.ts'
import { RANKINGS_PER_HALF_LIFE } from '../queues/past-use.ts'
import {
  dropUncovered,
  moveReservation,
  settleHolds,
  settlePoolHolds,
} from '../reservations/settle.ts'
import type { Cluster } from '../state/cluster.ts'
import { isOutOfMemory } from '../state/memory.ts'
import type { Pool } from '../state/pool.ts'
import { attempt } from './attempt.ts'
import { endNeedlessHoldBacks } from './headroom.ts'
import { nextInLine, parkForLimit, parkForRoom, rerankLine, shut } from './line.ts'
import { hasRoom } from './search.ts'
import { markFull } from './shapes.ts'
import { wakeForBackfill, wakeForLimits, wakeForRoom, watchUserLimit } from './wake.ts'

export function hasWorkLeft(cluster: Cluster): boolean {
  if (cluster.mayAdmit || cluster.appsToTend.size > 0) return true
  if (isOutOfMemory(cluster)) return false
  for (const pool of cluster.pools.values()) if (pool.needsPass) return true
  return false
}

/** Does all that the last command made possible, or as much as `stepsLeft` allows. */
export function schedule(cluster: Cluster): void {
  do {
    if (cluster.appsToTend.size > 0) tendApps(cluster)
    if (cluster.mayAdmit) admitApps(cluster)
    if (isOutOfMemory(cluster)) continue
    for (const pool of cluster.pools.values()) {
      if (pool.needsPass) runPass(cluster, pool)
      if (pool.holdingBack.size > 0) endNeedlessHoldBacks(pool)
      if (pool.needsReview && !pool.needsPass) reviewPreemption(cluster, pool)
    }
  } while (hasWorkLeft(cluster) && --cluster.stepsLeft > 0)
}

function runPass(cluster: Cluster, pool: Pool): void {
  pool.needsPass = false
  if (pool.shapes.size === 0 && pool.nodesWithNews.length === 0) return
  cluster.passes++
  if (pool.shapes.size > 0) refreshOrder(cluster, pool)
  wakeForLimits(pool)
  if (pool.haveLimitsMoved) dropUncovered(cluster, pool)
  const { reservableVersion } = pool
  takeNews(cluster, pool)
  if (pool.timedCount > 0) wakeForBackfill(pool)
  // A hold that has just been met may have been its user's last wait.
  if (pool.elastic.size > 0) wakeForLimits(pool)
  // What has just been woken is served below; only what is still unread needs another pass.
  pool.needsPass = pool.nodesWithNews.length + pool.refunded.size > 0 || pool.haveLimitsMoved
  // Gangs that hold room were tried first, and a hold dropped since may have been in their way.
  pool.needsPass ||= pool.holdingGangs.size > 0 && pool.reservableVersion !== reservableVersion
  if (!serveLine(cluster, pool)) pool.needsPass = true
  else if (pool.released.size > 0) {
    for (const node of pool.released) if (node.pool === pool) moveReservation(cluster, node)
    pool.released.clear()
  }
}

function refreshOrder(cluster: Cluster, pool: Pool): void {
  const hasAged = cluster.nowMs - pool.rankedAtMs > pool.halfLifeMs / RANKINGS_PER_HALF_LIFE
  if (pool.halfLifeMs > 0 && hasAged) {
    pool.rankedAtMs = cluster.nowMs
    rerankLine(pool)
  }
  refreshPool(pool)
}

/** Meets the holds on nodes that have changed, and wakes the asks that could use what is left. */
function takeNews(cluster: Cluster, pool: Pool): void {
  settlePoolHolds(cluster, pool)
  const nodes = pool.nodesWithNews
  pool.nodesWithNews = []
  for (const node of nodes) {
    const { news } = node
    if (node.pool !== pool) continue
    node.news = 'none'
    if (news !== 'room' && pool.reservations.size > 0) pool.released.add(node)
    if (pool.shapes.size > 0) wakeForRoom(node, news)
    settleHolds(cluster, node, news === 'release')
  }
}

/** Serves the line until nothing in it can be placed. Returns false if it had to stop sooner. */
function serveLine(cluster: Cluster, pool: Pool): boolean {
  for (let entry = nextInLine(pool); entry !== undefined; entry = nextInLine(pool)) {
    if (--cluster.stepsLeft < 0 || isOutOfMemory(cluster)) return false
    // A dropped hold or a lifted limit may have brought an earlier ask back.
    if (pool.nodesWithNews.length > 0 || pool.refunded.size > 0) return false
    const factsBefore = cluster.facts.length
    const outcome = attempt(cluster, entry)
    cluster.stepsLeft -= cluster.facts.length - factsBefore
    if (outcome.kind !== 'skipped') {
      if (pool.elastic.size > 0) wakeForLimits(pool)
    } else if ('account' in outcome) {
      if (outcome.level === 'ask') parkForLimit(entry, outcome.account)
      else shut(outcome.account)
      watchUserLimit(outcome.account)
    } else if (outcome.reason === 'noRoom' && !isAnyShapeOpen(pool)) {
      // Nobody can pass it, so it keeps its place: a full cluster's backlog is never walked.
      return true
    } else parkForRoom(entry)
  }
  return true
}

function isAnyShapeOpen(pool: Pool): boolean {
  const { openShapes } = pool
  for (let shape = openShapes.at(-1); shape !== undefined; shape = openShapes.at(-1)) {
    if (shape.readyCount > 0 && !shape.isFull) {
      if (hasRoom(shape)) return true
      markFull(shape)
    }
    shape.isInOpenList = false
    openShapes.pop()
  }
  return false
}
