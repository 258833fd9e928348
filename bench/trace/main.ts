import { resolve } from 'node:path'
import { program } from 'commander'
import { playTrace } from './play.ts'
import { readTrace } from './read.ts'

async function run(nodesPath: string, podsPath: string): Promise<void> {
  // npm runs scripts in the project's root, wherever the user stands.
  const from = process.env.INIT_CWD ?? '.'
  const trace = readTrace(resolve(from, nodesPath), resolve(from, podsPath))
  console.log(`${trace.nodes.length} nodes, ${trace.pods.length} pods`)
  for (const kill of [false, true]) {
    console.log(kill ? '\nWith the server killed by SIGKILL half way' : '\nUndisturbed')
    const { events, seconds, ran, withdrawn, heldAtKill, faults } = await playTrace(trace, { kill })
    console.log(`  ${events} events in ${seconds.toFixed(1)} s: ${Math.round(events / seconds)}/s`)
    console.log(`  ${ran} pods ran, and ${withdrawn} were deleted while they waited`)
    if (kill) console.log(`  ${heldAtKill} containers were held at the kill`)
    for (const fault of faults.slice(0, 50)) console.log(`  FAULT: ${fault}`)
    if (faults.length > 0) process.exitCode = 1
    else console.log('  every pod accounted for, no grant lost or made twice, /check clean')
  }
}

await program
  .name('npm run bench:trace --')
  .description("Play Alibaba's GPU trace (cluster-trace-gpu-v2023) through the HTTP API.")
  .argument('<NODES.csv>')
  .argument('<PODS.csv>')
  .action(run)
  .parseAsync()
  .catch((error: Error) => program.error(error.message))
