import { type Amounts, add, GPU, ms, timesIn } from './amounts.ts'
import {
  type Ask,
  type Container,
  type Hold,
  type Model,
  type Node,
  pendingOf,
  type Room,
} from './model.ts'

export function copyOf({ free, gpus }: Room): Room {
  return { free: free.slice(), gpus: gpus.slice() }
}

export function timesInRoom(size: Amounts, { free, gpus }: Room): number {
  const times = timesIn(size, free)
  if (size[GPU] === 0 || times === 0) return times
  const each = Math.min(size[GPU], 1000)
  const parts = gpus.reduce((all, left) => all + Math.floor(Math.max(0, left) / each), 0)
  return Math.min(times, Math.floor(parts / (size[GPU] / each)))
}

/** The node's room once some containers have gone. */
export function roomWithout(node: Node, isGone: (container: Container) => boolean): Room {
  const room = copyOf(node)
  for (const container of node.containers) {
    if (!isGone(container)) continue
    add(room.free, container.size)
    for (const device of container.devices) {
      if (device < room.gpus.length) room.gpus[device] += Math.min(container.size[GPU], 1000)
    }
  }
  return room
}

/** Is there any way to put all of these in the room? */
export function canPack(sizes: Amounts[], room: Room): boolean {
  const total = sizes.reduce((all, size) => add(all, size), [0, 0, 0, 0])
  if (timesIn(total, room.free) === 0) return false
  const parts = sizes.flatMap(({ [GPU]: gpu }) =>
    Array(Math.ceil(gpu / 1000)).fill(Math.min(gpu, 1000)),
  )
  const place = (index: number, gpus: number[]): boolean =>
    index === parts.length ||
    gpus.some(
      (left, i) =>
        left >= parts[index] &&
        gpus.indexOf(left) === i &&
        place(index + 1, gpus.with(i, left - parts[index])),
    )
  return place(0, room.gpus)
}

export function claimedSizes(node: Node): Amounts[] {
  return node.holds.flatMap(({ kind, ask, count }) =>
    kind === 'claim' ? Array(count).fill(ask.size) : [],
  )
}

/** What is surely nobody else's: others' holds keep their size, and the GPUs nearest to free. */
export function unheldRoom(node: Node, ask: Ask): Room {
  if (node.holds.length === 0) return node
  const room = copyOf(node)
  room.gpus.sort((a, b) => b - a)
  for (const hold of node.holds) {
    if (hold.ask === ask) continue
    const gpu = hold.ask.size[GPU]
    add(room.free, hold.ask.size, -hold.count)
    room.gpus.splice(
      0,
      Math.ceil(gpu >= 1000 ? (gpu / 1000) * hold.count : hold.count / Math.floor(1000 / gpu)),
    )
  }
  return room
}

export function endOf({ grantedAtMs, ask }: Container): number {
  return grantedAtMs + ask.runtimeMs
}

/** When time limits will have made room for the reservation, on all its nodes if it is a gang's. */
export function metByMs(reservation: Hold): number {
  let latestMs = 0
  for (const { node, ask, count } of reservation.ask.terms.gang
    ? reservation.ask.holds
    : [reservation]) {
    const ends = [
      0,
      ...node.containers
        .map(endOf)
        .filter(Number.isFinite)
        .sort((a, b) => a - b),
    ]
    const isEnough = (atMs: number) =>
      timesInRoom(
        ask.size,
        roomWithout(node, (each) => endOf(each) <= atMs),
      ) >= count
    latestMs = Math.max(latestMs, ends.find(isEnough) ?? Infinity)
  }
  return latestMs
}

function isInReach(model: Model, ask: Ask, { record }: Node): boolean {
  const { nodes = [], racks = [], required } = ask.terms.locality
  const { rack } = record.registration
  if (nodes.includes(record.id)) return true
  if (required) return racks.includes(rack)
  const { nodeDelay, rackDelay } = model.config.locality ?? {}
  const racksAtMs = ask.sinceMs + (nodes.length > 0 ? ms(nodeDelay, 3000) : 0)
  if (model.nowMs >= racksAtMs + ms(rackDelay, 3000)) return true
  const isNear = model.nodes.some(
    (other) => nodes.includes(other.record.id) && other.record.registration.rack === rack,
  )
  return model.nowMs >= racksAtMs && (isNear || racks.includes(rack))
}

/** Whether the ask may use the node, room and affinity aside. */
export function suits(model: Model, ask: Ask, node: Node): boolean {
  if (!node.takesWork) return false
  if (ask.grows) return ask.grows.node === node
  const { labels, locality } = ask.terms
  for (const name in labels) {
    const [wanted, value] = [labels[name], node.record.registration.labels?.[name]]
    if (typeof wanted === 'string' ? wanted !== value : !wanted.includes(value)) return false
  }
  if (ask.app.record.avoidNodes.includes(node.record.id)) return false
  return !locality || isInReach(model, ask, node)
}

/** How many more the ask's affinity allows on the node, on top of those planned. */
export function affinityAllows(model: Model, ask: Ask, node: Node, planned: Node[] = []): number {
  let allowed = Infinity
  for (const { tag, scope, min = 0, max = Infinity } of ask.terms.affinity ?? []) {
    const isThere = (other: Node) =>
      scope === 'rack'
        ? other.record.registration.rack === node.record.registration.rack
        : other === node
    const tagged = model.containers.filter((each) => each.ask.terms.tags?.includes(tag))
    const there = tagged.filter((each) => isThere(each.node)).length
    const isOwn = ask.terms.tags?.includes(tag)
    if ((there < min && !(isOwn && tagged.length === 0)) || there > max) return 0
    if (isOwn) allowed = Math.min(allowed, max - there - planned.filter(isThere).length)
  }
  return allowed
}

/** The more urgent ask that a strict app must have first. */
export function heldUpBy(ask: Ask, isRival: (other: Ask) => boolean): Ask | undefined {
  if (ask.app.record.askOrder !== 'strict') return undefined
  const isAhead = (other: Ask) =>
    (other.priority - ask.priority ||
      Number(!!other.grows) - Number(!!ask.grows) ||
      ask.number - other.number) > 0
  return ask.app.asks.find((other) => pendingOf(other) > 0 && isAhead(other) && isRival(other))
}
