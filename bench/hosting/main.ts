import { Argument, program } from 'commander'
import { parseInteger } from '../../src/cli/options.ts'
import { churn } from './churn.ts'
import { describeLoad } from './rig.ts'

const BENCHMARKS = { churn }

await program
  .name('npm run bench:hosting --')
  .description(
    'Measure the service as a host of many tenants, on a server of its own. Needs Linux.',
  )
  .addArgument(new Argument('<name>').choices(Object.keys(BENCHMARKS)))
  .option('--seconds <count>', 'how long to measure', parseInteger)
  .action(async (name: keyof typeof BENCHMARKS, { seconds }) => {
    await BENCHMARKS[name](seconds)
    console.log(describeLoad())
  })
  .parseAsync()
