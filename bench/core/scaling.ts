// Usage: node bench/core/scaling.ts [WORDS]
// Prints each hard case's cost at a tenth of its size and at all of it.
import { printTable } from '../table.ts'
import { HARD_CASES } from './hard-cases.ts'

const ROUNDS = 2

/** The best of a few fresh clusters, so that compiling and collecting garbage weigh on neither size. */
function measure(name: string, scale: number): { eachMs: number; longestMs: number } {
  let [eachMs, longestMs] = [Infinity, Infinity]
  for (let round = 0; round < ROUNDS; round++) {
    const { rig, operate, turns } = (HARD_CASES[name] as (typeof HARD_CASES)[string])(scale)
    // The first third is not timed: it compiles the paths, and clears the garbage of the set-up.
    const untimed = Math.floor(turns / 3)
    rig.longestMs = 0
    for (let turn = 0; turn < untimed; turn++) operate(turn)
    const startMs = performance.now()
    for (let turn = untimed; turn < turns; turn++) operate(turn)
    const meanMs = (performance.now() - startMs) / (turns - untimed)
    eachMs = Math.min(eachMs, meanMs)
    longestMs = Math.min(longestMs, rig.longestMs || meanMs)
    rig.verify()
  }
  return { eachMs, longestMs }
}

function formatMs(ms: number): string {
  return ms < 1 ? `${(ms * 1000).toPrecision(3)} µs` : `${ms.toPrecision(3)} ms`
}

const words = process.argv[2]?.toLowerCase() ?? ''
const rows = Object.keys(HARD_CASES)
  .filter((name) => name.toLowerCase().includes(words))
  .map((name) => {
    const [whole, tenth] = [measure(name, 10), measure(name, 1)]
    const ratio = `${(whole.eachMs / tenth.eachMs).toFixed(1)}×`
    return [name, formatMs(tenth.eachMs), formatMs(whole.eachMs), ratio, formatMs(whole.longestMs)]
  })
printTable(['Hard case', 'At a tenth', 'At full size', 'Ratio', 'Longest hold'], rows)
