import type { Person } from '../../core/commands.ts'
import { mayAdminister } from '../../core/index.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'
import type { Host } from './host.ts'
import { appIn, epochOf, notFound, type Target } from './target.ts'

/** Why no call can be made for an app or node that is not in memory. */
export function goneRefusal(host: Host, { kind, id }: Target): Refusal {
  const ended = kind === 'app' && host.history.endedApp(id)
  if (!ended) return notFound(kind, id)
  return new Refusal('appEnded', `${id} has ended (${ended.state}): submit another app`)
}

/**
 * Only an admin, the owner and the app's own token speak for an app; one who administers its queue
 * does not. The Worker has matched an app's or node's token to the path.
 */
export function refuseUnlessSpeaksFor(host: Host, caller: Caller, target: Target): void {
  if (epochOf(host.cluster, target) === undefined) throw goneRefusal(host, target)
  if (caller.role !== 'user' || appIn(host.cluster, target.id)?.user === caller.user) return
  throw new Refusal('forbidden', `${target.id} is another user's: ask its owner or an admin`)
}

/** The person who kills or changes an app, if they may. */
export function administratorOf(host: Host, caller: Caller, app: string): Person {
  const person = host.access.personOf(caller)
  if (!appIn(host.cluster, app)) throw goneRefusal(host, { kind: 'app', id: app })
  if (mayAdminister(host.cluster, person, app)) return person
  const mend = "ask its owner, or someone on its queue's `administer` list"
  throw new Refusal('forbidden', `${app} is another user's: ${mend}`)
}
