import type { ClusterConfig } from '../protocol/config.ts'
import { Refusal } from '../protocol/problems.ts'
import type { Resources } from '../protocol/scalars.ts'
import { capacityOf } from './machines.ts'
import { Replay } from './replay.ts'
import { type Summary, summarise } from './summary.ts'
import type { Machine, Reason, Workload } from './workload.ts'

/** Between reports of progress. */
const STEPS_AT_ONCE = 2000
const RECORDED = 'recorded'

export interface Scenario {
  name: string
  config: ClusterConfig
  machines: Machine[]
}

export interface ScenarioResult extends Summary {
  name: string
  machines: number
  capacity: Resources
  /** Tasks that were refused, or could never start. They count in no other figure. */
  unrun: Reason[]
}

export interface Comparison {
  source: string
  tasks: number
  /** Rows or records of the source that could not be used. */
  skipped: Reason[]
  /** What really happened comes first, where it is known. */
  scenarios: ScenarioResult[]
}

function startReplay({ tasks }: Workload, { name, config, machines }: Scenario): Replay {
  try {
    return new Replay(tasks, config, machines)
  } catch (error) {
    throw error instanceof Refusal ? new Error(`${name}: ${error.message}`) : error
  }
}

function resultOf(
  name: string,
  machines: Machine[],
  runs: Workload['recorded'],
  unrun: Reason[],
): ScenarioResult {
  const capacity = capacityOf(machines)
  return { name, machines: machines.length, capacity, unrun, ...summarise(runs, capacity) }
}

/** Replays the workload in each scenario. `onProgress` may pause it. */
export async function compare(
  source: string,
  workload: Workload,
  scenarios: Scenario[],
  onProgress?: (fraction: number, scenario: string) => Promise<void>,
): Promise<Comparison> {
  // A fault in the last scenario is told before the first has run.
  for (const scenario of scenarios) startReplay({ ...workload, tasks: [] }, scenario)
  const { tasks, recorded, machines, skipped } = workload
  const results = recorded.length > 0 ? [resultOf(RECORDED, machines, recorded, [])] : []
  for (const [index, scenario] of scenarios.entries()) {
    const replay = startReplay(workload, scenario)
    while (replay.advance(STEPS_AT_ONCE)) {
      await onProgress?.((index + replay.progress) / scenarios.length, scenario.name)
    }
    const { runs, unrun } = replay.outcome
    results.push(resultOf(scenario.name, scenario.machines, runs, unrun.list()))
  }
  return { source, tasks: tasks.length, skipped: skipped.list(), scenarios: results }
}
