import { askStatuses, shelvedAskIds } from '../../core/index.ts'
import type { AllocateReply, AllocateRequest } from '../../protocol/apps.ts'
import type { AskInput } from '../../protocol/asks.ts'
import type { Host } from './host.ts'
import { appIn } from './target.ts'

export function allocate(host: Host, app: string, request: AllocateRequest): AllocateReply {
  const ids = request.asks ? shelvedAskIds(host.cluster, app, request) : []
  const shelved = ids.length > 0 ? host.store.shelf.find(app, ids) : undefined
  // New asks push settled ones into storage. A repeat must still get its events.
  const hasNewAsks = ids.length > (shelved?.length ?? 0)
  const stores = hasNewAsks || request.launch?.length || request.asks?.some(({ launch }) => launch)
  if (stores && request.seq !== appIn(host.cluster, app)?.seq) host.refuseIfStorageIsFull()
  return host.run({ type: 'allocate', app, request, shelved })
}

/** How many more containers the app would be waiting for. A repeated call adds none. */
export function addedPending(host: Host, app: string, asks: readonly AskInput[]): number {
  const ids = asks.map(({ id }) => id)
  const known = [...host.store.shelf.find(app, ids), ...askStatuses(host.cluster, app, ids)]
  const statuses = new Map(known.map(({ id, count, granted }) => [id, { count, granted }]))
  let added = 0
  for (const ask of asks) {
    const status = statuses.get(ask.id)
    const { count = 0, granted = 0 } = status ?? {}
    const wanted = ask.count ?? status?.count ?? 1
    added += Math.max(wanted, granted) - Math.max(count, granted)
    statuses.set(ask.id, { count: wanted, granted })
  }
  return added
}
