import type { CoreSyncReply, LaunchOrder } from '../../core/commands.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { Host } from './host.ts'

/**
 * Writes a sync reply as JSON, with each launch's stored text spliced in. Launches are large, so
 * the page of events ends early where it would outgrow a message.
 */
export function renderSyncReply(host: Host, reply: CoreSyncReply): string {
  if (!reply.events.some(({ type }) => type === 'launch')) return JSON.stringify(reply)
  const { events, ...rest } = reply
  const texts: string[] = []
  let length = 0
  for (const event of events) {
    const text = event.type === 'launch' ? renderLaunch(host, event) : JSON.stringify(event)
    if (text === undefined) continue
    texts.push(text)
    length += text.length
    if (length < LIMITS.launchBytes) continue
    rest.cursor = event.cursor
    break
  }
  return `${JSON.stringify(rest).slice(0, -1)},"events":[${texts.join(',')}]}`
}

/** Undefined if its app has ended since. */
function renderLaunch(
  host: Host,
  { launchId, appEpoch, ...event }: LaunchOrder,
): string | undefined {
  const { app: id, user } = event
  const launch = host.store.launches.read(id, launchId)
  if (launch === undefined) return undefined
  const appToken =
    appEpoch === undefined ? undefined : host.access.appToken({ id, epoch: appEpoch, user })
  return `${JSON.stringify({ ...event, appToken }).slice(0, -1)},${launch.slice(1)}`
}
