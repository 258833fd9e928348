import { formatDuration } from '../../protocol/units.ts'
import type { Blocker, DryRun, Explanation } from '../../protocol/views.ts'
import { findApp, requireApp } from '../calls/lookup.ts'
import { askOrderOf } from '../placement/ask-order/index.ts'
import { eventAllowance } from '../placement/attempt.ts'
import { homePool, pendingAsks } from '../placement/entries.ts'
import { type Entry, heldUpBy } from '../placement/line.ts'
import { couldHave } from '../placement/search.ts'
import { Shape } from '../placement/shapes.ts'
import { planFor } from '../preemption/review.ts'
import type { Plan } from '../preemption/victims.ts'
import { admissionBlockers } from '../queues/admission.ts'
import { refreshPool } from '../queues/bounds.ts'
import { compareApps } from '../queues/order.ts'
import { metByMs, roomByMs } from '../reservations/backfill.ts'
import { soonestLayout } from '../reservations/reserve.ts'
import { type Account, leafOf } from '../state/account.ts'
import { type App, type Ask, appNumber, containerId, hasEnded } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { isOutOfMemory } from '../state/memory.ts'
import { limitBlockers } from './limit-blockers.ts'
import { noNodeBlocker, roomBlockers } from './room-blockers.ts'

const ASKS_EXPLAINED = 1000
/** Estimates and victims take a walk of the nodes, so only the most urgent asks get them. */
const ASKS_ESTIMATED = 3

function appBlockers(cluster: Cluster, entry: Entry): Blocker[] {
  const { app } = entry.ask
  const blockers: Blocker[] = []
  if (isOutOfMemory(cluster)) {
    const detail = `the cluster's memory is full, with ${cluster.containers.size} containers`
    blockers.push({
      code: 'clusterFull',
      detail,
      remedy: 'wait for work to end, or use a second cluster',
    })
  }
  if (eventAllowance(app) <= 0) {
    const detail = `${app.outbox.events.length} events are unacknowledged`
    blockers.push({ code: 'unacknowledged', detail, remedy: 'call allocate with "ack"' })
  }
  const first = heldUpBy(entry)
  if (first !== undefined) {
    const detail = `the app's order is ${app.askOrder}, and ask ${first.ask.id} comes first`
    blockers.push({
      code: 'askOrder',
      detail,
      remedy: 'raise the priority of this ask, or cancel that one',
    })
  }
  return blockers
}

export function entryBlockers(cluster: Cluster, entry: Entry): Blocker[] {
  refreshPool(entry.account.pool)
  return [...appBlockers(cluster, entry), ...limitBlockers(cluster, entry), ...roomBlockers(entry)]
}

function blockersOf(cluster: Cluster, ask: Ask): Blocker[] {
  const entry = ask.entries[0]
  if (entry !== undefined) return entryBlockers(cluster, entry)
  const never = noNodeBlocker(new Shape(cluster, homePool(cluster, ask), ask, 'any'))
  return [...admissionBlockers(cluster, ask.app), ...(never ? [never] : [])]
}

function retryBlocker(cluster: Cluster, app: App): Blocker | undefined {
  const leftMs = (app.retries[0]?.readyAtMs ?? 0) - cluster.nowMs
  if (leftMs <= 0) return undefined
  const detail = `a task failed, and runs again after a delay of up to ${formatDuration(leftMs)}`
  return { code: 'retryDelay', detail, remedy: 'wait, or submit with a shorter retryDelay' }
}

/** The first thing that the most urgent of these pending asks waits for. */
export function firstBlocker(cluster: Cluster, app: App, pending: Ask[]): Blocker | undefined {
  if (app.state === 'waiting') return admissionBlockers(cluster, app)[0]
  if (pending.length === 0) return hasEnded(app) ? undefined : retryBlocker(cluster, app)
  const { compare } = askOrderOf(app)
  return blockersOf(
    cluster,
    pending.reduce((a, b) => (compare(a, b) <= 0 ? a : b)),
  )[0]
}

