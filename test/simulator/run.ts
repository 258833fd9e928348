import { createContext, Script } from 'node:vm'
import { LIMITS } from '../../src/protocol/limits.ts'
import { Violation } from './checker/amounts.ts'
import { FEATURES, type Feature, mix, Random } from './random.ts'
import type { Watcher } from './service.ts'
import { World } from './world.ts'

/** All that decides a run. Each turn draws from a stream of its own, so any can be left out. */
export interface Plan {
  seed: number
  features: Feature[]
  turns: number[]
}

export interface Outcome {
  steps: number
  /** The turns taken, the last of which failed if the run did. */
  turns: number
  violation?: Violation
}

/** So that small clusters meet cut passes, throttled apps and shelved asks too. */
const SMALL_LIMITS = { passSteps: 4, unacknowledgedEvents: 12, settledAsksPerApp: 1 }

const HUNG_AFTER_MS = 120_000
/** Only a script can be stopped in the middle of an endless loop. */
const PLAY = new Script('play()')
const CONTEXT = createContext()

export function planFor(seed: number): Plan {
  const random = new Random(seed)
  const chance = random.pick([35, 60, 60, 90])
  const features = FEATURES.filter((feature) =>
    random.percent(feature === 'guarantees' ? 85 : chance),
  )
  return {
    seed,
    features,
    turns: Array.from({ length: random.pick([100, 400, 1500]) }, (_, turn) => turn),
  }
}

export function run({ seed, features, turns }: Plan, watcher: Watcher = { note() {} }): Outcome {
  const used = new Set(features)
  const stream = (number: number) => new Random(mix(seed, number), used)
  const limits = Object.keys(SMALL_LIMITS).map((name) => [name, LIMITS[name]])
  if (used.has('smallLimits')) Object.assign(LIMITS, SMALL_LIMITS)
  const world = new World(watcher, stream(-1))
  let taken = 0
  const play = () => {
    world.open(stream(-2))
    while (taken < turns.length) world.turn(stream(turns[taken++]))
    watcher.tell?.('the faults stop')
    world.settle()
  }
  try {
    PLAY.runInContext(Object.assign(CONTEXT, { play }), {
      timeout: HUNG_AFTER_MS,
    })
    return { steps: world.service.steps, turns: taken }
  } catch (error) {
    const violation =
      error instanceof Violation
        ? error
        : new Violation(`throws ${error.message.replace(/\d+/g, 'N')}`, error.stack)
    return { steps: world.service.steps, turns: taken, violation }
  } finally {
    world.service.close()
    Object.assign(LIMITS, Object.fromEntries(limits))
  }
}

/** Leaves out features and turns for as long as the same rule still breaks. */
export function shrink(failing: Plan, mostRuns = 3000): Plan {
  const { rule } = run(failing).violation
  let plan = failing
  let runsLeft = mostRuns
  const adopt = (smaller: Plan): boolean => {
    const outcome = runsLeft-- > 0 ? run(smaller) : undefined
    if (outcome?.violation?.rule !== rule) return false
    plan = { ...smaller, turns: smaller.turns.slice(0, outcome.turns) }
    return true
  }
  adopt(plan)
  for (let before: Plan | undefined; before !== plan; ) {
    before = plan
    for (let span = plan.turns.length >> 1; span > 0; span >>= 1) {
      for (let end = plan.turns.length; end > 0; end -= span) {
        const from = Math.max(0, end - span)
        if (from < plan.turns.length)
          adopt({ ...plan, turns: plan.turns.toSpliced(from, end - from) })
      }
    }
    for (const feature of plan.features)
      adopt({ ...plan, features: plan.features.filter((other) => other !== feature) })
  }
  return plan
}

/** The shrunk run's commands and facts, and how to see them again. */
export function describeFailure(seed: number): string {
  const plan = shrink(planFor(seed))
  const lines: string[] = []
  const { violation, steps } = run(plan, { note() {}, tell: (line) => lines.push(line) })
  return [
    ...lines,
    violation.message,
    `Seed ${seed} fails. It shrinks to ${steps} steps, with ${plan.features.join(', ') || 'no features'}.`,
    `To see it again: npm run soak -- --seed ${seed} --steps 1`,
  ].join('\n')
}

export interface Soak {
  steps: number
  runs: number
  counts: Map<string, number>
  failures: { seed: number; violation: Violation }[]
}

/** Runs seed after seed, until there have been this many steps or `goesOn` says to stop. */
export function soak(
  firstSeed: number,
  steps: number,
  goesOn = (soFar: Soak) => soFar.failures.length === 0,
): Soak {
  const result: Soak = { steps: 0, runs: 0, counts: new Map(), failures: [] }
  const note = (what: string) => void result.counts.set(what, (result.counts.get(what) ?? 0) + 1)
  do {
    const seed = firstSeed + result.runs++
    const { violation, steps: taken } = run(planFor(seed), { note })
    result.steps += taken
    if (violation) result.failures.push({ seed, violation })
  } while (goesOn(result) && result.steps < steps)
  return result
}
