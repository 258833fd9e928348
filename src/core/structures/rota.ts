const ADDITIONS_PER_CURSOR = 65_536

/** A set whose members are visited in turn: each visit goes on where the last one stopped. */
export class Rota<T> extends Set<T> {
  #cursor: Iterator<T> = this.values()
  #additions = 0

  override add(member: T): this {
    // An iterator that stands still keeps alive every table that the set has since outgrown.
    if (++this.#additions % ADDITIONS_PER_CURSOR === 0) this.#cursor = this.values()
    return super.add(member)
  }

  /** Up to `most` members. */
  *inTurn(most = Infinity): Generator<T> {
    for (let left = Math.min(most, this.size); left > 0 && this.size > 0; ) {
      const next = this.#cursor.next()
      if (next.done) this.#cursor = this.values()
      else {
        left--
        yield next.value
      }
    }
  }
}
