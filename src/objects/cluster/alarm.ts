import type { Meta } from './storage/meta.ts'
import { Timer } from './timer.ts'

/** Setting the alarm is a write, so nearer deadlines use a timer, with the alarm behind it. */
const NEAR_MS = 5000
/** An alarm that is later than this shows that the service was not running. */
const OVERDUE_MS = 5000

/** Keeps the object's one alarm at or before the head of the deadline queue. */
export class Alarm {
  readonly timer: Timer
  readonly #storage: DurableObjectStorage
  readonly #meta: Meta
  /** Infinity once it has fired. */
  #alarmAtMs: number

  constructor(storage: DurableObjectStorage, meta: Meta, onDue: () => void) {
    this.#storage = storage
    this.#meta = meta
    this.timer = new Timer(onDue)
    this.#alarmAtMs = meta.get('alarmAtMs') ?? Number.POSITIVE_INFINITY
  }

  isOverdue(nowMs: number): boolean {
    return nowMs - this.#alarmAtMs > OVERDUE_MS
  }

  /** The alarm has fired, or never will: the next `follow` sets another. */
  forget(): void {
    this.#alarmAtMs = Number.POSITIVE_INFINITY
  }

  follow(deadlineMs: number, nowMs: number): void {
    if (deadlineMs < nowMs + NEAR_MS) this.timer.by(deadlineMs)
    const atMs = Math.ceil(Math.max(deadlineMs, nowMs + NEAR_MS))
    if (atMs < this.#alarmAtMs) {
      this.#alarmAtMs = atMs
      this.#storage.setAlarm(atMs)
    }
    this.#meta.set('alarmAtMs', Number.isFinite(this.#alarmAtMs) ? this.#alarmAtMs : null)
  }
}
