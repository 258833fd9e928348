const PAGE_IDS = 16

/**
 * A map for things whose ids are handed out in rising order, which it also iterates in. Neighbours
 * share a page, so a batch of grants or releases costs one look-up in a hash table, not many.
 */
export class IdTable<T extends { id: number }> {
  size = 0
  readonly #pages = new Map<number, (T | undefined)[]>()
  #recentKey = -1
  #recent: (T | undefined)[] | undefined = undefined

  get pageCount(): number {
    return this.#pages.size
  }

  get(id: number): T | undefined {
    return this.#pageOf(id)?.[id % PAGE_IDS]
  }

  has(id: number): boolean {
    return this.get(id) !== undefined
  }

  add(item: T): void {
    let page = this.#pageOf(item.id)
    if (page === undefined) {
      page = this.#recent = new Array<T | undefined>(PAGE_IDS).fill(undefined)
      this.#pages.set(this.#recentKey, page)
    }
    page[item.id % PAGE_IDS] = item
    this.size++
  }

  /** The item must be there. */
  delete({ id }: T): void {
    const page = this.#pageOf(id) as (T | undefined)[]
    page[id % PAGE_IDS] = undefined
    this.size--
    for (let slot = PAGE_IDS - 1; slot >= 0; slot--) if (page[slot] !== undefined) return
    this.#pages.delete(this.#recentKey)
    this.#recent = undefined
  }

  /** Those with an id above `after`. */
  *values(after = 0): Generator<T> {
    for (const [key, page] of this.#pages) {
      if ((key + 1) * PAGE_IDS <= after) continue
      for (const item of page) if (item !== undefined && item.id > after) yield item
    }
  }

  forEach(visit: (item: T) => void): void {
    for (const page of this.#pages.values()) {
      for (const item of page) if (item !== undefined) visit(item)
    }
  }

  #pageOf(id: number): (T | undefined)[] | undefined {
    const key = Math.floor(id / PAGE_IDS)
    if (key !== this.#recentKey) {
      this.#recentKey = key
      this.#recent = this.#pages.get(key)
    }
    return this.#recent
  }
}
