import type { Job } from '../../protocol/apps.ts'
import type { AskInput } from '../../protocol/asks.ts'
import { CONFIG_DEFAULTS, type QueueConfig } from '../../protocol/config.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { ResourcesInput } from '../../protocol/scalars.ts'
import { scaleOf, toAmount, toMs } from '../../protocol/units.ts'
import { JOB_ASK } from '../state/app.ts'
import type { JobRecord } from '../state/facts.ts'

type Defaults = NonNullable<QueueConfig['defaults']>

function withDefaults(named: ResourcesInput, defaults: Defaults): ResourcesInput {
  const plain = { ...CONFIG_DEFAULTS.job.resources, ...defaults.resources, ...named }
  const gpus = toAmount('gpu', (plain as ResourcesInput).gpu ?? 0) / scaleOf('gpu')
  const forGpus = Object.entries(gpus > 0 ? (defaults.perGpu ?? {}) : {}).map(([name, each]) => [
    name,
    (toAmount(name, each) * gpus) / scaleOf(name),
  ])
  return { ...plain, ...Object.fromEntries(forGpus), ...named }
}

/** A job as its record and its one ask, with the queue's defaults filled in. */
export function planJob(job: Job, defaults: Defaults): { record: JobRecord; ask: AskInput } {
  const { tasks = 1, parallel, retries = 0, retryDelay, after = [], resources = {}, ...terms } = job
  if (terms.master && tasks > 1) {
    throw new Refusal('malformed', 'job.tasks: an app master is one task; leave it out')
  }
  if (terms.gang && tasks > LIMITS.gangMembers) {
    throw new Refusal('malformed', `job.tasks: a gang has at most ${LIMITS.gangMembers} members`)
  }
  if (terms.gang && (parallel ?? tasks) < tasks) {
    throw new Refusal('malformed', 'job.parallel: a gang runs all its tasks at once; leave it out')
  }
  const maxRuntime = terms.maxRuntime ?? defaults.maxRuntime
  return {
    record: {
      tasks: terms.gang ? 1 : tasks,
      members: terms.gang ? tasks : 1,
      parallel: parallel ?? tasks,
      retries,
      retryDelayMs: toMs(retryDelay ?? CONFIG_DEFAULTS.job.retryDelay),
      isMemorySoft: resources.memory === undefined,
      after: [...new Set(after)],
      started: 0,
      running: 0,
      succeeded: 0,
      failed: 0,
      verdict: 'succeeded',
      lastEnd: null,
      firstFailure: null,
    },
    ask: {
      ...terms,
      ...(maxRuntime === undefined ? {} : { maxRuntime }),
      ...(terms.grace === undefined ? {} : { signal: terms.signal ?? 'SIGTERM' }),
      lostAfter: terms.lostAfter ?? CONFIG_DEFAULTS.job.lostAfter,
      id: JOB_ASK,
      count: 0,
      resources: withDefaults(resources, defaults),
    },
  }
}
