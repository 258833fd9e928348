import type { SampleQuery, Samples } from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import { toMs } from '../../protocol/units.ts'
import type { ClusterSummary } from '../../protocol/views.ts'
import { DAY_MS } from './labels.ts'
import { type Level, type OpenStep, type Sample, SampleTier, STEPS_KEPT } from './sample-tier.ts'

const STEP_MS = 5000
const TIERS = [
  ['seconds', STEP_MS],
  ['minutes', 120_000],
  ['hours', 3_600_000],
] as const
const AMOUNTS = ['capacity', 'used', 'reserved', 'pending'] as const

export interface SamplerState {
  /** The start of the step in progress; 0 before the first command. */
  stepStartMs: number
  waits: number[]
  tiers: OpenStep[]
}

/**
 * Use, backlog and waits over time, with no timer. The cluster stands still between commands, so
 * the first command of a step finds it as it has been since the last: one look covers any silence.
 */
export class Sampler {
  readonly #tiers: SampleTier[]
  readonly #summarize: () => ClusterSummary
  #stepStartMs: number
  /** Grants of this step, counted by half-octaves of their wait. */
  #waits: number[]

  constructor(sql: SqlStorage, summarize: () => ClusterSummary, state?: SamplerState) {
    this.#tiers = TIERS.map(
      ([kind, stepMs], index) => new SampleTier(sql, kind, stepMs, state?.tiers[index]),
    )
    this.#summarize = summarize
    this.#stepStartMs = state?.stepStartMs ?? 0
    this.#waits = state?.waits ?? []
  }

  get isFull(): boolean {
    return this.#tiers.some((tier) => tier.isFull)
  }

  advance(nowMs: number): void {
    if (nowMs < this.#stepStartMs + STEP_MS) return
    const startMs = nowMs - (nowMs % STEP_MS)
    if (this.#stepStartMs > 0) {
      const level = levelOf(this.#summarize())
      for (const tier of this.#tiers) tier.add(level, this.#waits, this.#stepStartMs, startMs)
    }
    this.#stepStartMs = startMs
    this.#waits = []
  }

  countWait(waitedMs: number): void {
    const bucket = waitedMs < 1 ? 0 : 1 + Math.floor(2 * Math.log2(waitedMs))
    while (this.#waits.length <= bucket) this.#waits.push(0)
    this.#waits[bucket] = (this.#waits[bucket] as number) + 1
  }

  save(): SamplerState {
    const tiers = this.#tiers.map((tier) => tier.save(this.#stepStartMs))
    return { stepStartMs: this.#stepStartMs, waits: this.#waits, tiers }
  }

  read({ span = '1h' }: SampleQuery, nowMs: number): Samples {
    const spanMs = toMs(span)
    const tier = this.#tiers.find(({ stepMs }) => stepMs * STEPS_KEPT >= spanMs)
    if (!tier || spanMs > LIMITS.historyDays * DAY_MS) {
      throw new Refusal('malformed', `span: must be at most ${LIMITS.historyDays}d`)
    }
    this.advance(nowMs)
    const current = tier.preview(
      levelOf(this.#summarize()),
      this.#waits,
      this.#stepStartMs,
      STEP_MS,
    )
    return toColumns([...tier.read(nowMs - spanMs), current], tier.stepMs)
  }
}

function levelOf(summary: ClusterSummary): Level {
  const { live, pending } = summary.containers
  const level: Level = { liveContainers: live, pendingContainers: pending }
  for (const amount of AMOUNTS) {
    for (const [name, quantity] of Object.entries(summary[amount]))
      level[`${amount} ${name}`] = quantity
  }
  return level
}

function toColumns(samples: Sample[], stepMs: number): Samples {
  const keys = new Set(samples.flatMap(({ level }) => Object.keys(level)))
  const resources = [...new Set([...keys].flatMap((key) => key.split(' ').slice(1)))]
  const series = (key: string): number[] => samples.map(({ level }) => level[key] ?? 0)
  const byResource = (amount: string): Record<string, number[]> =>
    Object.fromEntries(resources.map((name) => [name, series(`${amount} ${name}`)]))
  return {
    stepMs,
    at: samples.map(({ atMs }) => atMs),
    capacity: byResource('capacity'),
    used: byResource('used'),
    reserved: byResource('reserved'),
    pending: byResource('pending'),
    liveContainers: series('liveContainers'),
    pendingContainers: series('pendingContainers'),
    grants: samples.map(({ grants }) => grants),
    waitMedianMs: samples.map(({ waitMedianMs }) => waitMedianMs),
    waitP95Ms: samples.map(({ waitP95Ms }) => waitP95Ms),
  }
}
