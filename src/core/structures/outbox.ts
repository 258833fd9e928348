import { LIMITS } from '../../protocol/limits.ts'

/** Events kept until their reader acknowledges them. */
export class Outbox<T extends { cursor: number }> {
  events: T[] = []
  newestCursor = 0
  ackedCursor = 0

  nextCursor(): number {
    return ++this.newestCursor
  }

  /** Returns how many events that let go. */
  acknowledge(cursor: number): number {
    const { events } = this
    const kept = cursor >= this.newestCursor ? -1 : events.findIndex((e) => e.cursor > cursor)
    this.ackedCursor = cursor
    this.events = kept < 0 ? [] : events.slice(kept)
    return events.length - this.events.length
  }

  page(): T[] {
    return this.events.slice(0, LIMITS.eventPageItems)
  }
}
