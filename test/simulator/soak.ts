import { parseArgs } from 'node:util'
import { describeFailure, soak } from './run.ts'

const REPORT_EVERY_STEPS = 500_000
const MOST_FAILURES = 50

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
  const failure = soFar.failures.at(-1)
  if (failure?.seed === seed + soFar.runs - 1)
    console.log(`Seed ${failure.seed} fails: ${failure.violation.message}`)
  if (soFar.steps >= (reports + 1) * REPORT_EVERY_STEPS) {
    reports++
    console.log(progress(soFar))
  }
  return soFar.failures.length < MOST_FAILURES
})
for (const what of [...result.counts.keys()].sort()) {
  console.log(`${show(result.counts.get(what)).padStart(12)}  ${what}`)
}
console.log(`${result.failures.length || 'No'} violations: ${progress(result)}.`)
if (result.failures.length > 0) {
  console.log('Shrinking the first.')
  console.log(describeFailure(result.failures[0].seed))
  process.exitCode = 1
}
