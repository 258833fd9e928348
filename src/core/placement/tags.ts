import type { Cluster, TagCounts } from '../state/cluster.ts'
import type { Node } from '../state/node.ts'
import { getOrAdd, tally } from '../structures/support.ts'
import { reopen } from './line.ts'
import type { Shape } from './shapes.ts'

function change(cluster: Cluster, tag: string, edit: (counts: TagCounts) => void): void {
  const counts = getOrAdd(cluster.tags, tag, () => ({
    byNode: new Map(),
    byRack: new Map(),
    watchers: new Set<Shape>(),
  }))
  edit(counts)
  if (counts.byNode.size === 0 && counts.watchers.size === 0) cluster.tags.delete(tag)
}

export function shiftTags(cluster: Cluster, tags: string[], node: Node, count: number): void {
  for (const tag of new Set(tags)) {
    change(cluster, tag, ({ byNode, byRack, watchers }) => {
      tally(byNode, node, count)
      tally(byRack, node.rack, count)
      for (const shape of watchers) {
        shape.unreservableAt = -1
        reopen(shape)
        // A gang that holds room is tried at the start of a pass, whatever its shape says.
        if (shape.pool.holdingGangs.size > 0) shape.pool.needsPass = true
      }
    })
  }
}

export function watchTags(shape: Shape, isWatching: boolean): void {
  for (const { tag } of shape.terms.affinity ?? []) {
    change(shape.cluster, tag, ({ watchers }) => {
      if (isWatching) watchers.add(shape)
      else watchers.delete(shape)
    })
  }
}

export function tagCount(
  cluster: Cluster,
  tag: string,
  scope: 'node' | 'rack',
  node: Node,
): number {
  const counts = cluster.tags.get(tag)
  return (scope === 'node' ? counts?.byNode.get(node) : counts?.byRack.get(node.rack)) ?? 0
}
