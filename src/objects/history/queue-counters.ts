export const WAIT_BOUNDS_MS = [10, 100, 1000, 10_000, 60_000, 600_000, 3_600_000, 21_600_000]

/** What has happened in one leaf queue since it was made. */
export interface QueueCounts {
  /** Grants by the first bound that their wait is within; the last is for longer ones. */
  waits: number[]
  waitedMs: number
  preemptions: number
  rollbacks: number
}

export function noCounts(): QueueCounts {
  const waits = Array.from({ length: WAIT_BOUNDS_MS.length + 1 }, () => 0)
  return { waits, waitedMs: 0, preemptions: 0, rollbacks: 0 }
}

export function copyCounts(counts: QueueCounts | undefined): QueueCounts {
  return counts ? { ...counts, waits: [...counts.waits] } : noCounts()
}

export function countWait(counts: QueueCounts, waitedMs: number): void {
  let bucket = 0
  while (bucket < WAIT_BOUNDS_MS.length && waitedMs > (WAIT_BOUNDS_MS[bucket] as number)) bucket++
  counts.waits[bucket] = (counts.waits[bucket] as number) + 1
  counts.waitedMs += waitedMs
}
