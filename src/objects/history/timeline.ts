import { type Container, containerId } from '../../core/index.ts'
import type { ContainerTimeline } from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { pageOf } from '../../protocol/page.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import type { EventLog, SegmentHandle } from './event-log.ts'
import { CONTAINER, type Segment } from './segment.ts'

const DEFAULT_PAGE_CONTAINERS = 200

type Timelines = Map<number, ContainerTimeline>

/** An app's containers, newest first. `live` supplies those whose grants have been pruned. */
export function readTimeline(
  log: EventLog,
  app: string,
  live: Iterable<Container>,
  { cursor, limit = DEFAULT_PAGE_CONTAINERS }: PageQuery,
): List<ContainerTimeline> {
  const below = Number(cursor ?? Number.POSITIVE_INFINITY)
  const handles = log.segments(0, app)
  const timelines: Timelines = new Map()
  // One more than a page tells whether there is another.
  const wanted = limit + 1
  let oldest = handles.length
  while (oldest > 0 && timelines.size < wanted) {
    addGrants((handles[--oldest] as SegmentHandle).open(), app, below, wanted, timelines)
  }
  if (timelines.size < wanted) {
    const older = [...live].filter(({ id }) => id < below && !timelines.has(id))
    older.sort((a, b) => b.id - a.id)
    for (const container of older.slice(0, wanted - timelines.size)) {
      timelines.set(container.id, fromLive(container))
    }
  }
  for (const handle of handles.slice(oldest)) addChanges(handle.open(), timelines)
  return pageOf(
    timelines,
    { limit },
    ([, timeline]) => timeline,
    ([id]) => id,
  )
}

function addGrants(
  segment: Segment,
  app: string,
  below: number,
  wanted: number,
  timelines: Timelines,
): void {
  for (let row = segment.count - 1; row >= 0 && timelines.size < wanted; row--) {
    if (segment.kind(row).type !== 'granted' || segment.app(row)?.app !== app) continue
    const id = segment.number(row, CONTAINER)
    if (id >= below) continue
    const { at, ask = '', node = '', resources = {}, waitedMs = 0 } = segment.event(row)
    const askedAt = at - waitedMs
    timelines.set(id, {
      id: containerId(id),
      ask,
      node,
      resources,
      askedAt,
      grantedAt: at,
      changes: [],
    })
  }
}

function fromLive({ id, ask, node, size, grantedAtMs }: Container): ContainerTimeline {
  const times = { askedAt: grantedAtMs, grantedAt: grantedAtMs }
  return {
    id: containerId(id),
    ask: ask.id,
    node: node.id,
    resources: size.resources,
    ...times,
    changes: [],
  }
}

function addChanges(segment: Segment, timelines: Timelines): void {
  for (let row = 0; row < segment.count; row++) {
    const timeline = timelines.get(segment.number(row, CONTAINER))
    if (!timeline) continue
    const { type, at, resources, cause, reason, exitCode } = segment.event(row)
    if (type === 'finished') Object.assign(timeline, { endedAt: at, reason, exitCode })
    else if (type === 'resized' || type === 'rolledBack')
      timeline.changes.push({ at, type, resources })
    else if (type === 'started' || type === 'preempting' || type === 'spared') {
      timeline.changes.push({ at, type, cause })
    }
    if (timeline.changes.length > LIMITS.timelineChanges) timeline.changes.shift()
  }
}
