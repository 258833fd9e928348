import type { ContainerRecord, WorkRecord } from '../protocol/history.ts'
import type { NodeView } from '../protocol/views.ts'
import { shortQueue } from '../protocol/words.ts'
import { byAskTime, Reasons, type Run, type Task, type WorkApp, type Workload } from './workload.ts'

/** One container, or a whole gang. */
interface Attempt extends ContainerRecord {
  members: number
  endedAt: number
}

function attemptsOf(records: ContainerRecord[], nowMs: number): Attempt[] {
  const attempts = new Map<string, Attempt>()
  // A container that ended while the pages were read is listed as running, too.
  const unique = new Map(records.toReversed().map((record) => [record.container, record]))
  for (const record of [...unique.values()].reverse()) {
    const { app, ask, grantedAt, endedAt = Math.max(nowMs, grantedAt) } = record
    const key = record.gang ? `${app} ${ask} ${grantedAt}` : record.container
    const gang = attempts.get(key)
    const members = (gang?.members ?? 0) + 1
    attempts.set(key, { ...record, members, endedAt: Math.max(endedAt, gang?.endedAt ?? 0) })
  }
  const numberOf = ({ container }: Attempt): number => Number(container.slice(1))
  return [...attempts.values()].sort((a, b) => numberOf(a) - numberOf(b))
}

/** What ran before the window began is asked for just when it was granted. */
function askedAtMs({ askedAt, grantedAt }: Attempt, sinceMs: number): number {
  return Math.min(grantedAt, Math.max(askedAt, sinceMs))
}

function taskOf(attempt: Attempt, app: WorkApp, sinceMs: number): Task {
  const { ask, askPriority: priority, labels, master, resources, members } = attempt
  // Containers of one ask that were resized differently cannot be one ask again.
  const id = `${ask} ${JSON.stringify(resources)} ${attempt.gang ? attempt.container : ''}`
  return {
    app,
    askedAtMs: askedAtMs(attempt, sinceMs),
    runMs: 0,
    resources,
    members,
    isDivisible: false,
    limitMs: attempt.maxRuntimeMs,
    ask: { id, priority, labels, master },
  }
}

/** With no run time, they cannot be replayed. */
function ungrantedIn(records: WorkRecord[]): Reasons {
  const reasons = new Reasons()
  for (const record of records) {
    if ('container' in record) continue
    const reason = record.endedAt === undefined ? 'it still waits' : 'it was never granted'
    reasons.add(reason, record.app, { count: record.gang ? 1 : record.count })
  }
  return reasons
}

/**
 * A cluster's own history, on its present nodes. A container that follows a preempted one of its
 * ask is the same task again, so that a replay preempts it or not by its own rules.
 */
export function readHistory(
  records: WorkRecord[],
  nodes: NodeView[],
  { sinceMs, nowMs }: { sinceMs: number; nowMs: number },
): Workload {
  const apps = new Map<string, WorkApp>()
  const preempted = new Map<string, Run[]>()
  const [tasks, recorded]: [Task[], Run[]] = [[], []]
  const containers = records.filter((record) => 'container' in record)
  for (const attempt of attemptsOf(containers, nowMs)) {
    const { name, user, priority, submittedAt, grantedAt, endedAt, reason } = attempt
    const queue = shortQueue(attempt.queue)
    const app = apps.get(attempt.app) ?? {
      name,
      user,
      groups: [],
      queue,
      priority,
      submittedAtMs: submittedAt,
    }
    apps.set(attempt.app, app)
    const key = `${attempt.app} ${attempt.ask}`
    const victims = preempted.get(key) ?? []
    const place = victims.findIndex(({ endedAtMs }) => endedAtMs <= grantedAt)
    const [earlier] = place < 0 ? [] : victims.splice(place, 1)
    const task = earlier?.task ?? taskOf(attempt, app, sinceMs)
    if (earlier === undefined) tasks.push(task)
    task.runMs = Math.max(task.runMs, endedAt - grantedAt)
    const run: Run = {
      task,
      queue,
      askedAtMs: earlier?.endedAtMs ?? task.askedAtMs,
      startedAtMs: grantedAt,
      endedAtMs: endedAt,
      end: reason === 'preempted' ? 'preempted' : reason === 'timeLimit' ? 'cut' : 'finished',
    }
    recorded.push(run)
    if (run.end !== 'preempted') continue
    preempted.set(
      key,
      [...victims, run].sort((a, b) => a.endedAtMs - b.endedAtMs),
    )
  }
  const machines = nodes.map(({ resources, labels }) => ({ resources, labels }))
  return { tasks: tasks.sort(byAskTime), recorded, machines, skipped: ungrantedIn(records) }
}
