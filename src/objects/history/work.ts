import {
  type Ask,
  type Cluster,
  type Container,
  containerId,
  containerNumber,
} from '../../core/index.ts'
import type {
  ContainerRecord,
  UngrantedRecord,
  WorkQuery,
  WorkRecord,
} from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Page } from '../../protocol/page.ts'
import type { List } from '../../protocol/scalars.ts'
import type { EventLog } from './event-log.ts'
import { scannable } from './event-stream.ts'
import { labelOf, termsOf } from './labels.ts'
import { type AppLabel, AT, CONTAINER, type Segment, SPAN, type Subject } from './segment.ts'

/** A cursor is an event's; then `c` and a live container's number; then `a` and a waiting ask's. */
export function readWork(
  log: EventLog,
  cluster: Cluster,
  { cursor = '0', since = 0, limit = LIMITS.listPageItems }: WorkQuery,
): List<WorkRecord> {
  const page = new Page<WorkRecord>(limit)
  // Each part gives the cursor at which it stopped, or the start of the next.
  let next: string | null = cursor
  if (/^\d/.test(next)) next = addEnded(log, Number(next), since, page)
  if (next[0] === 'c') next = addRunning(cluster, Number(next.slice(1)), page)
  if (next[0] === 'a') next = addWaiting(cluster, Number(next.slice(1)), page)
  addAskTimes(log, page.items)
  return { items: page.items, next }
}

function addEnded(log: EventLog, cursor: number, sinceMs: number, page: Page<WorkRecord>): string {
  const handles = log.segments(cursor).filter(({ atMs }) => atMs >= sinceMs)
  const scanned = scannable(handles)
  for (const handle of scanned) {
    const segment = handle.open()
    for (let row = Math.max(0, cursor + 1 - segment.first); row < segment.count; row++) {
      const { type } = segment.kind(row)
      if ((type !== 'finished' && type !== 'withdrawn') || segment.number(row, AT) < sinceMs)
        continue
      page.add(endedRecord(segment, row))
      if (page.isFull) return String(segment.first + row)
    }
  }
  const unread = handles[scanned.length]
  return unread ? String(unread.first - 1) : 'c0'
}

function addRunning(cluster: Cluster, after: number, page: Page<WorkRecord>): string {
  for (const container of cluster.containers.values(after)) {
    page.add(runningRecord(container))
    if (page.isFull) return `c${container.id}`
  }
  return 'a0'
}

function addWaiting(cluster: Cluster, after: number, page: Page<WorkRecord>): string | null {
  for (const ask of cluster.asks.values()) {
    const isWaiting = ask.pending > 0 && !ask.grows && ask.app.endedAtMs === null
    if (ask.number <= after || !isWaiting) continue
    page.add({ ...describeAsk(ask), askedAt: ask.pendingSinceMs, count: ask.pending })
    if (page.isFull) return `a${ask.number}`
  }
  return null
}

function endedRecord(segment: Segment, row: number): WorkRecord {
  const [, ask = '', askPriority = 0, terms] = segment.subject(row) as Subject
  const {
    at,
    container,
    node = '',
    resources = {},
    count = 0,
    reason,
    exitCode,
  } = segment.event(row)
  const beganAt = at - segment.number(row, SPAN)
  const label = segment.app(row) as AppLabel
  const record = { ...label, ask, askPriority, ...terms, resources, askedAt: beganAt, endedAt: at }
  if (container === undefined) return { ...record, count }
  return { container, ...record, node, grantedAt: beganAt, reason, exitCode }
}

function describeAsk(ask: Ask): Omit<UngrantedRecord, 'askedAt' | 'count'> {
  const { app, id, priority, size } = ask
  return {
    ...labelOf(app),
    ask: id,
    askPriority: priority,
    ...termsOf(ask),
    resources: size.resources,
  }
}

function runningRecord({ id, ask, node, size, grantedAtMs }: Container): ContainerRecord {
  return {
    container: containerId(id),
    ...describeAsk(ask),
    node: node.id,
    resources: size.resources,
    askedAt: grantedAtMs,
    grantedAt: grantedAtMs,
  }
}

/** Only a grant knows the wait, so this opens the segments that span the records' grants. */
function addAskTimes(log: EventLog, records: WorkRecord[]): void {
  const granted = records.filter((record) => 'container' in record)
  const byNumber = new Map(granted.map((record) => [containerNumber(record.container), record]))
  let fromMs = 0
  for (const { atMs, open } of log.segments()) {
    if (byNumber.size === 0) return
    const isNeeded = granted.some(({ grantedAt }) => grantedAt >= fromMs && grantedAt <= atMs)
    fromMs = atMs
    if (!isNeeded) continue
    const segment = open()
    for (let row = 0; row < segment.count; row++) {
      if (segment.kind(row).type !== 'granted') continue
      const number = segment.number(row, CONTAINER)
      const record = byNumber.get(number)
      if (!record) continue
      record.askedAt = record.grantedAt - segment.number(row, SPAN)
      byNumber.delete(number)
    }
  }
}
