import { formatDuration } from '../../protocol/units.ts'
import type { Blocker } from '../../protocol/views.ts'
import { hasLabels, isInReach, mayHost, reachOf, suits } from '../placement/constraints.ts'
import type { Entry } from '../placement/line.ts'
import { fitsIn, timesFitIn } from '../placement/room.ts'
import { canBeHeld, hasRoom, timesHeld } from '../placement/search.ts'
import type { Shape } from '../placement/shapes.ts'
import { holdsOn, type Node } from '../state/node.ts'
import { type Amounts, at, combine, NOTHING } from '../state/vector.ts'

/** A list shows a blocker for each of many apps, so each looks at only this many held nodes. */
const HOLDS_LOOKED_AT = 64

function describeSize({ pool, size, members }: Shape): string {
  return `${members > 1 ? `${members} × ` : ''}${pool.resources.describe(size.amounts)}`
}

/** The amounts in just the resources that the shape needs, zeros included. */
function describeInItsTerms({ pool, size }: Shape, amounts: Amounts): string {
  const needed = size.amounts.map((amount, i) => (amount > 0 ? at(amounts, i) : -1))
  return pool.resources.describe(needed, -1)
}

/** Narrows the nodes step by step, and names the step after which none is left. */
function whyNoNode(shape: Shape): Blocker {
  const { pool, terms, pinned } = shape
  const inPool = pool.name && ` in pool ${pool.name}`
  const blocker = (code: string, detail: string, remedy: string): Blocker => ({
    code,
    detail,
    remedy,
  })
  let nodes = [...(pinned ? [pinned] : pool.nodes)].filter((node) => node.isAvailable)
  if (nodes.length === 0) {
    const detail = pinned
      ? `its node ${pinned.id} takes no new work`
      : `no node${inPool} is taking work`
    return blocker('noNodes', detail, 'start an agent, or restore a node')
  }
  for (const [name, values] of Object.entries(terms.labels ?? {})) {
    nodes = nodes.filter((node) =>
      hasLabels({ labels: Object.fromEntries([[name, values]]) }, node),
    )
    if (nodes.length > 0) continue
    const label = `${name}=${[values].flat().join(' or ')}`
    return blocker(
      'labels',
      `no node${inPool} has the label ${label}`,
      'add such a node, or drop the label',
    )
  }
  nodes = nodes.filter((node) => isInReach(shape, node))
  if (nodes.length === 0) {
    const detail = `none of the nodes or racks that it names is taking work${inPool}`
    return blocker('locality', detail, 'bring one back, or do not require them')
  }
  nodes = nodes.filter((node) => suits(shape, node))
  if (nodes.length === 0) {
    return blocker('avoidNodes', 'the app avoids every node that would do', 'shorten avoidNodes')
  }
  const held = nodes.reduce((sum, node) => sum + timesHeld(shape, node), 0)
  if (held > 0) {
    const where = terms.sameRack
      ? 'no one rack could hold them all'
      : `the nodes could hold only ${held}`
    return blocker(
      'gangTooLarge',
      `the gang needs ${describeSize(shape)}, and ${where}`,
      'add nodes, or make the gang smaller',
    )
  }
  const most = nodes.reduce((max, node) => combine(max, node.capacity.amounts, Math.max), NOTHING)
  return blocker(
    'nodeTooSmall',
    `no node${inPool} could hold ${describeSize(shape)}; the most that any has is ${describeInItsTerms(shape, most)}`,
    'add a larger node, or ask for less',
  )
}

const knownCauses = new WeakMap<Shape, { nodesVersion: number; blocker: Blocker }>()

export function noNodeBlocker(shape: Shape): Blocker | undefined {
  if (canBeHeld(shape)) return undefined
  const { nodesVersion } = shape.pool
  const known = knownCauses.get(shape)
  if (known?.nodesVersion === nodesVersion) return known.blocker
  const blocker = whyNoNode(shape)
  knownCauses.set(shape, { nodesVersion, blocker })
  return blocker
}

function heldForAnother({ ask, shape }: Entry): Node | undefined {
  const { reservations, claims } = shape.pool
  let left = HOLDS_LOOKED_AT
  for (const holds of [claims, reservations]) {
    for (const { node, ask: holder } of holds) {
      if (holder !== ask && fitsIn(node, ask.size.amounts) && mayHost(shape, node)) return node
      if (--left === 0) return undefined
    }
  }
  return undefined
}

function noRoomBlocker(entry: Entry): Blocker {
  const { ask, shape } = entry
  const { pool, pinned } = shape
  const size = describeSize(shape)
  if (ask.claimedCount > 0) {
    return {
      code: 'preempting',
      detail: `room for ${ask.claimedCount} is being freed by preemption`,
      remedy: "wait for the victims' grace to end",
    }
  }
  const held = shape.members === 1 ? heldForAnother(entry) : undefined
  if (held !== undefined) {
    const holder = holdsOn(held).find((hold) => hold.ask !== ask)?.ask.app.id
    return {
      code: 'reserved',
      detail: `${size} is free on ${held.id}, but held for ${holder}`,
      remedy: 'wait, or set a maxRuntime that ends before that can start',
    }
  }
  const anySize = { ...shape.need, gpu: 0, cpu: 0, memory: 0 }
  const emptiest = pinned ?? pool.index.scan(anySize, 'emptiest', (node) => suits(shape, node))
  const free = describeInItsTerms(shape, emptiest?.offer ?? NOTHING)
  let lack = `no node has ${size} free; the emptiest, ${emptiest?.id}, has ${free}`
  if (pinned) lack = `growing needs ${size} more, and its node ${pinned.id} has ${free} free`
  if (shape.members > 1) lack = `the gang needs ${size} at once, and that is not free`
  const reserved = ask.reservedCount > 0 ? `; room for ${ask.reservedCount} is reserved` : ''
  return {
    code: 'noRoom',
    detail: lack + reserved,
    remedy: 'wait for work to end, add nodes, or ask for less',
  }
}

/** Why no node can take the entry now, by the allocator's own search. */
export function roomBlockers(entry: Entry): Blocker[] {
  const { ask, shape } = entry
  const { cluster, pool } = shape
  if (!shape.isFull && hasRoom(shape)) return []
  if (shape.reach !== 'any') {
    const left = formatDuration(Math.max(0, reachOf(cluster, ask).untilMs - cluster.nowMs))
    const detail = `its preferred ${shape.reach} have no room; it looks further in ${left}`
    return [{ code: 'locality', detail, remedy: "wait, or shorten the cluster's locality delays" }]
  }
  const never = noNodeBlocker(shape)
  if (never !== undefined) return [never]
  let room = 0
  const hasEnough = (node: Node): boolean => {
    room += suits(shape, node)
      ? timesFitIn({ free: node.offer, gpus: node.gpus }, ask.size.amounts)
      : 0
    return room >= shape.members
  }
  const rules = shape.terms.affinity
  if (rules === undefined || !pool.index.scan(shape.need, 'emptiest', hasEnough))
    return [noRoomBlocker(entry)]
  const tags = rules.map(({ tag }) => tag).join(', ')
  const detail = `the nodes with room break its affinity to ${tags}`
  return [
    {
      code: 'affinity',
      detail,
      remedy: 'wait for tagged containers to start or end, or loosen the rule',
    },
  ]
}
