import { LIMITS } from '../../protocol/limits.ts'
import type { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'
import { Timer } from './timer.ts'

/** A call that waits, with a time limit, for something named by a key. */
export interface Waiter {
  caller: Caller
  socket?: WebSocket | undefined
  /** Called once: when it is woken or its time is up, or with the reason why it was turned away. */
  end(refusal?: Refusal): void
}

interface Entry {
  key: string
  waiter: Waiter
  dueAtMs: number
}

/** A wait may run over by this part, so that those due together end together. */
const SLOTS_PER_WAIT = 64

export class Waiters {
  readonly #byKey = new Map<string, Entry[]>()
  readonly #slots = new Map<number, Set<Entry>>()
  /** Timers queue behind calls one by one, so on a busy cluster many of them would fall behind. */
  readonly #timer = new Timer(() => this.#endDue())
  #count = 0

  has(key: string): boolean {
    return this.#byKey.has(key)
  }

  /** Past the limits a wait is cut short, which a caller must expect anyway. */
  add(key: string, waitMs: number, waiter: Waiter): void {
    const oldest = this.#byKey.get(key)?.at(-LIMITS.waitingCallsPerTarget)
    if (oldest) this.#end(oldest)
    if (this.#count >= LIMITS.waitingCalls) {
      waiter.end()
      return
    }
    const grainMs = 2 ** Math.max(0, Math.floor(Math.log2(waitMs / SLOTS_PER_WAIT)))
    const dueAtMs = Math.ceil((Date.now() + waitMs) / grainMs) * grainMs
    const entry = { key, waiter, dueAtMs }
    this.#byKey.set(key, [...(this.#byKey.get(key) ?? []), entry])
    this.#slots.set(dueAtMs, (this.#slots.get(dueAtMs) ?? new Set<Entry>()).add(entry))
    this.#timer.by(dueAtMs)
    this.#count++
  }

  /** Resolves when the key is woken or the time is up, and rejects if the caller is turned away. */
  until(key: string, waitMs: number, caller: Caller): Promise<void> {
    return new Promise((resolve, reject) => {
      this.add(key, waitMs, { caller, end: (refusal) => (refusal ? reject(refusal) : resolve()) })
    })
  }

  wake(key: string): void {
    for (const entry of this.#byKey.get(key) ?? []) this.#end(entry)
  }

  /** Turns away the waiters that `judge` refuses, under one key or all. */
  refuse(judge: (waiter: Waiter) => Refusal | undefined, key?: string): void {
    const entries = key === undefined ? [...this.#byKey.values()].flat() : this.#byKey.get(key)
    for (const entry of entries ?? []) {
      const refusal = judge(entry.waiter)
      if (refusal) this.#end(entry, refusal)
    }
  }

  #endDue(): void {
    const nowMs = Date.now()
    for (const [dueAtMs, entries] of this.#slots) {
      if (dueAtMs > nowMs) this.#timer.by(dueAtMs)
      else for (const entry of entries) this.#end(entry)
    }
  }

  #end(entry: Entry, refusal?: Refusal): void {
    const slot = this.#slots.get(entry.dueAtMs)
    if (!slot?.delete(entry)) return
    if (slot.size === 0) this.#slots.delete(entry.dueAtMs)
    if (this.#slots.size === 0) this.#timer.stop()
    const others = this.#byKey.get(entry.key)?.filter((other) => other !== entry) ?? []
    if (others.length > 0) this.#byKey.set(entry.key, others)
    else this.#byKey.delete(entry.key)
    this.#count--
    entry.waiter.end(refusal)
  }
}
