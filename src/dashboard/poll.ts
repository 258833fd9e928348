import { useEffect, useState } from 'preact/hooks'
import { type HeddleClient, HeddleError } from '../client/index.ts'
import { useSession } from './session.ts'

const SHORTEST_REST_MS = 2000
const LONGEST_REST_MS = 20_000
/** Resting this many times as long as a round took leaves the cluster 98% of its time. */
const REST_FACTOR = 50

export interface Polled<T> {
  /** The last that was loaded; it outlasts an error. */
  data: T | undefined
  error: Error | undefined
  refresh(): void
}

export function sleep(spanMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, spanMs))
}

/** The quickest that the service has answered a call that costs it nothing. */
let latencyMs = 0

export async function measureLatency(): Promise<void> {
  const spans: number[] = []
  while (spans.length < 3) {
    const startedAtMs = performance.now()
    await fetch('/healthz').catch(() => undefined)
    spans.push(performance.now() - startedAtMs)
  }
  latencyMs = Math.min(...spans)
}

function restAfter(roundMs: number): number {
  return Math.min(LONGEST_REST_MS, Math.max(SHORTEST_REST_MS, (roundMs - latencyMs) * REST_FACTOR))
}

export async function untilVisible(): Promise<void> {
  while (document.hidden) {
    await new Promise((resolve) =>
      document.addEventListener('visibilitychange', resolve, { once: true }),
    )
  }
}

/** Loads again and again while the tab is visible, and at once when `inputs` change. */
export function usePoll<T>(
  load: (client: HeddleClient) => Promise<T>,
  inputs: unknown[],
): Polled<T> {
  const { client, signOut } = useSession()
  const [state, setState] = useState<{ data?: T; error?: Error }>({})
  const [round, setRound] = useState(0)
  useEffect(() => {
    const stop = new AbortController()
    const poll = async (): Promise<void> => {
      let previousRoundMs = 0
      while (!stop.signal.aborted) {
        const startedAtMs = performance.now()
        const outcome = await load(client.with({ signal: stop.signal })).then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ error }),
        )
        if (stop.signal.aborted) return
        const { error } = outcome
        if (error instanceof HeddleError && error.status === 401) return signOut(error.message)
        setState((earlier) => ({ ...earlier, ...outcome }))
        // One slow round may be a cold start, so it takes two.
        const roundMs = performance.now() - startedAtMs
        await sleep(restAfter(Math.min(roundMs, previousRoundMs)))
        previousRoundMs = roundMs
        await untilVisible()
      }
    }
    void poll()
    return () => stop.abort()
  }, [client, round, ...inputs])
  return { data: state.data, error: state.error, refresh: () => setRound((count) => count + 1) }
}

/** `value`, once it has stopped changing: for text that is being typed. */
export function useSettled<T>(value: T, delayMs = 250): T {
  const [settled, setSettled] = useState(value)
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs)
    return () => clearTimeout(timer)
  }, [value, delayMs])
  return settled
}
