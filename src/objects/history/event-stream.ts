import { isWithinQueue } from '../../core/index.ts'
import type { ClusterEvent, EventPage, EventQuery } from '../../protocol/history.ts'
import { Page } from '../../protocol/page.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { EventLog, SegmentHandle } from './event-log.ts'
import type { Segment } from './segment.ts'

const EVENTS_SCANNED = 50_000
/** Opening a short segment costs about as much as scanning this many events. */
const SEGMENT_OVERHEAD = 1000

/** The first segments, as many as one call may scan without holding up the cluster. */
export function scannable(handles: SegmentHandle[]): SegmentHandle[] {
  let events = 0
  return handles.filter(({ first, last }) => {
    const isWithinBudget = events < EVENTS_SCANNED
    events += last - first + SEGMENT_OVERHEAD
    return isWithinBudget
  })
}

type Filter = (segment: Segment, row: number) => boolean

function filterOf({ app, node, user, queue, type }: EventQuery): Filter {
  const types = type?.split(',')
  return (segment, row) => {
    if (types && !types.includes(segment.kind(row).type)) return false
    if (node !== undefined && segment.node(row) !== node) return false
    if ((app ?? user ?? queue) === undefined) return true
    const label = segment.app(row)
    if (app !== undefined && label?.app !== app) return false
    if (user !== undefined && label?.user !== user) return false
    return queue === undefined || (label !== undefined && isWithinQueue(label.queue, queue))
  }
}

export function readEvents(log: EventLog, query: EventQuery): EventPage {
  return query.cursor === undefined ? latest(log, query) : after(log, Number(query.cursor), query)
}

function latest(log: EventLog, query: EventQuery): EventPage {
  const matches = filterOf(query)
  const page = new Page<ClusterEvent>(query.limit)
  for (const handle of scannable(log.segments(0, query.app).reverse())) {
    if (page.isFull) break
    const segment = handle.open()
    for (let row = segment.count - 1; row >= 0 && !page.isFull; row--) {
      if (matches(segment, row)) page.add(segment.event(row))
    }
  }
  return { items: page.items.reverse(), next: String(log.newest), caughtUp: true, missed: 0 }
}

function after(log: EventLog, cursor: number, query: EventQuery): EventPage {
  const { newest } = log
  if (cursor > newest) {
    throw new Refusal(
      'conflict',
      `cursor: the newest event is ${newest}; leave it out to start anew`,
    )
  }
  const matches = filterOf(query)
  const missed = Math.max(0, (log.segments(cursor)[0]?.first ?? newest + 1) - cursor - 1)
  const page = new Page<ClusterEvent>(query.limit)
  const upTo = (next: number): EventPage => ({
    items: page.items,
    next: String(next),
    caughtUp: next === newest,
    missed,
  })
  const handles = log.segments(cursor, query.app)
  const scanned = scannable(handles)
  for (const handle of scanned) {
    const segment = handle.open()
    for (let row = Math.max(0, cursor + 1 - segment.first); row < segment.count; row++) {
      if (!matches(segment, row)) continue
      page.add(segment.event(row))
      if (page.isFull) return upTo(segment.first + row)
    }
  }
  const unread = handles[scanned.length]
  return upTo(unread ? unread.first - 1 : newest)
}
