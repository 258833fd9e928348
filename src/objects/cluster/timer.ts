/** One timeout that only ever moves earlier. While it is set, the object cannot hibernate. */
export class Timer {
  readonly #onDue: () => void
  #handle: ReturnType<typeof setTimeout> | null = null
  #atMs = Number.POSITIVE_INFINITY

  constructor(onDue: () => void) {
    this.#onDue = onDue
  }

  /** Fires at `atMs`, unless it is set to fire sooner. */
  by(atMs: number): void {
    if (atMs >= this.#atMs) return
    this.stop()
    this.#atMs = atMs
    this.#handle = setTimeout(() => this.#fire(), Math.max(0, Math.ceil(atMs - Date.now())))
  }

  stop(): void {
    if (this.#handle !== null) clearTimeout(this.#handle)
    this.#handle = null
    this.#atMs = Number.POSITIVE_INFINITY
  }

  #fire(): void {
    this.stop()
    this.#onDue()
  }
}
