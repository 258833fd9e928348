import { type App, appEpoch, appNumber, type Cluster, nodeEpoch } from '../../core/index.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'

/** The app that allocates, or the node that syncs. */
export interface Target {
  kind: 'app' | 'node'
  id: string
}

export function keyOf({ kind, id }: Target): string {
  return `${kind}:${id}`
}

/** Undefined unless it is in memory. */
export function appIn(cluster: Cluster, id: string): App | undefined {
  return cluster.apps.get(appNumber(id))
}

export function epochOf(cluster: Cluster, { kind, id }: Target): number | undefined {
  return kind === 'app' ? appEpoch(cluster, id) : nodeEpoch(cluster, id)
}

/** An app's or node's own token holds until the next is made. */
export function refuseIfReplaced(cluster: Cluster, { role, subject }: Caller): void {
  if (!subject) return
  const kind = role === 'app' ? 'app' : 'node'
  const epoch = epochOf(cluster, { kind, id: subject.id })
  if (epoch === undefined || epoch === subject.epoch) return
  const cause = kind === 'app' ? 'another app master attached' : 'the node registered again'
  throw new Refusal('tokenRevoked', `the token was replaced when ${cause}: use the newer one`)
}

export function notFound(kind: Target['kind'], id: string): Refusal {
  const mend = kind === 'app' ? 'check its id' : 'check its name, or register it'
  return new Refusal('notFound', `no ${kind} ${JSON.stringify(id)} in this cluster: ${mend}`)
}
