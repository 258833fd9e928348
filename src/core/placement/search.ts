import { backfillCount, backfillNodes } from '../reservations/backfill.ts'
import type { Ask } from '../state/app.ts'
import type { Hold, Node } from '../state/node.ts'
import { fits, timesFit } from '../state/vector.ts'
import { allowedByAffinity, mayHost, suits } from './constraints.ts'
import { emptyRoom, roomFor, timesFitIn } from './room.ts'
import type { Shape } from './shapes.ts'
import { leastStranding } from './stranding.ts'

/** How many containers go on each node. */
export type Layout = Map<Node, number>

/** The shape's preferred nodes, then those of its preferred racks, as far as it reaches. */
function* preferredNodes(shape: Shape): Generator<Node[]> {
  const { places, pool, cluster } = shape
  if (places === undefined) return
  yield [...places.nodes].flatMap((id) => cluster.nodesById.get(id) ?? [])
  if (shape.reach === 'nodes') return
  yield [...places.racks].flatMap((rack) => [...(pool.racks.get(rack) ?? [])])
}

function mayGoAnywhere(shape: Shape): boolean {
  return shape.reach === 'any' && !shape.terms.locality?.required && shape.pinned === undefined
}

/** The node with room for one container of the shape, if there is one. */
export function findNode(shape: Shape): Node | undefined {
  const node = findFreeNode(shape)
  return node !== undefined || shape.pool.timedCount === 0 ? node : findBackfillNode(shape)
}

function findFreeNode(shape: Shape): Node | undefined {
  const { need, terms } = shape
  if (terms.spread || shape.places || shape.pinned) return firstNodeWithRoom(shape)
  if (need.gpu > 0) return leastStranding(shape)
  return shape.isPlain
    ? shape.pool.index.tightest(need, shape.accept, shape.acceptCold)
    : firstNodeWithRoom(shape)
}

function firstNodeWithRoom(shape: Shape): Node | undefined {
  let first: Node | undefined
  visitNodesWithRoom(shape, (node) => {
    first = node
    return true
  })
  return first
}

function findBackfillNode(shape: Shape): Node | undefined {
  return backfillNodes(shape).find((reserved) => backfillCount(shape, reserved) > 0)
}

/** Offers each node that has room for one container, best first, until `take` returns true. */
function visitNodesWithRoom(shape: Shape, take: (node: Node) => boolean): boolean {
  const visit = (node: Node): boolean => shape.accept(node) && take(node)
  if (shape.pinned !== undefined) return visit(shape.pinned)
  const sign = shape.terms.spread ? -1 : 1
  const timesLeft = (node: Node): number => sign * timesFit(shape.size.amounts, node.offer)
  for (const nodes of preferredNodes(shape)) {
    const roomy = nodes.filter(shape.accept).sort((a, b) => timesLeft(a) - timesLeft(b))
    if (roomy.some((node) => take(node))) return true
  }
  if (!mayGoAnywhere(shape)) return false
  const from = shape.terms.spread ? 'emptiest' : 'tightest'
  return shape.pool.index.scan(shape.need, from, visit) !== undefined
}

/** Gathers room for all of a gang's members, within its rules on affinity and racks. */
export class Gathering {
  readonly #shape: Shape
  readonly #layouts = new Map<string, { layout: Layout; total: number }>()
  readonly #inRack = new Map<string, number>()
  /** Set once there is room for every member. */
  layout: Layout | undefined = undefined

  constructor(shape: Shape) {
    this.#shape = shape
  }

  /** Plans up to `count` members in all on the node. Returns true once the gang is whole. */
  add(node: Node, count: number): boolean {
    const shape = this.#shape
    const group = shape.terms.sameRack ? node.rack : ''
    const plan = this.#layouts.get(group) ?? { layout: new Map(), total: 0 }
    const planned = plan.layout.get(node) ?? 0
    const inRack = this.#inRack.get(node.rack) ?? 0
    const allowed = Math.min(count, allowedByAffinity(shape, node, inRack - planned))
    const more = Math.min(allowed - planned, shape.members - plan.total)
    if (more <= 0) return false
    plan.layout.set(node, planned + more)
    plan.total += more
    this.#layouts.set(group, plan)
    this.#inRack.set(node.rack, inRack + more)
    if (plan.total === shape.members) this.layout = plan.layout
    return this.layout !== undefined
  }
}

