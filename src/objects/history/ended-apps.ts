import { appNumber, matchesQuery } from '../../core/index.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { AppQuery, AppView } from '../../protocol/views.ts'
import { Chunks, toBytes, toText } from './chunks.ts'

const CHUNK_CHARACTERS = 200_000
const CHUNKS_IN_MEMORY = 4

/** One view a line, so that a reader parses only the lines that may match. */
interface Batch {
  ids: string[]
  lines: string[]
  characters: number
  atMs: number
}

/** The last views of apps that have left the scheduler's memory. */
export class EndedApps {
  readonly #chunks: Chunks
  #batches: Batch[] = []

  constructor(sql: SqlStorage) {
    this.#chunks = new Chunks(sql, 'apps')
  }

  get isFull(): boolean {
    return this.#batches.length > CHUNKS_IN_MEMORY
  }

  add(view: AppView, atMs: number): void {
    let batch = this.#batches.at(-1)
    if (!batch || batch.characters > CHUNK_CHARACTERS) {
      batch = { ids: [], lines: [], characters: 0, atMs }
      this.#batches.push(batch)
    }
    const line = JSON.stringify(view)
    batch.ids.push(view.id)
    batch.lines.push(line)
    batch.characters += line.length
    batch.atMs = atMs
  }

  save(oldestMs: number): void {
    for (const { ids, lines, atMs } of this.#batches) {
      this.#chunks.append({ atMs, ...rangeOf(ids), apps: ids }, toBytes(lines.join('\n')))
    }
    this.#batches = []
    this.#chunks.prune(oldestMs, LIMITS.endedAppBytes)
  }

  #read(key: number): string[] {
    return toText(this.#chunks.read(key)).split('\n')
  }

  get(id: string): AppView | undefined {
    const lines =
      this.#batches.find(({ ids }) => ids.includes(id))?.lines ??
      this.#chunks.list(id).flatMap(({ key }) => this.#read(key))
    return parseThoseWith(lines, [JSON.stringify(id)]).find((view) => view.id === id)
  }

  /** The `count` newest that match, newest first, among those numbered above `floor`. */
  list(query: AppQuery, count: number, floor: number): AppView[] {
    if (query.state === 'live' || query.state === 'running' || query.state === 'waiting') return []
    const below = query.cursor === undefined ? Number.POSITIVE_INFINITY : appNumber(query.cursor)
    const chunks = [
      ...this.#batches.map(({ ids, lines }) => ({ ...rangeOf(ids), read: () => lines })),
      ...this.#chunks.list().map((entry) => ({ ...entry, read: () => this.#read(entry.key) })),
    ]
    const needles = [query.state, query.user, query.queue, query.search]
      .filter((text) => text !== undefined)
      .map((text) => JSON.stringify(text).slice(1, -1))
    let found: AppView[] = []
    let least = floor
    // Apps end out of order, so chunks overlap.
    for (const { low, high, read } of chunks.sort((a, b) => b.high - a.high)) {
      if (high <= least) break
      if (low >= below) continue
      const matching = parseThoseWith(read(), needles).filter(
        (view) =>
          appNumber(view.id) > floor &&
          appNumber(view.id) < below &&
          matchesQuery(view, view.queue, query),
      )
      found = [...found, ...matching].sort(newestFirst).slice(0, count)
      if (found.length === count) least = Math.max(least, appNumber((found.at(-1) as AppView).id))
    }
    return found
  }
}

export function newestFirst(a: AppView, b: AppView): number {
  return appNumber(b.id) - appNumber(a.id)
}

function rangeOf(ids: string[]): { low: number; high: number } {
  const numbers = ids.map(appNumber)
  return { low: Math.min(...numbers), high: Math.max(...numbers) }
}

function parseThoseWith(lines: string[], needles: string[]): AppView[] {
  const lowered = needles.map((needle) => needle.toLowerCase())
  return lines
    .filter((line) => lowered.every((needle) => line.toLowerCase().includes(needle)))
    .map((line) => JSON.parse(line))
}
