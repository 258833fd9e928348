import type { AskTerms } from '../protocol/asks.ts'
import type { Resources } from '../protocol/scalars.ts'

export interface WorkApp {
  name: string
  user: string
  groups: readonly string[]
  /** Where a configuration has no such queue, its placement rules decide. */
  queue: string | undefined
  priority: number
  submittedAtMs: number
}

/** Containers that start together and run for a known time: a job, a gang or one container. */
export interface Task {
  app: WorkApp
  askedAtMs: number
  runMs: number
  /** Of each member. */
  resources: Resources
  members: number
  /** The members are single processors, which a replay groups to suit its machines. */
  isDivisible: boolean
  limitMs: number | undefined
  /** Tasks of one app with the same `id` are one ask. */
  ask?: Pick<AskTerms, 'labels' | 'master'> & { id: string; priority: number }
}

/** One attempt at a task, as it happened or in a replay. */
export interface Run {
  task: Task
  queue: string
  askedAtMs: number
  startedAtMs: number
  endedAtMs: number
  end: 'finished' | 'preempted' | 'cut'
}

export interface Machine {
  resources: Resources
  labels?: Record<string, string>
}

export interface Workload {
  /** In the order in which they were asked for. */
  tasks: Task[]
  /** What really happened; empty if the source does not say. */
  recorded: Run[]
  machines: Machine[]
  /** Rows or records that could not be used. */
  skipped: Reasons
}

export interface Reason {
  reason: string
  count: number
  /** Where it was first met. */
  first: string
}

/** Counts things by why they were left out. */
export class Reasons {
  readonly #byKind = new Map<string, Reason>()

  /** Reasons of one `kind` count as one, in the words of the first. */
  add(reason: string, where: string, { kind = reason, count = 1 } = {}): void {
    const known = this.#byKind.get(kind)
    if (known === undefined) this.#byKind.set(kind, { reason, count, first: where })
    else known.count += count
  }

  /** The commonest first. */
  list(): Reason[] {
    return [...this.#byKind.values()].sort((a, b) => b.count - a.count)
  }
}

export function byAskTime(a: Task, b: Task): number {
  return a.askedAtMs - b.askedAtMs
}

export function addResources(total: Resources, resources: Resources, times: number): void {
  for (const name in resources)
    total[name] = (total[name] ?? 0) + (resources[name] as number) * times
}
