import type { FinishReason } from '../../protocol/apps.ts'
import type { AppView, TaskEnd } from '../../protocol/views.ts'
import { counted } from '../../protocol/words.ts'

/** As `timeout` and shells have them. */
export const EXIT = {
  failure: 1,
  timeLimit: 124,
  notStarted: 127,
  outOfMemory: 137,
  killed: 143,
} as const

const ENDINGS: Record<Exclude<FinishReason, 'exited'>, string> = {
  released: 'was released',
  preempted: 'was preempted',
  expired: 'was not started in time',
  nodeLost: 'was lost with its node',
  killed: 'was killed',
  drained: 'was stopped to drain its node',
  timeLimit: 'reached its time limit',
  gangFailed: 'was stopped with the rest of its gang',
  outOfMemory: 'ran out of memory',
  launchFailed: 'could not start',
}

/** 0 only for an app that succeeded: a task that Heddle stopped may itself have exited with 0. */
export function exitCodeOf({ state, job }: AppView): number {
  if (state === 'succeeded') return 0
  if (state === 'killed') return EXIT.killed
  const { reason, exitCode = 0 } = job?.firstFailure ?? {}
  const ownCode = exitCode > 0 && exitCode < 256 ? exitCode : undefined
  if (reason === 'exited') return ownCode ?? EXIT.failure
  if (reason === 'launchFailed') return ownCode ?? EXIT.notStarted
  return reason === 'timeLimit' || reason === 'outOfMemory' ? EXIT[reason] : EXIT.failure
}

/** `exited with code 3`, to follow a name for the task. */
export function describeEnd({
  reason,
  exitCode,
  detail,
}: Pick<TaskEnd, 'reason' | 'exitCode' | 'detail'>): string {
  const ending = reason === 'exited' ? `exited with code ${exitCode}` : (ENDINGS[reason] ?? reason)
  return detail ? `${ending}: ${detail}` : ending
}

/** Why an app that has ended did not succeed; empty if it did, or gave no cause. */
export function causeOfEnd({ state, detail, job }: AppView): string {
  const failure = job?.firstFailure
  if (state !== 'failed' || !failure) return state === 'succeeded' ? '' : (detail ?? '')
  const ending =
    describeEnd(failure) + (failure.attempt > 1 ? ` on attempt ${failure.attempt}` : '')
  if (job.tasks === 1) return ending
  return `task ${failure.index} ${ending} (${job.failed} of ${counted(job.tasks, 'task')} failed)`
}

/** `app-12 failed: exited with code 3`. */
export function describeOutcome(app: AppView): string {
  const cause = causeOfEnd(app)
  return `${app.id} ${app.state === 'killed' ? 'was killed' : app.state}${cause && `: ${cause}`}`
}
