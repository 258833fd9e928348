import { containerId } from '../../core/index.ts'
import type { ClusterEvent, WorkRecord } from '../../protocol/history.ts'
import type { Resources } from '../../protocol/scalars.ts'
import { toBytes, toText } from './chunks.ts'

/** An event takes 32 bytes: three doubles, and four 16-bit indexes into the segment's tables. */
export const EVENT_BYTES = 32
export const AT = 0
/** The number of the container or, for a withdrawal, how many. */
export const CONTAINER = 1
/** The wait before a grant or withdrawal, or the time from the grant to the end. */
export const SPAN = 2
export const KIND = 12
export const SUBJECT = 13
export const NODE = 14
export const SIZE = 15
export const NONE = 0xffff

export type Kind = Pick<ClusterEvent, 'type' | 'reason' | 'exitCode' | 'cause' | 'state'>
export type AppLabel = Pick<
  WorkRecord,
  'app' | 'name' | 'queue' | 'user' | 'priority' | 'submittedAt'
>
export type Terms = Pick<WorkRecord, 'gang' | 'master' | 'labels' | 'maxRuntimeMs'>
/** An app, or one of its asks. */
export type Subject = [appIndex: number, ask?: string, askPriority?: number, terms?: Terms]

export interface Tables {
  kinds: Kind[]
  apps: AppLabel[]
  subjects: Subject[]
  nodes: string[]
  sizes: Resources[]
}

/**
 * Most scans need only the kinds, so the other tables are parsed on first use. The kinds come first
 * in the JSON, and hold neither lists nor free text.
 */
function readTables(json: Uint8Array): Tables {
  const kindsEnd = json.indexOf(']'.charCodeAt(0)) + 1
  const { kinds } = JSON.parse(`${toText(json.subarray(0, kindsEnd))}}`)
  let parsed: Tables | undefined
  const all = (): Tables => (parsed ??= JSON.parse(toText(json)) as Tables)
  return {
    kinds,
    get apps() {
      return all().apps
    },
    get subjects() {
      return all().subjects
    },
    get nodes() {
      return all().nodes
    },
    get sizes() {
      return all().sizes
    },
  }
}

/** A run of events, laid out the same in memory and in storage. */
export class Segment {
  /** The cursor of its first event. */
  readonly first: number
  readonly tables: Tables
  count: number
  doubles: Float64Array
  indexes: Uint16Array

  constructor(first: number, tables: Tables, buffer: ArrayBufferLike, count: number) {
    this.first = first
    this.tables = tables
    this.count = count
    this.doubles = new Float64Array(buffer, 0, Math.floor(buffer.byteLength / 8))
    this.indexes = new Uint16Array(buffer, 0, this.doubles.length * 4)
  }

  static decode(first: number, last: number, bytes: Uint8Array): Segment {
    const count = last - first + 1
    return new Segment(first, readTables(bytes.subarray(count * EVENT_BYTES)), bytes.buffer, count)
  }

  encode(): Uint8Array {
    const events = new Uint8Array(this.doubles.buffer, 0, this.count * EVENT_BYTES)
    const tables = toBytes(JSON.stringify(this.tables))
    const bytes = new Uint8Array(events.length + tables.length)
    bytes.set(events)
    bytes.set(tables, events.length)
    return bytes
  }

  get last(): number {
    return this.first + this.count - 1
  }

  number(row: number, field: typeof AT | typeof CONTAINER | typeof SPAN): number {
    return this.doubles[row * 4 + field] as number
  }

  #index(row: number, field: number): number {
    return this.indexes[row * 16 + field] as number
  }

  kind(row: number): Kind {
    return this.tables.kinds[this.#index(row, KIND)] as Kind
  }

  subject(row: number): Subject | undefined {
    return this.tables.subjects[this.#index(row, SUBJECT)]
  }

  app(row: number): AppLabel | undefined {
    const subject = this.subject(row)
    return subject && this.tables.apps[subject[0]]
  }

  node(row: number): string | undefined {
    return this.tables.nodes[this.#index(row, NODE)]
  }

  size(row: number): Resources | undefined {
    return this.tables.sizes[this.#index(row, SIZE)]
  }

  event(row: number): ClusterEvent {
    const kind = this.kind(row)
    const app = this.app(row)
    const ask = this.subject(row)?.[1]
    const isWithdrawal = kind.type === 'withdrawn'
    const container = this.number(row, CONTAINER)
    const spanMs = this.number(row, SPAN)
    return {
      cursor: this.first + row,
      at: this.number(row, AT),
      ...kind,
      app: app?.app,
      name: app?.name,
      queue: app?.queue,
      user: app?.user,
      container: ask === undefined || isWithdrawal ? undefined : containerId(container),
      ask,
      node: this.node(row),
      resources: this.size(row),
      count: isWithdrawal ? container : undefined,
      waitedMs: kind.type === 'granted' || isWithdrawal ? spanMs : undefined,
      heldMs: kind.type === 'finished' ? spanMs : undefined,
    }
  }
}