function placeInLine(account: Account): number {
  let place = 1
  for (const user of leafOf(account).children?.values() ?? []) {
    if (user.pendingCount === 0) continue
    for (const other of user.children?.values() ?? []) {
      if (other !== account && other.pendingCount > 0 && compareApps(other, account) < 0) place++
    }
  }
  return place
}

function placeAmongUnadmitted(cluster: Cluster, app: App): number {
  const isAhead = (other: App): boolean =>
    other.queue === app.queue && (app.priority - other.priority || other.number - app.number) < 0
  return 1 + [...cluster.waitingApps].filter(isAhead).length
}

/** When time limits will have made room for it: for sure with a reservation, else at the earliest. */
function estimateStartMs({ ask, shape }: Entry): number {
  const { pool, size } = shape
  const soonest = (times: number[]): number => times.reduce((a, b) => Math.min(a, b), Infinity)
  const holds = [...(ask.holds ?? [])]
  const deadlines = holds.map((hold) =>
    hold.kind === 'reservation'
      ? metByMs(hold)
      : Math.max(0, ...hold.node.containers.map(({ detail }) => detail?.warning?.deadlineMs ?? 0)),
  )
  if (soonest(deadlines) < Infinity || pool.timedCount === 0) return soonest(deadlines)
  const nodes = [...pool.nodes].filter(
    (node) => node.reservation === undefined && couldHave(shape, node),
  )
  if (!shape.terms.gang) return soonest(nodes.map((node) => roomByMs(node, size.amounts, 1)))
  const layout = soonestLayout(shape, nodes)
  const times = [...(layout ?? [])].map(([node, count]) => roomByMs(node, size.amounts, count))
  return layout === undefined ? Infinity : times.reduce((a, b) => Math.max(a, b), 0)
}

export function describeVictims(plan: Plan | undefined): DryRun['wouldPreempt'] {
  return (plan?.victims ?? []).map(({ id, ask: { app } }) => ({
    container: containerId(id),
    app: app.id,
    queue: app.queuePath,
  }))
}

/** Every blocker of each pending ask, most urgent ask first. */
export function explain(cluster: Cluster, appId: string, nowMs: number): Explanation {
  cluster.nowMs = Math.max(cluster.nowMs, nowMs)
  const isPast = appNumber(appId) > 0 && appNumber(appId) < cluster.counters.nextApp
  const app = isPast ? findApp(cluster, appId) : requireApp(cluster, appId)
  if (app === undefined || hasEnded(app)) return { asks: [] }
  const places = new Map(app.accounts.map((account) => [account, placeInLine(account)]))
  const unadmittedPlace = app.state === 'waiting' ? placeAmongUnadmitted(cluster, app) : 1
  const asks = pendingAsks(app).sort(askOrderOf(app).compare).slice(0, ASKS_EXPLAINED)
  return {
    asks: asks.map((ask, index) => {
      const entry = ask.entries[0]
      const blockers = blockersOf(cluster, ask)
      const estimated = index < ASKS_ESTIMATED ? entry : undefined
      const lacksOnlyRoom = blockers.every(({ code }) =>
        ['noRoom', 'reserved', 'preempting'].includes(code),
      )
      const startMs = estimated && lacksOnlyRoom ? estimateStartMs(estimated) : Infinity
      const isObserved = estimated !== undefined && app.queue.settings.isObserving
      return {
        id: ask.id,
        pending: ask.pending,
        blockers,
        placeInLine: (entry && places.get(entry.account)) ?? unadmittedPlace,
        estimatedStart: startMs < Infinity ? Math.max(startMs, cluster.nowMs) : undefined,
        wouldPreempt: isObserved ? describeVictims(planFor(cluster, estimated)) : undefined,
      }
    }),
  }
}
