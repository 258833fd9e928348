import type { ClusterConfig } from '../../src/protocol/config.ts'
import { capacityOf } from '../../src/simulate/machines.ts'
import { Replay } from '../../src/simulate/replay.ts'
import { type Figures, figuresOf } from '../../src/simulate/summary.ts'
import type { Run, Task, Workload } from '../../src/simulate/workload.ts'
import { runBatch } from './batch.ts'

/** The widest jobs are at least this part of all. */
const WIDEST_SHARE = 0.01

interface Waits {
  processors: number
  jobs: number
  /** The fewest processors that one of the widest jobs has. */
  widest: number
  results: { name: string; all: Figures; wide: Figures }[]
}

function runHeddle(tasks: Task[], cpu: number, config: ClusterConfig): Run[] {
  const replay = new Replay(tasks, config, [{ resources: { cpu } }])
  while (replay.advance(Number.MAX_SAFE_INTEGER));
  return replay.outcome.runs
}

/** Every policy runs the same jobs, knows only their requested times, and must run them all. */
export function compareWaits(workload: Workload): Waits {
  const processors = capacityOf(workload.machines).cpu ?? 0
  const tasks = workload.tasks.filter((task) => task.isDivisible && task.members <= processors)
  if (tasks.length === 0) throw new Error('give a log in the Standard Workload Format')
  const widths = tasks.map(({ members }) => members).sort((a, b) => b - a)
  const widest = widths[Math.floor(tasks.length * WIDEST_SHARE)] as number
  const policies = {
    'First come, first served': () => runBatch(tasks, processors, 'fcfs'),
    'EASY backfill': () => runBatch(tasks, processors, 'easy'),
    'Heddle, {}': () => runHeddle(tasks, processors, {}),
  }
  const results = Object.entries(policies).map(([name, run]) => {
    const runs = run()
    if (runs.length !== tasks.length)
      throw new Error(`${name} ran ${runs.length} of ${tasks.length} jobs`)
    const wide = figuresOf(runs.filter(({ task }) => task.members >= widest))
    return { name, all: figuresOf(runs), wide }
  })
  return { processors, jobs: tasks.length, widest, results }
}
