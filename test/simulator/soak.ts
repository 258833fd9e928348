import { parseArgs } from 'node:util'
import { describeFailure, soak } from './run.ts'

const REPORT_EVERY_STEPS = 1_000_000

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    steps: { type: 'string', default: '10000000' },
  },
})
const [seed, steps] = [Number(values.seed), Number(values.steps)]
if (!Number.isInteger(seed) || !(steps > 0)) {
  console.error('Usage: npm run soak -- [--seed FIRST_SEED] [--steps COUNT]')
  process.exit(2)
}

const show = (count: number) => count.toLocaleString('en')
function progress(soFar: { steps: number; runs: number }): string {
  const { user, system } = process.cpuUsage()
  const seconds = Math.round((user + system) / 1e6)
  return `${show(soFar.steps)} steps in ${show(soFar.runs)} runs from seed ${seed}, ${seconds} s of CPU`
}

let reports = 0
const result = soak(seed, steps, (soFar) => {
  if (soFar.steps < (reports + 1) * REPORT_EVERY_STEPS) return
  reports++
  console.log(progress(soFar))
})
if (result.failure) {
  console.log(`Seed ${result.failure.seed} fails: ${result.failure.violation.rule}. Shrinking it.`)
  console.log(describeFailure(result.failure.seed))
  process.exit(1)
}
for (const what of [...result.counts.keys()].sort()) {
  console.log(`${show(result.counts.get(what)).padStart(12)}  ${what}`)
}
console.log(`No violation: ${progress(result)}.`)
