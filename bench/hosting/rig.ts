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

/** Starts `work` at even steps whatever the earlier ones are doing, and fails with the first. */
export async function atRate(
  perSecond: number,
  seconds: number,
  work: (index: number) => Promise<unknown>,
): Promise<void> {
  const startMs = performance.now()
  const running = new Set<Promise<unknown>>()
  const failures: unknown[] = []
  for (let index = 0; index < perSecond * seconds && failures.length === 0; index++) {
    const waitMs = startMs + (index * 1000) / perSecond - performance.now()
    if (waitMs > 0) await sleep(waitMs)
    const one: Promise<unknown> = work(index)
      .catch((error) => failures.push(error))
      .finally(() => running.delete(one))
    running.add(one)
    // A server that falls behind is given no more than this to hold.
    if (running.size >= 512) await Promise.race(running)
  }
  await Promise.all(running)
  if (failures.length > 0) throw failures[0]
}

export function refuseFailures(server: TestServer): void {
  const failure = server.output().match(/^.*("level":"error"|exceeded|Uncaught).*$/m)
  if (failure) throw new Error(`the server logged: ${failure[0]}`)
}

export function describeLoad(): string {
  return `The machine's load average was ${loadavg()[1]?.toFixed(1)}.`
}
