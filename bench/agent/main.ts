// Usage: npm run bench:agent -- [--tasks N] [--parallel N,N] [--node PATH] [run] [array] [idle]
// Times the built commands against `heddle serve`, all on this machine. Linux only.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { type Running, Sandbox } from '../../test/support/serve.ts'
import { heddleBin } from '../../test/support/server.ts'

const RUNS = 21
/** Long enough for the keeper to be let go. */
const SETTLE_MS = 7000
const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK']))

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    tasks: { type: 'string', default: '5000' },
    parallel: { type: 'string', default: `${availableParallelism()},16,64` },
    'idle-seconds': { type: 'string', default: '60' },
    node: { type: 'string', default: process.execPath },
  },
})
const box = new Sandbox([values.node, heddleBin()])

async function timeMs(start: () => Running): Promise<number> {
  const startedAtMs = performance.now()
  const { exited, output } = start()
  if ((await exited) !== 0) throw new Error(`the command failed:\n${output()}`)
  return performance.now() - startedAtMs
}

async function withAgent(flags: string[], work: (pid: number) => Promise<void>): Promise<void> {
  const agent = box.start(['agent', '--work-dir', `${box.dir}/work`, ...flags])
  while (!agent.output().includes('Joined')) {
    if (agent.process.exitCode !== null) throw new Error(agent.output())
    await sleep(20)
  }
  await work(agent.process.pid ?? 0)
  await agent.end('SIGINT')
}

function childrenOf(pid: number): number[] {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')
    .split(' ')
    .filter(Boolean)
    .map(Number)
}

/** The time of these processes themselves, or that of the children they have waited for. */
function cpuMs(pids: number[], whose: 'own' | 'children' = 'own'): number {
  const first = whose === 'own' ? 11 : 13
  const ticks = pids.flatMap(
    (pid) =>
      readFileSync(`/proc/${pid}/stat`, 'utf8')
        .split(') ')[1]
        ?.split(' ')
        .slice(first, first + 2) ?? [],
  )
  return (ticks.reduce((sum, count) => sum + Number(count), 0) * 1000) / TICKS_PER_SECOND
}

function residentMb(pid: number): number {
  return (
    (Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6
  )
}

async function run(): Promise<void> {
  await withAgent([], async () => {
    const timesMs: number[] = []
    for (let round = 0; round < RUNS; round++)
      timesMs.push(await timeMs(() => box.start(['run', '--', 'true'])))
    timesMs.sort((a, b) => a - b)
    const [median, worst] = [timesMs[RUNS >> 1], timesMs.at(-1)].map((ms) => ms?.toFixed(0))
    console.log(
      `heddle run -- true: median ${median} ms, worst ${worst} ms of ${RUNS} (target 300)`,
    )
  })
}

async function array(servePid: number): Promise<void> {
  const tasks = Number(values.tasks)
  for (const parallel of values.parallel.split(',')) {
    const xargsMs = await timeMs(() =>
      box.spawn(['sh', '-c', `seq ${tasks} | xargs -n 1 -P ${parallel} true`]),
    )
    await withAgent(['--cpu', parallel, '--memory', '1T'], async (pid) => {
      const spentMs = (): number[] => [
        cpuMs(childrenOf(servePid)),
        cpuMs([pid]),
        cpuMs(childrenOf(pid)),
        cpuMs(childrenOf(pid), 'children'),
      ]
      const beforeMs = spentMs()
      const heddleMs = await timeMs(() =>
        box.start(['run', '--array', `${tasks}`, '--cpu', '1', '--', 'true']),
      )
      const [service, agent, keeper, own] = spentMs().map((ms, index) =>
        ((ms - (beforeMs[index] ?? 0)) / tasks).toFixed(2),
      )
      const [ours, theirs] = [heddleMs, xargsMs].map((ms) => ((tasks * 1000) / ms).toFixed(0))
      console.log(
        `${tasks} tasks, ${parallel} at once: ${ours}/s, xargs ${theirs}/s, ratio ${(xargsMs / heddleMs).toFixed(2)} (target 0.5)`,
      )
      console.log(
        `  CPU ms a task: service ${service}, agent ${agent}, keeper ${keeper}, the task ${own}`,
      )
    })
  }
}

/** After some work, since an agent that has never run a task is smaller. */
async function idle(): Promise<void> {
  await withAgent([], async (pid) => {
    await timeMs(() => box.start(['run', '--array', '1000', '--', 'echo']))
    await sleep(SETTLE_MS)
    const pids = [pid, ...childrenOf(pid)]
    const spanMs = Number(values['idle-seconds']) * 1000
    const beforeMs = cpuMs(pids)
    await sleep(spanMs)
    const percent = (((cpuMs(pids) - beforeMs) / spanMs) * 100).toFixed(2)
    const mb = pids.reduce((sum, one) => sum + residentMb(one), 0).toFixed(0)
    console.log(`idle agent: ${mb} MB resident (target 80), ${percent}% of a core (target 1)`)
  })
}

try {
  const serving = await box.serve()
  for (const [name, measure] of Object.entries({ run, array, idle })) {
    if (positionals.length === 0 || positionals.includes(name))
      await measure(serving.process.pid ?? 0)
  }
  const { ok, violations } = await serving.client().check()
  if (!ok) throw new Error(`the cluster's totals are wrong: ${violations.join('; ')}`)
} finally {
  await box.close()
}
