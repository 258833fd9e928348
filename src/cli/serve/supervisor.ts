import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { note } from '../output/print.ts'
import { joinAddress } from './address.ts'
import { Workerd, type WorkerdOptions } from './workerd.ts'

export interface Supervision extends Omit<WorkerdOptions, 'address'> {
  host: string
  /** How long workerd may take to stop before it is killed. */
  graceMs: number
  signal: AbortSignal
}

/** A run this long shows that workerd is not failing in a loop. */
const STEADY_MS = 3000
const FIRST_PAUSE_MS = 50
const LONGEST_PAUSE_MS = 3000

/** Starts workerd, and stops it when `work` is over or the signal aborts. */
async function withWorkerd<T>(
  supervision: Supervision,
  port: number,
  work: (port: number, workerd: Workerd) => Promise<T>,
): Promise<T> {
  const { host, graceMs, signal } = supervision
  signal.throwIfAborted()
  const workerd = new Workerd({ ...supervision, address: joinAddress(host, port) })
  const done = new AbortController()
  const aborted = once(signal, 'abort', done).then(() => Promise.reject(signal.reason))
  const run = async (): Promise<T> => {
    const boundPort = await workerd.listening
    if (boundPort) return work(boundPort, workerd)
    throw new Error(`workerd did not start (${await workerd.ended}); its reason is above`)
  }
  try {
    return await Promise.race([run(), aborted])
  } finally {
    done.abort()
    await workerd.stop(graceMs)
  }
}

/**
 * Keeps workerd running on one port until the signal aborts, and then throws.
 * Only a failure of the first start is final, since that is a fault in the settings.
 */
export async function supervise(
  supervision: Supervision,
  wantedPort: number,
  onReady: (port: number) => Promise<void>,
): Promise<never> {
  let port = wantedPort
  let ending = await withWorkerd(supervision, port, async (boundPort, { ended }) => {
    port = boundPort
    await onReady(port)
    return ended
  })
  for (let failures = 0; ; ) {
    // The pause also lets a Ctrl-C arrive that reached workerd first.
    await sleep(Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures), undefined, supervision)
    note(`workerd ended (${ending}); starting it again`)
    const startedAtMs = Date.now()
    ending = await withWorkerd(supervision, port, (_, { ended }) => ended).catch(
      (error: Error) => error.message,
    )
    failures = Date.now() - startedAtMs > STEADY_MS ? 0 : failures + 1
  }
}
