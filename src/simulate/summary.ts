import type { Resources } from '../protocol/scalars.ts'
import { addResources, type Run, type Task } from './workload.ts'

/** Shorter work counts as this long in a slowdown, as is usual, so that it cannot swamp the mean. */
const SLOWDOWN_BOUND_MS = 10_000
const STEPS = 200

export interface Figures {
  tasks: number
  waitMs: { mean: number; median: number; p95: number; worst: number }
  /** The mean of (time from the ask to the end) ÷ (run time), each at least 1. */
  slowdown: number
  preemptions: number
  /** Resource-hours that preempted work had used, with memory in MiB-hours. */
  lostHours: Resources
}

export interface Summary extends Figures {
  /** Tasks that a `maxRuntime` or `maxLifetime` ended. */
  cut: number
  /** From the first ask to the last end. */
  spanMs: number
  /** Of each resource over that span, from 0 to 1. */
  utilisation: Resources
  queues: (Figures & { name: string })[]
  users: (Figures & { name: string })[]
  /** The wait at each percentile, from 0 to 100. */
  waitPercentilesMs: number[]
  /** Means over each of the span's steps. */
  series: { startMs: number; stepMs: number; waiting: number[]; used: Record<string, number[]> }
}

function percentile(sorted: Float64Array, percent: number): number {
  return sorted[Math.max(0, Math.ceil((sorted.length * percent) / 100) - 1)] ?? 0
}

/** A task's wait is all its time in line, also after it was preempted. Each task's runs are in order. */
function measure(runs: Run[]): { figures: Figures; waitsMs: Float64Array } {
  const interrupted = new Map<Task, number>()
  const waits: number[] = []
  const lostHours: Resources = {}
  let [slowdowns, preemptions] = [0, 0]
  for (const { task, askedAtMs, startedAtMs, endedAtMs, end } of runs) {
    const waitMs = (interrupted.get(task) ?? 0) + startedAtMs - askedAtMs
    const ranMs = endedAtMs - startedAtMs
    if (end === 'preempted') {
      preemptions++
      interrupted.set(task, waitMs)
      addResources(lostHours, task.resources, (task.members * ranMs) / 3_600_000)
    } else {
      waits.push(waitMs)
      slowdowns += Math.max(1, (endedAtMs - task.askedAtMs) / Math.max(ranMs, SLOWDOWN_BOUND_MS))
    }
  }
  const waitsMs = Float64Array.from(waits).sort()
  const tasks = waits.length
  const waitMs = {
    mean: waits.reduce((sum, each) => sum + each, 0) / (tasks || 1),
    median: percentile(waitsMs, 50),
    p95: percentile(waitsMs, 95),
    worst: percentile(waitsMs, 100),
  }
  const slowdown = tasks > 0 ? slowdowns / tasks : 1
  return { figures: { tasks, waitMs, slowdown, preemptions, lostHours }, waitsMs }
}

export function figuresOf(runs: Run[]): Figures {
  return measure(runs).figures
}

/** The busiest first. */
function figuresBy(runs: Run[], nameOf: (run: Run) => string): Summary['queues'] {
  const groups = new Map<string, Run[]>()
  for (const run of runs) {
    if (groups.get(nameOf(run))?.push(run) === undefined) groups.set(nameOf(run), [run])
  }
  return Array.from(groups, ([name, group]) => ({ name, ...figuresOf(group) })).sort(
    (a, b) => b.tasks - a.tasks || (a.name < b.name ? -1 : 1),
  )
}

function seriesOf(runs: Run[], capacity: Resources): Summary['series'] {
  const startMs = runs.reduce(
    (least, run) => Math.min(least, run.askedAtMs),
    runs[0]?.askedAtMs ?? 0,
  )
  const lastMs = runs.reduce((most, run) => Math.max(most, run.endedAtMs), startMs + 1)
  const stepMs = (lastMs - startMs) / STEPS
  const spread = (over: number[], fromMs: number, toMs: number, height: number): void => {
    const [from, to] = [(fromMs - startMs) / stepMs, Math.min(STEPS, (toMs - startMs) / stepMs)]
    for (let step = Math.floor(from); step < to; step++) {
      over[step] = (over[step] as number) + height * (Math.min(to, step + 1) - Math.max(from, step))
    }
  }
  const blank = (): number[] => Array(STEPS).fill(0)
  const waiting = blank()
  const used = Object.keys(capacity).flatMap((name) =>
    capacity[name] ? [[name, blank()] as const] : [],
  )
  for (const { task, askedAtMs, startedAtMs, endedAtMs } of runs) {
    spread(waiting, askedAtMs, startedAtMs, 1)
    for (const [name, over] of used) {
      const share = ((task.resources[name] ?? 0) * task.members) / (capacity[name] as number)
      spread(over, startedAtMs, endedAtMs, share)
    }
  }
  return { startMs, stepMs, waiting, used: Object.fromEntries(used) }
}

export function summarise(runs: Run[], capacity: Resources): Summary {
  const { figures, waitsMs } = measure(runs)
  const series = seriesOf(runs, capacity)
  const means = Object.entries(series.used).map(([name, over]) => [
    name,
    over.reduce((sum, each) => sum + each, 0) / STEPS,
  ])
  return {
    ...figures,
    cut: runs.filter(({ end }) => end === 'cut').length,
    spanMs: Math.round(series.stepMs * STEPS),
    utilisation: Object.fromEntries(means),
    queues: figuresBy(runs, ({ queue }) => queue),
    users: figuresBy(runs, ({ task }) => task.app.user),
    waitPercentilesMs: Array.from({ length: 101 }, (_, percent) => percentile(waitsMs, percent)),
    series,
  }
}
