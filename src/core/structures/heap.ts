/** An item that knows its place in a heap; -1 when it is in none. */
export interface Slotted {
  slot: number
}

/**
 * A binary heap whose items carry their own position, so that one whose key changed is moved
 * without a search or a side table. Every grant does that at each level of the queue tree.
 */
export class Heap<T extends Slotted> {
  /** In heap order: only the first is in its sorted place. */
  readonly items: T[] = []
  readonly #compare: (a: T, b: T) => number

  constructor(compare: (a: T, b: T) => number) {
    this.#compare = compare
  }

  get first(): T | undefined {
    return this.items[0]
  }

  /** Adds the item, or moves it to where its key now belongs. */
  place(item: T): void {
    if (item.slot < 0) item.slot = this.items.push(item) - 1
    if (this.items.length > 1 && !this.#raise(item)) this.#sink(item)
  }

  remove(item: T): void {
    const { slot } = item
    if (slot < 0) return
    item.slot = -1
    const last = this.items.pop() as T
    if (last === item) return
    this.#put(last, slot)
    this.place(last)
  }

  /** Restores the order after many keys changed at once. */
  rebuild(): void {
    for (let slot = (this.items.length >> 1) - 1; slot >= 0; slot--) {
      this.#sink(this.items[slot] as T)
    }
  }

  #raise(item: T): boolean {
    let { slot } = item
    const start = slot
    while (slot > 0) {
      const above = (slot - 1) >> 1
      const parent = this.items[above] as T
      if (this.#compare(item, parent) >= 0) break
      this.#put(parent, slot)
      slot = above
    }
    this.#put(item, slot)
    return slot !== start
  }

  #sink(item: T): void {
    const { items } = this
    let { slot } = item
    for (let below = 2 * slot + 1; below < items.length; below = 2 * slot + 1) {
      if (below + 1 < items.length && this.#compare(items[below + 1] as T, items[below] as T) < 0) {
        below++
      }
      const child = items[below] as T
      if (this.#compare(child, item) >= 0) break
      this.#put(child, slot)
      slot = below
    }
    this.#put(item, slot)
  }

  #put(item: T, slot: number): void {
    this.items[slot] = item
    item.slot = slot
  }
}
