import { Argument, program } from 'commander'
import { parseInteger } from '../../src/cli/options.ts'
import { churn } from './churn.ts'
import { cost } from './cost.ts'
import { describeLoad } from './rig.ts'
import { clusters, flood } from './tenants.ts'
import { watching } from './watching.ts'

const BENCHMARKS = { churn, clusters, flood, cost, watching }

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
