// Usage: node bench/core/scaling.ts CASE
// Prints one hard case's cost at a tenth of its size and at all of it, as JSON.
import { HARD_CASES } from './hard-cases.ts'

export interface Cost {
  eachMs: number
  /** Of one command; 0 for a view. */
  longestMs: number
}

const ROUNDS = 3
const make = HARD_CASES[process.argv[2] ?? '']
if (make === undefined) throw new Error('there is no such case')

const measure = (scale: number): Cost => {
  const { rig, operate, turns, things } = make(scale)
  // The first third is not timed: it compiles the paths, and clears the garbage of the set-up.
  const untimed = Math.floor(turns / 3)
  rig.longestMs = 0
  for (let turn = 0; turn < untimed; turn++) operate(turn)
  const startMs = performance.now()
  for (let turn = untimed; turn < turns; turn++) operate(turn)
  const eachMs = (performance.now() - startMs) / (turns - untimed) / (things || 1)
  rig.verify()
  return { eachMs, longestMs: rig.longestMs }
}

function best(costs: Cost[]): Cost {
  return {
    eachMs: Math.min(...costs.map(({ eachMs }) => eachMs)),
    longestMs: Math.min(...costs.map(({ longestMs }) => longestMs)),
  }
}

// The sizes take turns, so that compiling weighs on neither.
const rounds = Array.from({ length: ROUNDS }, () => [measure(1), measure(10)] as const)
console.log(
  JSON.stringify([best(rounds.map(([tenth]) => tenth)), best(rounds.map(([, all]) => all))]),
)
