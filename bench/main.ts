// Usage: npm run bench -- [--no-yarn] [ROW…]
// Heddle beside the better of YARN's two schedulers, one after the other on this machine.
import { execFileSync } from 'node:child_process'
import { availableParallelism, cpus } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { heddleBin } from '../test/support/server.ts'
import { drive, type Load, startMs, type Throughput } from './service/drive.ts'
import { SOCKETS, scale } from './service/scale.ts'
import { printTable } from './table.ts'
import * as yarn from './yarn/peer.ts'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { 'no-yarn': { type: 'boolean' } },
})
const SCHEDULERS: yarn.Scheduler[] = ['capacity', 'fair']
const STARTS = 3

type Line = [what: string, yarn: string, heddle: string, ratio: string, target: string]
type Tried = [scheduler: yarn.Scheduler, figure: number][]

const whyNoYarn = values['no-yarn'] ? 'it was left out' : yarn.whyNoYarn()
const perSecond = (rate: number): string => `${Number(rate.toPrecision(3)).toLocaleString('en')}/s`
const inMs = (ms: number): string => `${Number(ms.toPrecision(3)).toLocaleString('en')} ms`
let yarnHeap = ''

async function tryEach<T>(
  measure: (scheduler: yarn.Scheduler) => Promise<T>,
  schedulers = SCHEDULERS,
): Promise<[yarn.Scheduler, T][]> {
  const results: [yarn.Scheduler, T][] = []
  for (const scheduler of whyNoYarn ? [] : schedulers)
    results.push([scheduler, await measure(scheduler)])
  return results
}

/** The ratio is how many times better Heddle is: a higher rate, or a shorter time. */
function compare(
  what: string,
  unit: 'rate' | 'time',
  ours: number,
  tried: Tried,
  target?: number,
): Line {
  const goal = target === undefined ? '' : `${target}×`
  const format = unit === 'rate' ? perSecond : inMs
  const [best] = tried.sort(([, a], [, b]) => (unit === 'rate' ? b - a : a - b))
  if (best === undefined) return [what, '', format(ours), '', goal]
  const ratio = unit === 'rate' ? ours / best[1] : best[1] / ours
  return [what, `${format(best[1])} (${best[0]})`, format(ours), `${ratio.toFixed(1)}×`, goal]
}

/** In a process of its own, so that no row is warmed by another. */
function coreRate(workload: string): number {
  const script = join(import.meta.dirname, 'core/rates.ts')
  return Number(execFileSync(process.execPath, [script, ...workload.split(' ')]))
}

function coreRow(what: string, workload: string, target: number): () => Promise<Line[]> {
  return async () => {
    const tried = await tryEach((each) => yarn.coreRate(each, workload.split(' ')))
    if (what.includes('large') && tried[0]) yarnHeap = `${tried[0][1].heapMb} MB of heap`
    const rates: Tried = tried.map(([scheduler, { rate }]) => [scheduler, rate])
    const line = compare(what, 'rate', coreRate(workload), rates, target)
    if (!workload.startsWith('fill')) return [line]
    const backlogRate = coreRate(workload.replace('fill', 'backlog'))
    return [
      line,
      compare('  with every ask waiting before the nodes join', 'rate', backlogRate, rates),
    ]
  }
}

/** `pollMs` is how often YARN's app masters poll: the setting that suits it best on that load. */
async function driveBoth(
  apps: number,
  batch: number,
  pollMs: number,
  schedulers = SCHEDULERS,
): Promise<(what: string, figure: keyof Throughput, target: number) => Line> {
  const load: Load = { nodes: 2000, queues: 10, apps, batch }
  const tried = await tryEach((scheduler) => yarn.drive(scheduler, load, pollMs), schedulers)
  const ours = await drive(load)
  return (what, figure, target) => {
    const theirs: Tried = tried.map(([scheduler, result]) => [scheduler, result[figure]])
    return compare(
      what,
      figure === 'grantsPerSecond' ? 'rate' : 'time',
      ours[figure],
      theirs,
      target,
    )
  }
}

