import { HeddleError } from './errors.ts'

/** A call that does not wait for events and takes longer than this is taken as lost. */
export const ANSWER_WITHIN_MS = 30_000
export const LONG_POLL_MS = 20_000

const FIRST_DELAY_MS = 100
const LONGEST_DELAY_MS = 5000

/** Doubles with each failure, and is jittered so that callers do not all come back at once. */
function backoffMs(failures: number, longestMs = LONGEST_DELAY_MS): number {
  const ceilingMs = Math.min(LONGEST_DELAY_MS, longestMs, FIRST_DELAY_MS * 2 ** failures)
  return ceilingMs * (0.25 + Math.random() * 0.75)
}

/** Resolves after the delay, or as soon as the signal aborts. */
export function pause(delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve()
    const end = (): void => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', end)
      resolve()
    }
    const timer = setTimeout(end, delayMs)
    signal?.addEventListener('abort', end)
  })
}

export interface RetryPolicy {
  /** How long to keep trying, from the first failure. */
  forMs: number
  signal?: AbortSignal | undefined
  longestDelayMs?: number | undefined
  /** By default, every transient error. */
  when?: (error: HeddleError) => boolean
  onRetry?: ((error: HeddleError) => void) | undefined
}

export async function retrying<T>(attempt: () => Promise<T>, policy: RetryPolicy): Promise<T> {
  const { forMs, signal, when = (error) => error.isTransient, onRetry } = policy
  let giveUpAtMs: number | undefined
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted()
    try {
      return await attempt()
    } catch (error) {
      if (!(error instanceof HeddleError) || !when(error)) throw error
      giveUpAtMs ??= Date.now() + forMs
      const delayMs = (error.retryAfterMs ?? 0) + backoffMs(failures, policy.longestDelayMs)
      if (Date.now() + delayMs > giveUpAtMs) throw error
      onRetry?.(error)
      await pause(delayMs, signal)
    }
  }
}
