import { hasAppEvents, hasNodeEvents } from '../../core/index.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Host } from './host.ts'
import { appIn, epochOf, keyOf, type Target } from './target.ts'

/** Woken after each commit. */
export const COMMIT_KEY = 'commit'

/** Woken at each change to the app's view. */
export function viewKeyOf(app: string): string {
  return `view:${app}`
}

/** Answers the calls that wait for these apps and nodes. The replies leave after the commit. */
export function wakeChanged(
  host: Host,
  changed: { apps: string[]; nodes: string[] },
  lostNodes: string[],
): void {
  for (const id of lostNodes) {
    // Answering its call would count as hearing from it.
    const refusal = new Refusal('unavailable', 'the node was silent for too long: sync again')
    host.sockets.refuseWaiting({ kind: 'node', id }, refusal)
  }
  for (const id of changed.apps) {
    host.waiters.wake(viewKeyOf(id))
    wake(host, { kind: 'app', id })
  }
  for (const id of changed.nodes) wake(host, { kind: 'node', id })
}

function wake(host: Host, target: Target): void {
  const key = keyOf(target)
  const isNews = hasNews(host, target)
  if (host.waiters.has(key)) {
    host.waiters.refuse(({ caller }) => host.refusalOf(caller), key)
    if (isNews) host.waiters.wake(key)
  }
  host.sockets.wake(target, isNews)
}

function hasNews({ cluster }: Host, target: Target): boolean {
  if (epochOf(cluster, target) === undefined) return true
  if (target.kind === 'node') return hasNodeEvents(cluster, target.id)
  const state = appIn(cluster, target.id)?.state
  return hasAppEvents(cluster, target.id) || (state !== 'running' && state !== 'waiting')
}
