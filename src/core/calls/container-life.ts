import type { FinishReason, WarningCause } from '../../protocol/apps.ts'
import { endTask } from '../jobs/tasks.ts'
import { reconsiderOnce } from '../preemption/claims.ts'
import { withItsGang } from '../preemption/trial.ts'
import { cancelIncrease, rollBack } from '../resize/resize.ts'
import { type Container, endsByMs } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import {
  containerDueMs,
  drainedAtMs,
  drainWarningAtMs,
  graceMsOf,
  rollbackAtMs,
  timeLimitWarningAtMs,
} from '../state/deadlines.ts'
import type { ContainerEnd } from '../state/facts.ts'

/** From SIGTERM to SIGKILL, for a container whose grace has been spent on a warning. */
const LAST_GRACE_MS = 5000

const REASON_FOR: Record<WarningCause, FinishReason> = {
  preemption: 'preempted',
  drain: 'drained',
  timeLimit: 'timeLimit',
}

function isLive(cluster: Cluster, container: Container): boolean {
  return cluster.containers.get(container.id) === container
}

/** Refunds a container whose process is gone, or never was. The first reason for its end stands. */
export function finish(cluster: Cluster, container: Container, end: ContainerEnd): void {
  const { stop, warning } = container.detail ?? {}
  // A process that was told to wind up has not succeeded, whatever its exit code.
  const signalled = warning?.isSignalled ? REASON_FOR[warning.cause] : undefined
  const final = { ...end, reason: stop?.reason ?? signalled ?? end.reason }
  cancelIncrease(cluster, container)
  record(cluster, ['finished', [container.id], final])
  if (container.ask.isJobs) endTask(cluster, container, final)
  if (!stop && !(final.reason === 'exited' && !final.exitCode))
    breakGang(cluster, container, final.reason)
}

/** Ends a container. One that may be running stays charged until its node reports the exit. */
function stop(cluster: Cluster, container: Container, reason: FinishReason): void {
  stopAlone(cluster, container, reason)
  breakGang(cluster, container, reason)
}

function stopAlone(cluster: Cluster, container: Container, reason: FinishReason): void {
  if (container.state === 'stopping' || !isLive(cluster, container)) return
  cancelIncrease(cluster, container)
  if (container.state === 'granted' || container.node.lostAtMs !== null) {
    record(cluster, ['finished', [container.id], { reason }])
    if (container.ask.isJobs) endTask(cluster, container, { reason })
    return
  }
  const graceMs = Math.min(
    graceMsOf(container),
    container.detail?.warning ? LAST_GRACE_MS : Infinity,
  )
  record(cluster, ['stopped', container.id, reason, graceMs])
}

/** A gang fails whole. Its app may still release members one by one. */
function breakGang(cluster: Cluster, member: Container, reason: FinishReason): void {
  if (member.gang === undefined || reason === 'released' || reason === 'killed') return
  const shared = Object.values(REASON_FOR).includes(reason) ? reason : 'gangFailed'
  for (const other of withItsGang(cluster, member)) stopAlone(cluster, other, shared)
}

/** As `stop`, with the containers that need nothing but a refund in one fact. */
export function stopAll(cluster: Cluster, containers: Container[], reason: FinishReason): void {
  // Ids mostly come in rising order, which shows that none is repeated without a set.
  const distinct = containers.every(isAfterTheLast) ? containers : [...new Set(containers)]
  const unlaunched = distinct.every(needsOnlyRefund) ? distinct : distinct.filter(needsOnlyRefund)
  if (unlaunched.length > 0)
    record(cluster, ['finished', unlaunched.map(({ id }) => id), { reason }])
  if (unlaunched === distinct) return
  for (const container of distinct) {
    if (container.state !== 'stopping' && isLive(cluster, container))
      stop(cluster, container, reason)
  }
}

function isAfterTheLast({ id }: Container, index: number, all: Container[]): boolean {
  return index === 0 || (all[index - 1] as Container).id < id
}

function needsOnlyRefund({ state, gang, increase }: Container): boolean {
  return state === 'granted' && gang === undefined && increase === undefined
}

export function warn(
  cluster: Cluster,
  container: Container,
  cause: WarningCause,
  deadlineMs: number,
): void {
  if (container.state === 'stopping') return
  cancelIncrease(cluster, container)
  const earliestMs = Math.min(deadlineMs, endsByMs(container), drainedAtMs(container))
  record(cluster, ['warned', container.id, cause, earliestMs])
}

/** Acts on whichever of the container's deadlines has come. */
export function onContainerTimer(cluster: Cluster, container: Container): void {
  const { nowMs } = cluster
  const isPreemptionDue = (): boolean => {
    const warning = container.detail?.warning
    return warning?.cause === 'preemption' && warning.deadlineMs <= nowMs
  }
  if (container.state === 'stopping') {
    if (containerDueMs(cluster, container) <= nowMs) record(cluster, ['stuck', container.id])
  } else if (endsByMs(container) <= nowMs) stop(cluster, container, 'timeLimit')
  else if (drainedAtMs(container) <= nowMs) stop(cluster, container, 'drained')
  else if (isPreemptionDue()) {
    reconsiderOnce(cluster, container)
    if (isPreemptionDue()) stop(cluster, container, 'preempted')
  } else if (rollbackAtMs(cluster, container) <= nowMs) rollBack(cluster, container)
  else if (!container.detail?.warning) {
    if (drainWarningAtMs(container) <= nowMs) warn(cluster, container, 'drain', Infinity)
    else if (timeLimitWarningAtMs(container) <= nowMs)
      warn(cluster, container, 'timeLimit', Infinity)
  }
  if (isLive(cluster, container))
    cluster.timers.ringBy(container, containerDueMs(cluster, container))
}
