import { allowanceOf } from '../placement/headroom.ts'
import type { Entry } from '../placement/line.ts'
import type { Ask } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Hold } from '../state/node.ts'

/** An ask with a hold is pending, so it has a place in line. */
export function entryOf({ ask }: Hold): Entry {
  return ask.entries[0] as Entry
}

/** The one way that a hold ends. Applying the fact asserts that the hold is still there. */
export function dropHold(cluster: Cluster, hold: Hold, count = hold.count): void {
  record(cluster, ['holdDropped', hold.ask.number, hold.node.number, hold.kind, count])
}

/** A gang holds room for all its members or for none, so it loses all with one. */
export function dropHolds(cluster: Cluster, holds: Iterable<Hold> | undefined): void {
  for (const hold of [...(holds ?? [])]) {
    if (hold.count === 0) continue
    const whole = hold.ask.terms.gang ? [...(hold.ask.holds ?? [])] : [hold]
    for (const each of whole) dropHold(cluster, each)
  }
}

export function firstHold(ask: Ask, kind: Hold['kind']): Hold | undefined {
  const count = kind === 'claim' ? ask.claimedCount : ask.reservedCount
  if (count > 0) for (const hold of ask.holds ?? []) if (hold.kind === kind) return hold
  return undefined
}

/** The hold that a grant on some other node takes the place of. */
export function holdToTrade(cluster: Cluster, entry: Entry): Hold | undefined {
  const { ask } = entry
  if (ask.holds === undefined) return undefined
  const isClaimSurplus = ask.claimedCount >= ask.pending || allowanceOf(cluster, entry) < 1
  return firstHold(ask, 'reservation') ?? (isClaimSurplus ? firstHold(ask, 'claim') : undefined)
}

/** Drops the holds for which an ask that wants only `pending` more would have no use. */
export function trimHolds(cluster: Cluster, ask: Ask, pending: number): void {
  if (ask.terms.gang && pending !== ask.pending) dropHolds(cluster, ask.holds)
  while (ask.reservedCount + ask.claimedCount > pending) {
    dropHold(cluster, (firstHold(ask, 'reservation') ?? firstHold(ask, 'claim')) as Hold, 1)
  }
}
