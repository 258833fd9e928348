import { readFileSync } from 'node:fs'
import { basename, resolve } from 'node:path'
import type { ClusterConfig } from '../../../src/protocol/config.ts'
import { Refusal } from '../../../src/protocol/problems.ts'
import { importYarn } from '../../../src/yarn/import.ts'
import { runOnHeddle } from './heddle.ts'
import {
  demandsFor,
  NODE,
  NODES_PER_POOL,
  nodesFor,
  type Outcome,
  type QueueBounds,
  submissionsFor,
  type Trial,
} from './trials.ts'
import { runOnYarn } from './yarn.ts'

export interface Subject {
  path: string
  /** Properties that YARN alone is given, to get it past a setting that it refuses. */
  overrides?: Record<string, string>
}

export interface Comparison {
  path: string
  yarnRefusal: string | undefined
  heddleRefusal: string | undefined
  compared: { queues: number; demands: number; submissions: number }
  /** Guarantees and maximums that differ by more than rounding. */
  bounds: string[]
  /** Users whose containers differ by more than one. */
  allocations: string[]
  /** The most by which any user's containers differ. */
  largestGap: number
  /** Apps that Heddle admits and YARN refuses, or that land in different queues. */
  misplaced: string[]
  /** Apps that YARN admits and Heddle refuses. */
  narrowed: string[]
}

const ENFORCE_ACLS = { 'yarn.acl.enable': 'true', 'yarn.admin.acl': ' ' }

interface Plan {
  path: string
  config?: ClusterConfig
  heddleRefusal?: string
  /** The first tries submissions; the others are demands. */
  trials: [name: string, trial: Trial][]
}

function plan({ path, overrides = {} }: Subject): Plan {
  const text = readFileSync(path, 'utf8')
  const base = { file: resolve(path), fair: /<allocations\b/.test(text), site: overrides, rest: [] }
  try {
    const { config } = importYarn({ name: basename(path), text })
    const nodes = nodesFor(config)
    const site = { ...overrides, ...ENFORCE_ACLS }
    const demands = Object.entries(demandsFor(config))
    const trials: Plan['trials'] = [
      ['submissions', { ...base, site, nodes, apps: submissionsFor(config) }],
      ...demands.map(([name, apps]): [string, Trial] => [name, { ...base, nodes, apps }]),
    ]
    return { path, config, trials }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    return {
      path,
      heddleRefusal: error.message,
      trials: [['load', { ...base, nodes: [], apps: [] }]],
    }
  }
}

/** FairScheduler reports a queue's own maximum, which those above it also bound. */
function maxOf(
  queues: QueueBounds,
  path: string,
  pool: string,
  resource: 'memory' | 'cpu',
): number {
  const parts = path.split('.')
  const maximums = parts.map(
    (_, index) => queues[parts.slice(0, index + 1).join('.')]?.[pool]?.max[resource] ?? Infinity,
  )
  return Math.min(NODES_PER_POOL * NODE[resource], ...maximums)
}

function compareBounds(yarn: QueueBounds, heddle: QueueBounds, isFair: boolean): string[] {
  // CapacityScheduler prints CPUs even when it shares memory alone, and so does FairScheduler's minimum.
  const sharesCpu = Object.values(heddle)
    .slice(1)
    .some((pools) => pools['']?.guarantee.cpu)
  const paths = new Set([...Object.keys(yarn), ...Object.keys(heddle)])
  return [...paths]
    .filter((path) => path !== 'root')
    .flatMap((path) => {
      const [theirs, ours] = [yarn[path], heddle[path]]
      if (!theirs || !ours) return [`${path} exists only in ${ours ? 'Heddle' : 'YARN'}`]
      return Object.keys(theirs).flatMap((pool) =>
        (['memory', 'cpu'] as const).flatMap((resource) => {
          const pairs = []
          if (resource === 'memory' || sharesCpu) {
            pairs.push([
              'guarantee',
              ...[theirs, ours].map((one) => one[pool]?.guarantee[resource] ?? 0),
            ])
          }
          if (resource === 'memory' || sharesCpu || isFair) {
            pairs.push(['max', ...[yarn, heddle].map((one) => maxOf(one, path, pool, resource))])
          }
          // YARN rounds down to a whole MiB or CPU at each level.
          const rounding = path.split('.').length
          return pairs
            .filter(([, a, b]) => Math.abs(Number(a) - Number(b)) > rounding)
            .map(
              ([bound, a, b]) =>
                `${path}${pool && ` in ${pool}`} ${bound} ${resource}: YARN ${a}, Heddle ${b}`,
            )
        }),
      )
    })
}

function judge({ path, config, heddleRefusal, trials }: Plan, outcomes: Outcome[]): Comparison {
  const result: Comparison = {
    path,
    yarnRefusal: outcomes[0]?.refusal,
    heddleRefusal,
    compared: { queues: 0, demands: 0, submissions: 0 },
    bounds: [],
    allocations: [],
    largestGap: 0,
    misplaced: [],
    narrowed: [],
  }
  if (!config || result.yarnRefusal) return result
  for (const [index, [name, trial]] of trials.entries()) {
    const [yarn = {}, heddle] = [outcomes[index], runOnHeddle(config, trial)]
    if (index === 0) {
      result.bounds = compareBounds(yarn.queues ?? {}, heddle.queues ?? {}, trial.fair)
      result.compared.queues = Object.keys(yarn.queues ?? {}).length - 1
      result.compared.submissions = trial.apps.length
    } else result.compared.demands++
    for (const [nth, { user, queue = 'no queue' }] of trial.apps.entries()) {
      const [theirs, ours] = [yarn.apps?.[nth], heddle.apps?.[nth]]
      const [a, b] = [theirs?.containers ?? 0, ours?.containers ?? 0]
      result.largestGap = Math.max(result.largestGap, Math.abs(a - b))
      if (Math.abs(a - b) > 1)
        result.allocations.push(`${name}: ${user} in ${queue}: YARN ${a}, Heddle ${b}`)
      if (theirs?.queue === ours?.queue) continue
      const places = `YARN ${theirs?.queue ?? 'refuses'}, Heddle ${ours?.queue ?? 'refuses'}`
      result[ours?.queue ? 'misplaced' : 'narrowed'].push(`${user} to ${queue}: ${places}`)
    }
  }
  return result
}

/** Gives each file to Hadoop's scheduler, and its import to Heddle's, and sets them side by side. */
export function compareWithYarn(subjects: Subject[]): Comparison[] {
  const plans = subjects.map(plan)
  const outcomes = runOnYarn(plans.flatMap(({ trials }) => trials.map(([, trial]) => trial)))
  return plans.map((one) => judge(one, outcomes.splice(0, one.trials.length)))
}
