import { LIMITS } from '../../protocol/limits.ts'
import type { TaskEnd } from '../../protocol/views.ts'
import { endApp } from '../calls/app-life.ts'
import { changeAsk } from '../calls/asks.ts'
import { type App, type Container, containerId, hasEnded, JOB_ASK } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { ContainerEnd, JobRecord, Task, Verdict } from '../state/facts.ts'
import { assert, mustGet } from '../structures/support.ts'

// The service is a job's app master: it raises the ask's count for each task that is ready.

const LONGEST_RETRY_DELAY_MS = 10 * 60_000
/** New tasks wait while this many are waiting to run again. */
const MOST_WAITING_RETRIES = 10_000
const SEVERITY: Record<Verdict, number> = { succeeded: 0, interrupted: 1, failed: 2 }

function jobOf(app: App): JobRecord {
  assert(app.job !== null, 'only a job has tasks')
  return app.job
}

/** Gives each new container the next task that is ready: a retry, or else a fresh one. */
export function assignTasks(cluster: Cluster, app: App, first: number, count: number): void {
  const { members, running, tasks } = jobOf(app)
  let { started } = jobOf(app)
  for (let id = first; id < first + count; id += members) {
    const retry = app.retries[0]
    const isRetry = retry !== undefined && (retry.readyAtMs <= cluster.nowMs || started === tasks)
    const { index, attempt, failures }: Task = isRetry
      ? retry
      : { index: started++, attempt: 1, failures: 0 }
    if (isRetry) record(cluster, ['retryTaken', app.number])
    for (let rank = 0; rank < members; rank++) {
      record(cluster, ['tasked', id + rank, { index: index + rank, attempt, failures }])
    }
  }
  record(cluster, ['jobChanged', app.number, { started, running: running + count / members }])
  if (mustGet(app.asks, JOB_ASK).terms.master) {
    // An earlier master that is cut off but still running must not speak for the app.
    record(cluster, ['appChanged', app.number, { epoch: cluster.counters.nextEpoch }])
  }
}

function verdictOn({ reason, exitCode }: ContainerEnd): Verdict {
  if (reason === 'exited') return exitCode === 0 ? 'succeeded' : 'failed'
  const isOwnFault = ['timeLimit', 'outOfMemory', 'launchFailed'].includes(reason)
  return isOwnFault ? 'failed' : 'interrupted'
}

/** Counts a task's container that has just finished, and has the task run again if it should. */
export function endTask(cluster: Cluster, container: Container, end: ContainerEnd): void {
  const { ask, detail } = container
  const { app } = ask
  const job = jobOf(app)
  assert(detail?.task, "a job's container has a task")
  const { index, attempt, failures } = detail.task
  const taskEnd: TaskEnd = { index, attempt, container: containerId(container.id), ...end }
  const own = verdictOn(end)
  const isWorse = SEVERITY[own] > SEVERITY[job.verdict]
  const verdict = isWorse ? own : job.verdict
  // A gang is known by the member that brought it down.
  const lastEnd = isWorse || job.verdict === 'succeeded' ? taskEnd : job.lastEnd
  const change = (fields: Partial<JobRecord>): void =>
    record(cluster, ['jobChanged', app.number, { lastEnd, ...fields }])
  if (job.members > 1 && ask.liveCount > 0) {
    change({ verdict })
    return
  }
  const done = { running: job.running - 1, verdict: 'succeeded' as const }
  if (verdict === 'succeeded') change({ ...done, succeeded: job.succeeded + 1 })
  else if (verdict === 'failed' && failures >= job.retries) {
    change({ ...done, failed: job.failed + 1, firstFailure: job.firstFailure ?? lastEnd })
  } else {
    change(done)
    if (hasEnded(app)) return
    const didFail = verdict === 'failed'
    const backoffMs = Math.min(job.retryDelayMs * 2 ** failures, LONGEST_RETRY_DELAY_MS)
    const retry = {
      index: job.members > 1 ? 0 : index,
      attempt: attempt + 1,
      failures: failures + Number(didFail),
      readyAtMs: cluster.nowMs + (didFail ? Math.max(job.retryDelayMs, backoffMs) : 0),
    }
    record(cluster, ['retryAdded', app.number, retry])
  }
}

/** Asks for what the job can run now, or ends it when every task is done. */
export function steerJob(cluster: Cluster, app: App): void {
  const job = jobOf(app)
  if (job.succeeded + job.failed === job.tasks) {
    endApp(cluster, app, job.failed === 0 ? 'succeeded' : 'failed', describeFailure(job))
    return
  }
  const later = app.retries.findIndex(({ readyAtMs }) => readyAtMs > cluster.nowMs)
  const fresh = app.retries.length < MOST_WAITING_RETRIES ? job.tasks - job.started : 0
  const ready = (later < 0 ? app.retries.length : later) + fresh
  const wanted = Math.min(ready, job.parallel - job.running, LIMITS.jobTasks) * job.members
  const ask = mustGet(app.asks, JOB_ASK)
  changeAsk(cluster, ask, ask.granted + wanted, ask.priority)
  cluster.timers.ringBy(app, app.retries[later]?.readyAtMs ?? Infinity)
}

function describeFailure({ firstFailure, failed, tasks }: JobRecord): string | null {
  if (firstFailure === null) return null
  const { index, reason, exitCode, detail } = firstFailure
  const how = detail ?? (reason === 'exited' ? `exited with code ${exitCode}` : reason)
  return tasks === 1 ? how : `${failed} of ${tasks} tasks failed; task ${index}: ${how}`
}
