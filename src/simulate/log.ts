import { LIMITS } from '../protocol/limits.ts'
import type { Resources } from '../protocol/scalars.ts'
import { toAmount } from '../protocol/units.ts'
import {
  addResources,
  byAskTime,
  type Machine,
  Reasons,
  type Run,
  type Task,
  type Workload,
} from './workload.ts'

// What the readers of both kinds of log share.

interface LoggedJob extends Omit<Task, 'app' | 'ask'> {
  /** Rows with the same key are one job, listed twice. */
  key: string
  name: string
  user: string
  group: string | undefined
  queue: string | undefined
  startedAtMs: number | undefined
}

/** A job, or the reason why its row cannot be used. */
export type Row = LoggedJob | string

/** Spreadsheets put quotes round a field, and people spaces. */
export function unquote(field: string): string {
  return field.trim().replace(/^"(.*)"$/s, (_, text: string) => text.replaceAll('""', '"').trim())
}

function faultIn({ resources, runMs, limitMs = 0, members }: LoggedJob): string | undefined {
  if (Math.max(runMs, limitMs) > LIMITS.durationMs) return 'a time is more than ten years'
  const isTooLarge = (name: string): boolean =>
    Number.isNaN(toAmount(name, (resources[name] as number) * members))
  return Object.keys(resources).some(isTooLarge) ? 'it is larger than any cluster' : undefined
}

/** Gathers a log's rows into a workload. Each job is an app with one task. */
export class LogBook {
  readonly #tasks: Task[] = []
  readonly #runs: Run[] = []
  readonly #skipped = new Reasons()
  readonly #keys = new Set<string>()
  // A long log has few sizes and groups, so its jobs share them.
  readonly #shared = new Map<string, unknown>()

  #share<T>(value: T): T {
    const key = JSON.stringify(value)
    if (!this.#shared.has(key)) this.#shared.set(key, value)
    return this.#shared.get(key) as T
  }

  add(row: Row, line: number): void {
    const fault = typeof row === 'string' ? row : faultIn(row)
    if (typeof row === 'string' || fault !== undefined || this.#keys.has(row.key)) {
      this.#skipped.add(fault ?? 'the job is listed twice', `line ${line}`)
      return
    }
    this.#keys.add(row.key)
    const { name, user, group, queue, askedAtMs, startedAtMs, runMs, members, limitMs } = row
    const groups = this.#share(group === undefined ? [] : [group])
    const app = { name, user, groups, queue, priority: 0, submittedAtMs: askedAtMs }
    const resources = this.#share(row.resources)
    const task = {
      app,
      askedAtMs,
      runMs,
      resources,
      members,
      isDivisible: row.isDivisible,
      limitMs,
    }
    this.#tasks.push(task)
    if (startedAtMs === undefined) return
    const endedAtMs = startedAtMs + runMs
    this.#runs.push({
      task,
      queue: queue ?? 'default',
      askedAtMs,
      startedAtMs,
      endedAtMs,
      end: 'finished',
    })
  }

  /** Without a stated `capacity`, the cluster is as large as the most that ran at once. */
  close(capacity?: Resources): Workload {
    const tasks = this.#tasks.sort(byAskTime)
    // Half a record would look better or worse than the whole.
    const recorded = this.#runs.length >= 0.99 * tasks.length ? this.#runs : []
    const machines = poolOf(capacity ?? peakUse(tasks, this.#runs))
    return { tasks, recorded, machines, skipped: this.#skipped }
  }
}

function peakUse(tasks: Task[], runs: Run[]): Resources {
  const starts = new Map(runs.map(({ task, startedAtMs }) => [task, startedAtMs]))
  const changes = tasks.flatMap((task) => {
    const atMs = starts.get(task) ?? task.askedAtMs
    return [
      { atMs, task, sign: 1 },
      { atMs: atMs + Math.max(1, task.runMs), task, sign: -1 },
    ]
  })
  const [used, peak]: [Resources, Resources] = [{}, {}]
  for (const { task, sign } of changes.sort((a, b) => a.atMs - b.atMs || a.sign - b.sign)) {
    addResources(used, task.resources, sign * task.members)
    for (const name in used) peak[name] = Math.max(peak[name] ?? 0, used[name] as number)
  }
  return peak
}

/** One machine with it all, unless that would have more GPUs than a node may. */
function poolOf(total: Resources): Machine[] {
  const count = Math.ceil((total.gpu || 1) / LIMITS.devicesPerNode)
  if (count > LIMITS.simulatedMachines) return []
  const parts = Object.entries(total).map(([name, all]) => [name, Math.ceil(all / count)])
  return Array(count).fill({ resources: Object.fromEntries(parts) })
}
