import { hasAppEvents, hasNodeEvents, takeChanged } from '../../core/index.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Host } from './host.ts'
import { appIn, epochOf, keyOf, type Target } from './target.ts'

/** Woken after each commit. */
export const COMMIT_KEY = 'commit'

/** Woken at each change to the app's view. */
export function viewKeyOf(app: string): string {
  return `view:${app}`
}

/** Of each kind. An answer on a socket costs far more than the change that it tells of. */
const WAKES_PER_TURN = 128

/** Answers the calls that wait for apps and nodes that have changed, oldest first. */
export class Waker {
  /** Some are left for another turn. */
  isUnfinished = false
  readonly #host: Host
  readonly #lostNodes: string[] = []

  constructor(host: Host) {
    this.#host = host
  }

  noteLost(node: string): void {
    this.#lostNodes.push(node)
  }

  /** The replies leave after the commit. */
  wakeSome(): void {
    const host = this.#host
    const { cluster } = host
    this.isUnfinished = true
    // These come first: answering a lost node's call would count as hearing from it.
    for (const id of this.#lostNodes.splice(0, WAKES_PER_TURN)) {
      if (cluster.nodesById.get(id)?.lostAtMs === null) continue
      const refusal = new Refusal('unavailable', 'the node was silent for too long: sync again')
      host.sockets.refuseWaiting({ kind: 'node', id }, refusal)
    }
    if (this.#lostNodes.length > 0) return
    const { apps, nodes } = takeChanged(cluster, WAKES_PER_TURN)
    for (const id of apps) {
      host.waiters.wake(viewKeyOf(id))
      wake(host, { kind: 'app', id })
    }
    for (const id of nodes) wake(host, { kind: 'node', id })
    // Answering may itself have changed others.
    this.isUnfinished = cluster.changedApps.length + cluster.changedNodes.length > 0
  }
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
