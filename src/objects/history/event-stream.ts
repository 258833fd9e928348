import type { ClusterEvent, EventPage, EventQuery } from '../../protocol/history.ts'
import { Page } from '../../protocol/page.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { EventLog } from './event-log.ts'
import { isWithin } from './labels.ts'
import type { Segment } from './segment.ts'

/** Bounds the time for which a filter that matches nothing holds up the cluster. */
export const SEGMENTS_PER_PAGE = 16

type Filter = (segment: Segment, row: number) => boolean

function filterOf({ app, node, user, queue, type }: EventQuery): Filter {
  const types = type?.split(',')
  return (segment, row) => {
    if (types && !types.includes(segment.kind(row).type)) return false
    if (node !== undefined && segment.node(row) !== node) return false
    const label = segment.app(row)
    if (app !== undefined && label?.app !== app) return false
    if (user !== undefined && label?.user !== user) return false
    return queue === undefined || (label !== undefined && isWithin(label.queue, queue))
  }
}

export function readEvents(log: EventLog, query: EventQuery): EventPage {
  return query.cursor === undefined ? latest(log, query) : after(log, Number(query.cursor), query)
}

function latest(log: EventLog, query: EventQuery): EventPage {
  const matches = filterOf(query)
  const page = new Page<ClusterEvent>(query.limit)
  for (const handle of log.segments(0, query.app).slice(-SEGMENTS_PER_PAGE).reverse()) {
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
  for (const [index, handle] of log.segments(cursor, query.app).entries()) {
    if (index === SEGMENTS_PER_PAGE) return upTo(handle.first - 1)
    const segment = handle.open()
    for (let row = Math.max(0, cursor + 1 - segment.first); row < segment.count; row++) {
      if (!matches(segment, row)) continue
      page.add(segment.event(row))
      if (page.isFull) return upTo(segment.first + row)
    }
  }
  return upTo(newest)
}
