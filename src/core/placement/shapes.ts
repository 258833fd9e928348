import type { AskTerms } from '../../protocol/asks.ts'
import { type Ask, NO_TERMS } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Node } from '../state/node.ts'
import type { Pool } from '../state/pool.ts'
import type { Size } from '../state/sizes.ts'
import { type Amounts, at, CPU, fits, GPU, MEMORY } from '../state/vector.ts'
import { type Need, Point } from '../structures/fit-tree.ts'
import { mayHost, type Places, placesAt, type Reach } from './constraints.ts'
import type { Entry } from './line.ts'
import { watchTags } from './tags.ts'

/**
 * All that decides which nodes an ask may have. Asks of one shape share one answer: once it is
 * known to fit nowhere, none of them is tried again until a node frees enough room for it.
 */
export class Shape {
  readonly key: string
  readonly cluster: Cluster
  readonly pool: Pool
  readonly size: Size
  readonly terms: AskTerms
  readonly members: number
  readonly maxRuntimeMs: number
  readonly reach: Reach
  /** The nodes and racks that it prefers or requires. */
  places: Places | undefined
  readonly avoid: ReadonlySet<string> | undefined
  /** An increase can only be met on its container's node. */
  readonly pinned: Node | undefined
  /** Any node with room will do. */
  readonly isPlain: boolean
  readonly need: Need
  readonly point: Point<Shape>

  entryCount = 0
  readyCount = 0
  isFull = false
  isInOpenList = false
  parked: Set<Entry> | undefined = undefined
  /** No app with a parked entry has a higher priority. */
  parkedPriority = -Infinity
  /** The pool's `nodesVersion` when `canBeHeld` was worked out. */
  heldCheckedAt = -1
  canBeHeld = false
  /** The pool's `reservableVersion` when it last found no node to reserve. */
  unreservableAt = -1

  readonly accept = (node: Node): boolean =>
    fits(this.size.amounts, node.offer) && (this.isPlain ? node.isAvailable : mayHost(this, node))
  readonly acceptCold = (node: Node): boolean => !node.isHot && this.accept(node)

  constructor(cluster: Cluster, pool: Pool, ask: Ask, reach: Reach, key = '') {
    const { amounts } = ask.size
    const { labels, affinity, locality } = ask.terms
    const { avoidNodes } = ask.app
    this.key = key
    this.cluster = cluster
    this.pool = pool
    this.size = ask.size
    this.terms = ask.terms
    this.members = ask.members
    this.maxRuntimeMs = ask.maxRuntimeMs
    this.reach = reach
    this.places = locality && placesAt(cluster, locality)
    this.pinned = ask.grows?.node
    this.avoid = avoidNodes.length > 0 && !this.pinned ? new Set(avoidNodes) : undefined
    this.isPlain = !(labels || affinity || locality || this.avoid || this.pinned)
    const [gpu, cpu, memory] = [at(amounts, GPU), at(amounts, CPU), at(amounts, MEMORY)]
    this.need = { gpu, cpu, memory, masks: masksOf(pool, ask) }
    this.point = new Point(this, pool.shapesMade++)
    this.point.moveTo(0 - gpu, 0 - cpu, 0 - memory)
  }
}

function masksOf({ index }: Pool, { terms, size }: Ask): number[] {
  const masks = Object.entries(terms.labels ?? {}).map(([label, values]) =>
    index.maskOf([values].flat().map((value) => ({ label, value }))),
  )
  for (let resource = GPU + 1; resource < size.amounts.length; resource++) {
    if (at(size.amounts, resource) > 0) masks.push(index.maskOf([{ resource }]))
  }
  return masks.filter((mask) => mask !== undefined)
}

function keyOf(ask: Ask, reach: Reach): string {
  if (ask.grows !== undefined) return `${ask.size.key} on ${ask.grows.node.number}`
  const avoider = ask.app.avoidNodes.length > 0 ? ask.app.number : ''
  const terms = ask.terms === NO_TERMS ? '' : JSON.stringify(ask.terms)
  return `${ask.size.key} ${ask.members} ${reach} ${avoider} ${terms}`
}

export function acquireShape(cluster: Cluster, pool: Pool, ask: Ask, reach: Reach): Shape {
  const key = keyOf(ask, reach)
  let shape = pool.shapes.get(key)
  if (shape === undefined) {
    shape = new Shape(cluster, pool, ask, reach, key)
    pool.shapes.set(key, shape)
    cluster.shapeCount++
    watchTags(shape, true)
  }
  shape.entryCount++
  return shape
}

export function releaseShape(shape: Shape): void {
  if (--shape.entryCount > 0) return
  const { openShapes } = shape.pool
  if (openShapes.length > 2 * shape.pool.shapes.size + 64) {
    shape.pool.openShapes = openShapes.filter((open) => open.entryCount > 0)
  }
  shape.pool.shapes.delete(shape.key)
  shape.cluster.shapeCount--
  shape.pool.shapeTree.delete(shape.point)
  shape.pinned?.pinnedShapes?.delete(shape)
  watchTags(shape, false)
}

export function listAsOpen(shape: Shape): void {
  if (shape.isFull || shape.isInOpenList || shape.readyCount === 0) return
  shape.isInOpenList = true
  shape.pool.openShapes.push(shape)
}

export function markFull(shape: Shape): void {
  shape.isFull = true
  if (shape.pinned !== undefined) {
    shape.pinned.pinnedShapes ??= new Set()
    shape.pinned.pinnedShapes.add(shape)
  } else if (!shape.point.isInTree) shape.pool.shapeTree.add(shape.point)
}

const NO_MASKS: number[] = []

/** Calls `visit` for each shape that has been full and would fit in `offer` on this node. */
export function forShapesThatFit(node: Node, offer: Amounts, visit: (shape: Shape) => void): void {
  const [gpu, cpu, memory] = [-at(offer, GPU), -at(offer, CPU), -at(offer, MEMORY)]
  const consider = (shape: Shape): boolean => {
    if (fits(shape.size.amounts, offer)) visit(shape)
    return false
  }
  node.pool.shapeTree.least({ gpu, cpu, memory, masks: NO_MASKS }, consider)
  node.pinnedShapes?.forEach(consider)
}
