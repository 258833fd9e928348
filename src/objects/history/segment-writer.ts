import type { App, Ask, Node } from '../../core/index.ts'
import { labelOf, type Size, termsOf } from './labels.ts'
import {
  AT,
  CONTAINER,
  EVENT_BYTES,
  KIND,
  type Kind,
  NODE,
  NONE,
  Segment,
  SIZE,
  SPAN,
  SUBJECT,
} from './segment.ts'

const SEGMENT_EVENTS = 16_384
/** Bounds the tables, and the ended apps and asks that the maps keep from being collected. */
const TABLE_WEIGHT = 2 ** 20
const APP_WEIGHT = 400
const ENTRY_WEIGHT = 40
const KINDS_SEARCHED = 32

/**
 * Fills one segment. This runs for every grant, so an event allocates nothing: what it names is
 * looked up by identity, and consecutive events mostly name the same things.
 */
export class SegmentWriter {
  readonly segment: Segment
  readonly #apps = new Map<App, number>()
  readonly #subjects = new Map<App | Ask, number>()
  readonly #nodes = new Map<Node, number>()
  readonly #sizes = new Map<Size, number>()
  #weight = 0
  #lastOwner: App | Ask | undefined
  #lastSubject = NONE
  #lastSize: Size | undefined
  #lastSizeIndex = NONE

  constructor(first: number) {
    // The reader counts on `kinds` coming first.
    const tables = { kinds: [], apps: [], subjects: [], nodes: [], sizes: [] }
    // Small at first: one isolate may hold a thousand quiet clusters.
    this.segment = new Segment(first, tables, new ArrayBuffer(32 * EVENT_BYTES), 0)
  }

  get isFull(): boolean {
    return this.segment.count === SEGMENT_EVENTS || this.#weight > TABLE_WEIGHT
  }

  add(
    kind: number,
    atMs: number,
    subject: number,
    node: Node | undefined,
    size: Size | undefined,
    container = 0,
    spanMs = 0,
  ): void {
    const { segment } = this
    const row = segment.count++
    if (row * 4 === segment.doubles.length) this.#grow()
    const { doubles, indexes } = segment
    doubles[row * 4 + AT] = atMs
    doubles[row * 4 + CONTAINER] = container
    doubles[row * 4 + SPAN] = spanMs
    indexes[row * 16 + KIND] = kind
    indexes[row * 16 + SUBJECT] = subject
    indexes[row * 16 + NODE] = node ? this.#node(node) : NONE
    indexes[row * 16 + SIZE] = size ? this.#size(size) : NONE
  }

  #grow(): void {
    const { segment } = this
    const doubles = new Float64Array(segment.doubles.length * 8)
    const indexes = new Uint16Array(doubles.buffer)
    indexes.set(segment.indexes)
    segment.doubles = doubles
    segment.indexes = indexes
  }

  kind(
    type: Kind['type'],
    reason?: Kind['reason'],
    exitCode?: number,
    cause?: Kind['cause'],
    state?: Kind['state'],
  ): number {
    const { kinds } = this.segment.tables
    for (let index = 0; index < kinds.length && index < KINDS_SEARCHED; index++) {
      const kind = kinds[index] as Kind
      if (kind.type !== type || kind.reason !== reason || kind.exitCode !== exitCode) continue
      if (kind.cause === cause && kind.state === state) return index
    }
    return kinds.push({ type, reason, exitCode, cause, state }) - 1
  }

  subject(app: App, ask?: Ask): number {
    const owner = ask ?? app
    if (owner !== this.#lastOwner) {
      this.#lastOwner = owner
      this.#lastSubject = this.#subjects.get(owner) ?? this.#addSubject(app, ask)
    }
    return this.#lastSubject
  }

  /** An app's queue or priority changed, so later events need a new label. */
  relabel(app: App): void {
    if (!this.#apps.delete(app)) return
    this.#subjects.clear()
    this.#lastOwner = undefined
  }

  #addSubject(app: App, ask: Ask | undefined): number {
    const { subjects } = this.segment.tables
    const appIndex = this.#apps.get(app) ?? this.#addApp(app)
    const terms = ask && termsOf(ask)
    if (ask && terms) subjects.push([appIndex, ask.id, ask.priority, terms])
    else subjects.push(ask ? [appIndex, ask.id, ask.priority] : [appIndex])
    this.#weight += ENTRY_WEIGHT + (ask?.id.length ?? 0)
    if (terms?.labels) this.#weight += JSON.stringify(terms.labels).length
    this.#subjects.set(ask ?? app, subjects.length - 1)
    return subjects.length - 1
  }

  #addApp(app: App): number {
    const label = labelOf(app)
    const index = this.segment.tables.apps.push(label) - 1
    this.#weight += APP_WEIGHT + label.name.length + label.queue.length + label.user.length
    this.#apps.set(app, index)
    return index
  }

  #node(node: Node): number {
    let index = this.#nodes.get(node)
    if (index === undefined) {
      index = this.segment.tables.nodes.push(node.id) - 1
      this.#weight += node.id.length
      this.#nodes.set(node, index)
    }
    return index
  }

  #size(size: Size): number {
    if (size === this.#lastSize) return this.#lastSizeIndex
    let index = this.#sizes.get(size)
    if (index === undefined) {
      index = this.segment.tables.sizes.push(size.resources) - 1
      this.#weight += ENTRY_WEIGHT * Object.keys(size.resources).length
      this.#sizes.set(size, index)
    }
    this.#lastSize = size
    this.#lastSizeIndex = index
    return index
  }
}
