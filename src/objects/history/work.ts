import type { Container } from '../../core/index.ts'
import type { WorkQuery, WorkRecord } from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { List } from '../../protocol/scalars.ts'
import type { EventLog } from './event-log.ts'
import { SEGMENTS_PER_PAGE } from './event-stream.ts'
import { labelOf, termsOf } from './labels.ts'
import { type AppLabel, AT, CONTAINER, type Segment, SPAN, type Subject } from './segment.ts'

/** By container number. */
type Records = Map<number, WorkRecord>

/** A cursor is an event's while ended containers are listed, and then a live container's id. */
export function readWork(
  log: EventLog,
  live: Iterable<Container>,
  { cursor = '0', since = 0, limit = LIMITS.listPageItems }: WorkQuery,
): List<WorkRecord> {
  const records: Records = new Map()
  const next = cursor.startsWith('c')
    ? addLive(live, Number(cursor.slice(1)), limit, records)
    : (addEnded(log, Number(cursor), since, limit, records) ?? addLive(live, 0, limit, records))
  addAskTimes(log, records)
  return { items: [...records.values()], next }
}

/** The next cursor, or undefined once all are listed. */
function addEnded(
  log: EventLog,
  cursor: number,
  sinceMs: number,
  limit: number,
  records: Records,
): string | undefined {
  const handles = log.segments(cursor).filter(({ atMs }) => atMs >= sinceMs)
  for (const [index, handle] of handles.entries()) {
    if (index === SEGMENTS_PER_PAGE) return String(handle.first - 1)
    const segment = handle.open()
    for (let row = Math.max(0, cursor + 1 - segment.first); row < segment.count; row++) {
      if (segment.kind(row).type !== 'finished' || segment.number(row, AT) < sinceMs) continue
      records.set(segment.number(row, CONTAINER), endedRecord(segment, row))
      if (records.size === limit) return String(segment.first + row)
    }
  }
  return undefined
}

function endedRecord(segment: Segment, row: number): WorkRecord {
  const [, ask = '', askPriority = 0, terms] = segment.subject(row) as Subject
  const { reason, exitCode } = segment.kind(row)
  const endedAt = segment.number(row, AT)
  const grantedAt = endedAt - segment.number(row, SPAN)
  return {
    container: `c${segment.number(row, CONTAINER)}`,
    ...(segment.app(row) as AppLabel),
    ask,
    askPriority,
    ...terms,
    node: segment.node(row) ?? '',
    resources: segment.size(row) ?? {},
    askedAt: grantedAt,
    grantedAt,
    endedAt,
    reason,
    exitCode,
  }
}

function addLive(
  live: Iterable<Container>,
  after: number,
  limit: number,
  records: Records,
): string | null {
  let last = after
  for (const { id, ask, node, size, grantedAtMs } of live) {
    if (id <= after) continue
    if (records.size === limit) return `c${last}`
    last = id
    records.set(id, {
      container: `c${id}`,
      ...labelOf(ask.app),
      ask: ask.id,
      askPriority: ask.priority,
      ...termsOf(ask),
      node: node.id,
      resources: size.resources,
      askedAt: grantedAtMs,
      grantedAt: grantedAtMs,
    })
  }
  return null
}

/** Only a grant knows the wait, so this opens the segments that span the records' grants. */
function addAskTimes(log: EventLog, records: Records): void {
  const grantTimes = [...records.values()].map(({ grantedAt }) => grantedAt)
  let fromMs = 0
  for (const { atMs, open } of log.segments()) {
    const isNeeded = grantTimes.some((time) => time >= fromMs && time <= atMs)
    fromMs = atMs
    if (!isNeeded) continue
    const segment = open()
    for (let row = 0; row < segment.count; row++) {
      if (segment.kind(row).type !== 'granted') continue
      const record = records.get(segment.number(row, CONTAINER))
      if (record) record.askedAt = record.grantedAt - segment.number(row, SPAN)
    }
  }
}
