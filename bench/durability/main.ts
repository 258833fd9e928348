import { program } from 'commander'
import { parseInteger } from '../../src/cli/options.ts'
import { killUnderLoad } from './run.ts'

const { kills } = program
  .name('npm run bench:durability --')
  .description("Kill the server at random moments, and judge it by its callers' own records.")
  .option('--kills <count>', 'how many times', parseInteger, 200)
  .parse()
  .opts()

const report = await killUnderLoad(kills, (done) => {
  if (done % 20 === 0) console.error(`${done} of ${kills} kills`)
})
console.log(`${kills} SIGKILLs interrupted ${report.interruptedCalls} calls.
Acknowledged: ${report.grants} grants, ${report.launches} launches, ${report.apps} apps, ${report.tokens} tokens.
Lost, repeated or contradicted: ${report.faults.length}.`)
for (const fault of report.faults.slice(0, 50)) console.log(`  ${fault}`)
process.exitCode = report.faults.length > 0 ? 1 : 0
