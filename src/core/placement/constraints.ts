import type { Affinity, AskTerms } from '../../protocol/asks.ts'
import type { Ask } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Node } from '../state/node.ts'
import type { Shape } from './shapes.ts'
import { tagCount } from './tags.ts'

/** How far an ask has given up on its preferred places. `any` also for one that requires them. */
export type Reach = 'nodes' | 'racks' | 'any'

export interface Places {
  nodes: ReadonlySet<string>
  racks: ReadonlySet<string>
}

/** A preferred node makes its rack preferred too; a required one does not. */
export function placesAt(cluster: Cluster, locality: NonNullable<AskTerms['locality']>): Places {
  const { nodes = [], racks = [], required } = locality
  const implied = required ? [] : nodes.flatMap((id) => cluster.nodesById.get(id)?.rack || [])
  return { nodes: new Set(nodes), racks: new Set([...racks, ...implied]) }
}

/** The ask's reach now, and when that next widens. */
export function reachOf(cluster: Cluster, ask: Ask): { reach: Reach; untilMs: number } {
  const { locality } = ask.terms
  if (locality !== undefined && !locality.required) {
    const { nodeDelayMs, rackDelayMs } = cluster.settings
    const racksAtMs = ask.pendingSinceMs + (locality.nodes?.length ? nodeDelayMs : 0)
    if (cluster.nowMs < racksAtMs) return { reach: 'nodes', untilMs: racksAtMs }
    const anyAtMs = racksAtMs + rackDelayMs
    if (cluster.nowMs < anyAtMs) return { reach: 'racks', untilMs: anyAtMs }
  }
  return { reach: 'any', untilMs: Infinity }
}

export function hasLabels({ labels = {} }: AskTerms, node: Node): boolean {
  for (const name of Object.keys(labels)) {
    const wanted = labels[name] as string | string[]
    const value = node.labels.get(name)
    if (value === undefined) return false
    if (typeof wanted === 'string' ? wanted !== value : !wanted.includes(value)) return false
  }
  return true
}

export function isInReach({ places, reach, terms }: Shape, node: Node): boolean {
  if (places === undefined || (reach === 'any' && !terms.locality?.required)) return true
  return places.nodes.has(node.id) || (reach !== 'nodes' && places.racks.has(node.rack))
}

/** Everything about a node that does not change as containers come and go. */
export function suits(shape: Shape, node: Node): boolean {
  if (!node.isAvailable || node.pool !== shape.pool) return false
  if (shape.pinned !== undefined) return node === shape.pinned
  return !shape.avoid?.has(node.id) && hasLabels(shape.terms, node) && isInReach(shape, node)
}

function allowedByRule(shape: Shape, rule: Affinity, node: Node, plannedInRack: number): number {
  const isOwn = shape.terms.tags?.includes(rule.tag) ?? false
  const there = tagCount(shape.cluster, rule.tag, rule.scope ?? 'node', node)
  // Containers that gather round their own tag need a first one somewhere.
  const isFirst = isOwn && !shape.cluster.tags.get(rule.tag)?.byNode.size
  if (there < (rule.min ?? 0) && !isFirst) return 0
  const max = rule.max ?? Infinity
  if (!isOwn) return there <= max ? Infinity : 0
  return Math.max(0, max - there - (rule.scope === 'rack' ? plannedInRack : 0))
}

/** How many more containers the affinity rules allow on this node. */
export function allowedByAffinity(shape: Shape, node: Node, plannedInRack = 0): number {
  let allowed = Infinity
  for (const rule of shape.terms.affinity ?? []) {
    allowed = Math.min(allowed, allowedByRule(shape, rule, node, plannedInRack))
  }
  return allowed
}

/**
 * May this shape have this node, room aside? Allocation, reservation, preemption, explain and
 * dry run all ask here.
 */
export function mayHost(shape: Shape, node: Node): boolean {
  return suits(shape, node) && allowedByAffinity(shape, node) > 0
}
