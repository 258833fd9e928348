import { LIMITS } from '../../protocol/limits.ts'
import type { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'

/** A call that waits, with a time limit, for something named by a key. */
export interface Waiter {
  caller: Caller
  socket?: WebSocket | undefined
  /** Called once: when it is woken or its time is up, or with the reason why it was turned away. */
  end(refusal?: Refusal): void
}

interface Slot {
  timer: ReturnType<typeof setTimeout>
  entries: Set<Entry>
}

interface Entry {
  key: string
  waiter: Waiter
  dueAtMs: number
}

/** The platform allows 10,000 timers, so a wait may run over by this part to share one. */
const SLOTS_PER_WAIT = 64

export class Waiters {
  readonly #byKey = new Map<string, Entry[]>()
  readonly #slots = new Map<number, Slot>()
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
    this.#slotAt(dueAtMs).entries.add(entry)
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

  #slotAt(dueAtMs: number): Slot {
    const known = this.#slots.get(dueAtMs)
    if (known) return known
    const entries = new Set<Entry>()
    const timer = setTimeout(() => {
      for (const entry of entries) this.#end(entry)
    }, dueAtMs - Date.now())
    const slot = { timer, entries }
    this.#slots.set(dueAtMs, slot)
    return slot
  }

  #end(entry: Entry, refusal?: Refusal): void {
    const slot = this.#slots.get(entry.dueAtMs)
    if (!slot?.entries.delete(entry)) return
    if (slot.entries.size === 0) {
      clearTimeout(slot.timer)
      this.#slots.delete(entry.dueAtMs)
    }
    const others = this.#byKey.get(entry.key)?.filter((other) => other !== entry) ?? []
    if (others.length > 0) this.#byKey.set(entry.key, others)
    else this.#byKey.delete(entry.key)
    this.#count--
    entry.waiter.end(refusal)
  }
}
