import { readFileSync } from 'node:fs'
import { loadavg } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { HeddleClient, type Quotas } from '../../src/client/index.ts'
import type { TestServer } from '../../test/support/server.ts'

export async function newTenant(
  server: TestServer,
  name: string,
  quotas: Quotas = {},
): Promise<HeddleClient> {
  const operator = new HeddleClient({ url: server.url, token: server.operatorToken, retryForMs: 0 })
  const { token } = await operator.createTenant({ name, quotas })
  return operator.with({ token })
}

/**
 * Starts `work` at even steps, and fails with the first failure. A step that finds `mostAtOnce`
 * under way is left out. Gives the number that ran.
 */
export async function atRate(
  perSecond: number,
  seconds: number,
  work: (index: number) => Promise<unknown>,
  mostAtOnce = 512,
): Promise<number> {
  const startMs = performance.now()
  const running = new Set<Promise<unknown>>()
  const failures: unknown[] = []
  let count = 0
  for (let step = 0; step < perSecond * seconds && failures.length === 0; step++) {
    const waitMs = startMs + (step * 1000) / perSecond - performance.now()
    if (waitMs > 0) await sleep(waitMs)
    if (running.size >= mostAtOnce) continue
    const one: Promise<unknown> = work(count++)
      .catch((error) => failures.push(error))
      .finally(() => running.delete(one))
    running.add(one)
  }
  await Promise.all(running)
  if (failures.length > 0) throw failures[0]
  return count
}

export function refuseFailures(server: TestServer): void {
  const failure = server.output().match(/^.*("level":"error"|exceeded|Uncaught).*$/m)
  if (failure) throw new Error(`the server logged: ${failure[0]}`)
}

export function describeLoad(): string {
  return `The machine's load average was ${loadavg()[1]?.toFixed(1)}.`
}

/** CPU time of the thread that serves. */
export function cpuMs(server: TestServer): number {
  return Number(readFileSync(`/proc/${server.pid()}/schedstat`, 'utf8').split(' ')[0]) / 1e6
}

export function processMb(server: TestServer): number {
  const status = readFileSync(`/proc/${server.pid()}/status`, 'utf8')
  return Number(/RssAnon:\s*(\d+)/.exec(status)?.[1]) / 1024
}
