// Usage: npm run bench:policy -- [--shuffles N] [NODES.csv PODS.csv...] [LOG.swf...]
import { basename } from 'node:path'
import { parseArgs } from 'node:util'
import { readTextFile } from '../../src/cli/text-file.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { readLog } from '../../src/simulate/read-log.ts'
import { formatCount, formatWait } from '../../src/simulate/tables.ts'
import { printTable } from '../table.ts'
import { readTrace } from '../trace/read.ts'
import { allocatedShare, OVERLOAD, PACKERS, shuffledPods } from './packing.ts'
import { compareWaits } from './waits.ts'

function percent(share: number): string {
  return `${(100 * share).toFixed(2)}%`
}

function printPacking(nodesPath: string, podsPath: string, shuffles: number): void {
  const trace = readTrace(nodesPath, podsPath)
  const orders = Array.from({ length: shuffles }, (_, index) => shuffledPods(trace, index + 1))
  console.log(
    `${basename(podsPath)} on ${formatCount(trace.nodes.length)} nodes, in ${shuffles} shuffles. Pods come until they ` +
      `have asked for ${100 * OVERLOAD}% of the GPUs, none leaves, and one that does not fit is dropped.\n`,
  )
  const rows = Object.entries(PACKERS).map(([name, packer]) => {
    const shares = orders.map((pods) => allocatedShare(packer, trace, pods))
    const mean = shares.reduce((sum, share) => sum + share) / shuffles
    return [name, ...[mean, Math.min(...shares), Math.max(...shares), 1 - mean].map(percent)]
  })
  printTable(['Placement', 'GPUs allocated', 'Least', 'Most', 'Stranded'], rows)
}

async function printWaits(path: string): Promise<void> {
  const workload = readLog(await readTextFile(path, LIMITS.workloadBytes))
  const { processors, jobs, widest, results } = compareWaits(workload)
  console.log(
    `${basename(path)}: ${formatCount(jobs)} jobs on one pool of ${formatCount(processors)} processors. ` +
      `The widest are the ${formatCount(results[0]?.wide.tasks ?? 0)} with ${formatCount(widest)} or more.\n`,
  )
  printTable(
    [
      'Policy',
      'Mean wait',
      'Mean bounded slowdown',
      'Worst wait',
      'Widest: mean wait',
      'Widest: worst',
    ],
    results.map(({ name, all, wide }) => [
      name,
      `${formatCount(Math.round(all.waitMs.mean / 1000))} s`,
      all.slowdown.toFixed(1),
      ...[all.waitMs.worst, wide.waitMs.mean, wide.waitMs.worst].map(formatWait),
    ]),
  )
}

const { values, positionals } = parseArgs({
  options: { shuffles: { type: 'string', default: '5' } },
  allowPositionals: true,
})
const [nodesPath, ...podsPaths] = positionals.filter((path) => /\.csv$/i.test(path))
const logPaths = positionals.filter((path) => !/\.csv$/i.test(path))
const isWhole = nodesPath === undefined ? logPaths.length > 0 : podsPaths.length > 0
if (!isWhole || !/^[1-9]\d*$/.test(values.shuffles)) {
  console.error(
    'Usage: npm run bench:policy -- [--shuffles N] [NODES.csv PODS.csv...] [LOG.swf...]',
  )
  process.exit(2)
}
for (const podsPath of podsPaths) printPacking(`${nodesPath}`, podsPath, Number(values.shuffles))
for (const path of logPaths) await printWaits(path)