async function bestStartMs(start: () => Promise<number>): Promise<number> {
  let bestMs = Infinity
  for (let round = 0; round < STARTS; round++) bestMs = Math.min(bestMs, await start())
  return bestMs
}

function scaleRow(what: string, isLaunched: boolean): () => Promise<Line[]> {
  return async () => {
    const { firstReplyMs, recoveryMs, reconnectMs } = await scale(isLaunched)
    const ours = `in 128 MB; replies ${inMs(firstReplyMs)} after a restart (${inMs(recoveryMs)} recovering)`
    if (!isLaunched) return [[what, yarnHeap, ours, '', '1,000 ms']]
    return [
      [what, '', ours, '', '1,000 ms'],
      ['  until every node has connected again', '', inMs(reconnectMs), '', ''],
    ]
  }
}

const ROWS: Record<string, () => Promise<Line[]>> = {
  small: coreRow('Core, small fill', 'fill 100 2 10 200 20', 2),
  medium: coreRow('Core, medium fill', 'fill 1000 10 100 250 6', 3),
  churn: coreRow('Core, churn on a full cluster', 'churn 1000 10 100 640 4', 5),
  large: coreRow('Core, large fill', 'fill 10000 100 10000 20 2', 10),
  policies: async () => {
    const [plain, mixed] = ['fill', 'policies'].map((kind) => coreRate(`${kind} 1000 10 100 250 6`))
    const ours = `${perSecond(mixed as number)}, ${((mixed as number) / (plain as number)).toFixed(2)} of plain`
    return [
      ['Core, medium fill with labels, locality, gangs and user limits', '', ours, '', 'a third'],
    ]
  },
  gpus: async () => [
    compare('Core, medium fill with parts of GPUs', 'rate', coreRate('gpus 1000 10 100 250 6'), []),
  ],
  batches: async () => {
    const line = await driveBoth(32, 100, 10)
    return [
      line('Served, 32 apps in batches of 100', 'grantsPerSecond', 3),
      line('Its p99 wait', 'p99Ms', 10),
    ]
  },
  single: async () => [
    (await driveBoth(32, 1, 1))('Served, 32 apps, one at a time', 'grantsPerSecond', 1),
  ],
  lone: async () => [
    (await driveBoth(1, 1, 1, ['capacity-async', 'fair']))(
      'A lone ask to its grant, median',
      'p50Ms',
      2,
    ),
  ],
  start: async () => {
    const tried = await tryEach((each) =>
      bestStartMs(() => yarn.withServer(each, 10, async (ms) => ms)),
    )
    return [compare('Start to ready', 'time', await bestStartMs(startMs), tried, 3)]
  },
  scale: scaleRow('10,000 nodes, 10,000 apps, 200,000 containers', false),
  sockets: scaleRow(`The same, with ${SOCKETS} nodes on sockets and 1 KB in each launch`, true),
}

const names = positionals.length > 0 ? positionals : Object.keys(ROWS)
const unknown = names.find((name) => !Object.hasOwn(ROWS, name))
if (unknown !== undefined) {
  console.error(`There is no row "${unknown}". The rows are: ${Object.keys(ROWS).join(', ')}`)
  process.exit(2)
}
heddleBin()
console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`)
if (whyNoYarn) console.log(`YARN's column is empty: ${whyNoYarn}.`)
const lines: Line[] = []
for (const name of names) {
  console.error(`${Math.round(performance.now() / 1000)} s: measuring ${name}…`)
  lines.push(...((await ROWS[name]?.()) ?? []))
}
printTable(['Workload', 'YARN', 'Heddle', 'Ratio', 'Target'], lines)
console.log(`It took ${(performance.now() / 60_000).toFixed(1)} minutes.`)
