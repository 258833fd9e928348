import { type ChunkKind, Chunks, toBytes } from './chunks.ts'

export const STEPS_KEPT = 720

/** Amounts under keys such as `used memory`. */
export type Level = Record<string, number>

export interface Sample {
  atMs: number
  /** A silence is one sample of many steps. */
  steps: number
  level: Level
  grants: number
  waitMedianMs: number | null
  waitP95Ms: number | null
}

/** The step in progress: each amount times how long it held. */
export interface OpenStep {
  coveredMs: number
  sums: Level
  waits: number[]
}

/** Samples at one step length. */
export class SampleTier {
  readonly stepMs: number
  readonly #chunks: Chunks
  #open: OpenStep
  #unsaved: Sample[] = []

  constructor(sql: SqlStorage, kind: ChunkKind, stepMs: number, open = emptyStep()) {
    this.stepMs = stepMs
    this.#chunks = new Chunks(sql, kind)
    this.#open = open
  }

  get isFull(): boolean {
    return this.#unsaved.length >= STEPS_KEPT
  }

  /** `level` held from `fromMs` to `toMs`, and `waits` were counted at the start. */
  add(level: Level, waits: number[], fromMs: number, toMs: number): void {
    const startMs = this.#startOf(fromMs)
    const endMs = startMs + this.stepMs
    accumulate(this.#open, level, waits, Math.min(toMs, endMs) - fromMs)
    if (toMs < endMs) return
    this.#unsaved.push(close(this.#open, startMs))
    const steps = (this.#startOf(toMs) - endMs) / this.stepMs
    if (steps > 0) this.#unsaved.push({ ...close(emptyStep(), endMs), steps, level })
    this.#open = accumulate(emptyStep(), level, [], toMs - this.#startOf(toMs))
    // Reads advance too, and a cluster that is only read never saves.
    if (this.#unsaved.length > 2 * STEPS_KEPT) this.#unsaved = this.#unsaved.slice(-STEPS_KEPT)
  }

  /** The step in progress, as if `level` held for `spanMs` more. */
  preview(level: Level, waits: number[], fromMs: number, spanMs: number): Sample {
    const open = accumulate(structuredClone(this.#open), level, waits, spanMs)
    return close(open, this.#startOf(fromMs))
  }

  #startOf(atMs: number): number {
    return atMs - (atMs % this.stepMs)
  }

  save(nowMs: number): OpenStep {
    if (this.#unsaved.length > 0) {
      this.#chunks.append({ atMs: nowMs }, toBytes(JSON.stringify(this.#unsaved)))
      this.#chunks.prune(nowMs - STEPS_KEPT * this.stepMs)
      this.#unsaved = []
    }
    return this.#open
  }

  /** One sample for each closed step that starts at or after `sinceMs`. */
  read(sinceMs: number): Sample[] {
    const stored = this.#chunks
      .list()
      .filter(({ atMs }) => atMs >= sinceMs)
      .flatMap(({ key }) => this.#chunks.readJson<Sample[]>(key) ?? [])
    return [...stored, ...this.#unsaved].flatMap((sample) => {
      const skipped = Math.max(0, Math.ceil((sinceMs - sample.atMs) / this.stepMs))
      return Array.from({ length: sample.steps - skipped }, (_, index) => ({
        ...sample,
        atMs: sample.atMs + (skipped + index) * this.stepMs,
      }))
    })
  }
}

function emptyStep(): OpenStep {
  return { coveredMs: 0, sums: {}, waits: [] }
}

function accumulate(open: OpenStep, level: Level, waits: number[], spanMs: number): OpenStep {
  open.coveredMs += spanMs
  for (const key in level) open.sums[key] = (open.sums[key] ?? 0) + (level[key] as number) * spanMs
  for (const [bucket, count] of waits.entries())
    open.waits[bucket] = (open.waits[bucket] ?? 0) + count
  return open
}

function close({ coveredMs, sums, waits }: OpenStep, atMs: number): Sample {
  const means = Object.entries(sums).map(([key, sum]) => [
    key,
    Math.round((sum / coveredMs) * 1000) / 1000,
  ])
  const grants = waits.reduce((sum, count) => sum + count, 0)
  return {
    atMs,
    steps: 1,
    level: Object.fromEntries(means),
    grants,
    waitMedianMs: waitAtRank(waits, grants * 0.5),
    waitP95Ms: waitAtRank(waits, grants * 0.95),
  }
}

/** The geometric middle of the bucket that holds that rank. */
function waitAtRank(waits: number[], rank: number): number | null {
  let seen = 0
  for (const [bucket, count] of waits.entries()) {
    seen += count
    if (seen >= rank) return bucket === 0 ? 0 : Math.round(2 ** ((bucket - 0.5) / 2))
  }
  return null
}
