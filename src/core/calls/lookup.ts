import { Refusal } from '../../protocol/problems.ts'
import { type App, appNumber, hasEnded } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Node } from '../state/node.ts'
import type { Outbox } from '../structures/outbox.ts'

export function findApp(cluster: Cluster, id: string): App | undefined {
  return cluster.apps.get(appNumber(id))
}

export function requireApp(cluster: Cluster, id: string): App {
  const app = findApp(cluster, id)
  if (app !== undefined) return app
  const number = appNumber(id)
  if (number > 0 && number < cluster.counters.nextApp) {
    throw new Refusal('appEnded', `app: ${id} has ended; submit a new one`)
  }
  throw new Refusal('notFound', `app: there is no app ${JSON.stringify(id)} in this cluster`)
}

export function refuseIfEnded(app: App): void {
  if (!hasEnded(app)) return
  const why = app.detail === null ? '' : `: ${app.detail}`
  throw new Refusal('appEnded', `app: ${app.id} has ended (${app.state}${why}); submit a new one`)
}

export function requireNode(cluster: Cluster, id: string): Node {
  const node = cluster.nodesById.get(id)
  if (node !== undefined) return node
  throw new Refusal('notFound', `node: there is no node ${JSON.stringify(id)}; register it first`)
}

/** Refuses an `ack` of what was never sent. Returns it if it is news. */
export function checkAck(outbox: Outbox<{ cursor: number }>, ack = 0): number | undefined {
  const { newestCursor, ackedCursor } = outbox
  if (ack <= newestCursor) return ack > ackedCursor ? ack : undefined
  throw new Refusal('ackTooNew', `ack: ${ack} is past the newest cursor, ${newestCursor}`, {
    cursor: newestCursor,
  })
}
