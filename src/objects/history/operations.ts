import type {
  AuditEntry,
  AuditQuery,
  ContainerTimeline,
  EventPage,
  EventQuery,
  SampleQuery,
  Samples,
  UsageQuery,
  UsageReport,
  WorkQuery,
  WorkRecord,
} from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import type { Caller } from '../../protocol/tokens.ts'
import type { Host } from '../cluster/host.ts'

export async function listEvents(
  host: Host,
  caller: Caller,
  query: EventQuery,
): Promise<EventPage> {
  const untilMs = Date.now() + Math.min(query.waitMs ?? 0, LIMITS.watchMs)
  let page = host.history.events(query)
  while (page.items.length === 0 && page.caughtUp && page.missed === 0 && Date.now() < untilMs) {
    const { lastCommit } = host.store.log
    await host.nextCommit(caller, untilMs - Date.now())
    // The time is up, or the wait was cut short because too many wait.
    if (host.store.log.lastCommit === lastCommit) break
    page = host.history.events({ ...query, cursor: page.next })
  }
  return page
}

export function getTimeline(
  { history }: Host,
  _: Caller,
  { app, query }: { app: string; query: PageQuery },
): List<ContainerTimeline> {
  return history.timeline(app, query)
}

export function listWork({ history }: Host, _: Caller, query: WorkQuery): List<WorkRecord> {
  return history.work(query)
}

export function getUsage(host: Host, _: Caller, query: UsageQuery): Promise<UsageReport> {
  return host.inTurns(host.history.usage(query, Date.now()))
}

export function getSamples({ history }: Host, _: Caller, query: SampleQuery): Samples {
  return history.samples(query, Date.now())
}

export function listAudit({ history }: Host, _: Caller, query: AuditQuery): List<AuditEntry> {
  return history.audit.list(query)
}
