import { execFile, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { promisify } from 'node:util'
import type { Load, Throughput } from '../service/drive.ts'

const RUN = join(import.meta.dirname, 'run')
const FIRST_PORT = '28030'
const [WARM_SECONDS, TIMED_SECONDS] = [25, 10]

/** `capacity-async` schedules on its own thread; the others, when a node beats. */
export type Scheduler = 'capacity' | 'capacity-async' | 'fair'

/** Why YARN cannot be run here, if it cannot. The first call fetches and compiles it. */
export function whyNoYarn(): string | undefined {
  const missing = ['java', 'javac', 'mvn'].filter((tool) => spawnSync(tool, ['--version']).error)
  if (missing.length > 0)
    return `it needs Java 17 and Maven, and PATH has no ${missing.join(' or ')}`
  const { status, stderr } = spawnSync(RUN, ['-version'], { encoding: 'utf8' })
  return status === 0 ? undefined : `it could not be built: ${stderr.trim().split('\n').at(-1)}`
}

function figure(output: string, pattern: RegExp): number {
  const found = pattern.exec(output)?.[1]
  if (found === undefined) throw new Error(`YARN printed no figure:\n${output}`)
  return Number(found)
}

/** A run that was cut short gives no heap. */
export async function coreRate(
  scheduler: Scheduler,
  workload: string[],
): Promise<{ rate: number; heapMb: string | undefined }> {
  const { stdout } = await promisify(execFile)(RUN, ['Core', scheduler, ...workload])
  return { rate: figure(stdout, /(\d+) placements/), heapMb: /(\d+) MB/.exec(stdout)?.[1] }
}

export async function withServer<T>(
  scheduler: Scheduler,
  queues: number,
  use: (startMs: number) => Promise<T>,
): Promise<T> {
  const fromMs = performance.now()
  const server = spawn(RUN, ['-DasyncMs=1', 'Serve', scheduler, `${queues}`, FIRST_PORT], {
    stdio: ['ignore', 'pipe', 'ignore'],
  })
  const exited = once(server, 'exit')
  try {
    const failed = exited.then(() => Promise.reject(new Error('the ResourceManager did not start')))
    failed.catch(() => undefined)
    await Promise.race([once(server.stdout, 'data'), failed])
    return await use(performance.now() - fromMs)
  } finally {
    server.kill('SIGKILL')
    await exited
  }
}

export function drive(scheduler: Scheduler, load: Load, pollMs: number): Promise<Throughput> {
  const { nodes, queues, apps, batch } = load
  const numbers = [nodes, queues, apps, batch, pollMs, WARM_SECONDS, TIMED_SECONDS].map(String)
  return withServer(scheduler, queues, async () => {
    const { stdout } = await promisify(execFile)(RUN, ['Drive', FIRST_PORT, ...numbers])
    return {
      grantsPerSecond: figure(stdout, /(\d+) grants/),
      p50Ms: figure(stdout, /p50 ([\d.]+)/),
      p99Ms: figure(stdout, /p99 ([\d.]+)/),
    }
  })
}
