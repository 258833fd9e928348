import { hasEnded } from '../../client/client.ts'
import { formatDuration } from '../../protocol/units.ts'
import type { AppView } from '../../protocol/views.ts'
import { note } from '../output/print.ts'
import type { Progress } from '../output/progress.ts'
import { describeEnd } from './outcome.ts'

/** Tells, on standard error, why an app waits, when it starts, and how far it has come. */
export function narrator(progress?: Progress): (app: AppView) => void {
  let waitingFor: string | undefined
  let lastEnded: string | undefined
  return (app) => {
    const { id, job, blocker, containers } = app
    if (job) progress?.update((job.succeeded + job.failed) / job.tasks, describeProgress(app, job))
    if (hasEnded(app)) return

    const end = job?.tasks === 1 ? job.lastEnd : undefined
    if (end && end.container !== lastEnded && (end.reason !== 'exited' || end.exitCode !== 0)) {
      lastEnded = end.container
      note(`attempt ${end.attempt} of ${id} ${describeEnd(end)}; it will start again`)
    }

    // Between the tasks of a running array there is always some wait, which is no news.
    const isUnderWay = containers > 0 || (app.startedAt !== undefined && job?.tasks !== 1)
    if (isUnderWay && waitingFor) {
      waitingFor = undefined
      note(`${id} has started`)
    } else if (!isUnderWay && blocker && ![waitingFor, 'retryDelay'].includes(blocker.code)) {
      waitingFor = blocker.code
      note(`${id} is waiting: ${blocker.detail}${blocker.remedy && ` (${blocker.remedy})`}`)
    }
  }
}

function describeProgress(
  { startedAt, blocker }: AppView,
  job: NonNullable<AppView['job']>,
): string {
  const done = job.succeeded + job.failed
  const leftMs = startedAt && done > 0 ? ((Date.now() - startedAt) / done) * (job.tasks - done) : 0
  const parts = [
    `${done}/${job.tasks} done`,
    job.failed > 0 && `${job.failed} failed`,
    job.running === 0 && blocker ? 'waiting' : `${job.running} running`,
    leftMs >= 1000 && `about ${formatDuration(leftMs)} left`,
  ]
  return parts.filter(Boolean).join(', ')
}
