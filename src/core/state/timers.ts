import { Heap } from '../structures/heap.ts'
import type { App, Ask, Container } from './app.ts'
import type { Node } from './node.ts'
import type { Pool } from './pool.ts'

export type Timed = Node | App | Ask | Container | Pool

export interface Timer {
  atMs: number
  slot: number
  readonly owner: Timed
}

/**
 * The one deadline queue. A timer only ever moves earlier: its owner looks again at what is due
 * when it rings, so putting a deadline off, as every heartbeat does, costs nothing.
 */
export class Timers {
  readonly #heap = new Heap<Timer>((a, b) => a.atMs - b.atMs)

  get nextAtMs(): number {
    return this.#heap.first?.atMs ?? Infinity
  }

  ringBy(owner: Timed, atMs: number): void {
    if (atMs >= (owner.timer?.atMs ?? Infinity)) return
    owner.timer ??= { atMs, slot: -1, owner }
    owner.timer.atMs = atMs
    this.#heap.place(owner.timer)
  }

  cancel(owner: Timed): void {
    if (owner.timer === undefined) return
    this.#heap.remove(owner.timer)
    owner.timer = undefined
  }

  takeDue(nowMs: number): Timed | undefined {
    const timer = this.#heap.first
    if (timer === undefined || timer.atMs > nowMs) return undefined
    this.cancel(timer.owner)
    return timer.owner
  }
}