/** Claims on one node do not wait for each other: the victims there make room for them all. */
export function claimedRoomOf({ kind, node, ask, count }: Hold): number {
  if (kind !== 'claim' || node.reservation !== undefined) return 0
  return Math.min(count, timesFitIn(node, ask.size.amounts))
}

/** Room for a whole gang now. What is held for `holder` counts as its own. */
export function findLayout(shape: Shape, holder?: Ask): Layout | undefined {
  const { amounts } = shape.size
  const { capacity, root } = shape.pool
  // Overfull and lost nodes make this sum too small, so it only decides where there are none.
  const free = capacity.map((amount, i) => amount - (root.used[i] ?? 0))
  if (shape.pool.strainedNodes === 0 && timesFit(amounts, free) < shape.members) return undefined
  const gathering = new Gathering(shape)
  const addFree = (node: Node, most = Infinity): boolean =>
    gathering.add(node, Math.min(most, timesFitIn(roomFor(node, holder), amounts)))
  const held = [...(holder?.holds ?? [])].filter(({ node }) => suits(shape, node))
  const isWhole =
    held.some(({ node }) => addFree(node)) ||
    held.some((hold) => gathering.add(hold.node, claimedRoomOf(hold))) ||
    (shape.terms.spread && visitNodesWithRoom(shape, (node) => addFree(node, 1))) ||
    visitNodesWithRoom(shape, addFree) ||
    backfillNodes(shape).some(
      (node) => node.reservation?.ask !== holder && gathering.add(node, backfillCount(shape, node)),
    )
  return isWhole ? gathering.layout : undefined
}

export function hasRoom(shape: Shape): boolean {
  return (shape.terms.gang ? findLayout(shape) : findNode(shape)) !== undefined
}

/** How many containers of the shape the node would hold if it were empty. */
export function timesHeld(shape: Shape, node: Node): number {
  if (!fits(shape.size.amounts, node.capacity.amounts) || !suits(shape, node)) return 0
  return timesFitIn(emptyRoom(node), shape.size.amounts)
}

/** Could the present nodes hold it, if all else left them? */
export function canBeHeld(shape: Shape): boolean {
  const { nodesVersion } = shape.pool
  if (shape.heldCheckedAt !== nodesVersion) shape.canBeHeld = areNodesEnough(shape)
  shape.heldCheckedAt = nodesVersion
  return shape.canBeHeld
}

function areNodesEnough(shape: Shape): boolean {
  const { pool } = shape
  if (![...pool.capacities.values()].some(({ size }) => fits(shape.size.amounts, size.amounts))) {
    return false
  }
  const byGroup = new Map<string, number>()
  for (const node of shape.pinned ? [shape.pinned] : pool.nodes) {
    const group = shape.terms.sameRack ? node.rack : ''
    const total = (byGroup.get(group) ?? 0) + timesHeld(shape, node)
    if (total >= shape.members) return true
    byGroup.set(group, total)
  }
  return false
}

/** As `canBeHeld`, but also within its affinity, as the tagged containers now stand. */
export function couldBePlaced(shape: Shape): boolean {
  if (!canBeHeld(shape)) return false
  if (shape.terms.affinity === undefined) return true
  const gathering = new Gathering(shape)
  for (const node of shape.pool.nodes) if (gathering.add(node, timesHeld(shape, node))) return true
  return false
}

/** Could it have this node once there is room? */
export function couldHave(shape: Shape, node: Node): boolean {
  return timesHeld(shape, node) > 0 && mayHost(shape, node)
}
