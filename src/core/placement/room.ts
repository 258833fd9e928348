import type { Ask, Container } from '../state/app.ts'
import { holdsOn, type Node } from '../state/node.ts'
import {
  type Amounts,
  addTo,
  at,
  fits,
  GPU,
  timesFit,
  type Vector,
  WHOLE_GPU,
} from '../state/vector.ts'

/** Free room on a node, or a copy of it in which to try things out. */
export interface Room {
  free: Vector
  /** Free thousandths of each GPU; below zero for one that is out of use. */
  gpus: number[]
}

export function copyRoom({ free, gpus }: Room): Room {
  return { free: free.slice(), gpus: gpus.slice() }
}

/** The node with nothing on it. */
export function emptyRoom(node: Node): Room {
  return {
    free: node.capacity.amounts.slice(),
    gpus: node.deviceIds.map((id) => (isFaulty(node, id) ? -WHOLE_GPU : WHOLE_GPU)),
  }
}

/** The most GPU that one container could have: all the whole ones, or else the largest part. */
function largestGpuAsk(gpus: readonly number[]): number {
  let [whole, largestPart] = [0, 0]
  for (const free of gpus) {
    if (free === WHOLE_GPU) whole += WHOLE_GPU
    else if (free > largestPart) largestPart = free
  }
  return whole || largestPart
}

export function fitsIn(room: Room, size: Amounts): boolean {
  const gpu = size[GPU] as number
  return fits(size, room.free) && (gpu === 0 || gpu <= largestGpuAsk(room.gpus))
}

export function timesFitIn(room: Room, size: Amounts): number {
  const times = timesFit(size, room.free)
  const gpu = size[GPU] as number
  if (gpu === 0 || times === 0) return times
  if (gpu >= WHOLE_GPU) return Math.min(times, Math.floor(largestGpuAsk(room.gpus) / gpu))
  const parts = room.gpus.reduce((sum, free) => sum + Math.floor(Math.max(0, free) / gpu), 0)
  return Math.min(times, parts)
}

/** Indexes of the GPUs to use. A part goes to the fullest one that has room, to spare whole ones. */
export function pickGpus(room: Room, gpu: number): number[] {
  const each = Math.min(gpu, WHOLE_GPU)
  const { gpus } = room
  const usable = [...gpus.keys()].filter((index) => (gpus[index] as number) >= each)
  usable.sort((a, b) => (gpus[a] as number) - (gpus[b] as number))
  return usable.slice(0, Math.ceil(gpu / WHOLE_GPU))
}

/** Takes room for one container that fits. */
export function take(room: Room, size: Amounts): void {
  const gpu = size[GPU] as number
  addTo(room.free, size, -1)
  if (gpu === 0) return
  for (const index of pickGpus(room, gpu)) {
    room.gpus[index] = (room.gpus[index] as number) - Math.min(gpu, WHOLE_GPU)
  }
}

/** Frees (1) or takes (-1) the container's part of its GPUs. */
export function shiftDevices(room: Room, node: Node, container: Container, sign: number): void {
  const each = Math.min(container.size.amounts[GPU] as number, WHOLE_GPU)
  for (const id of container.devices ?? []) {
    const index = node.deviceIds.indexOf(id)
    const free = room.gpus[index]
    if (free !== undefined && !isFaulty(node, id)) room.gpus[index] = free + sign * each
  }
}

function isFaulty(node: Node, device: string): boolean {
  return node.faults?.devices?.some(({ id }) => id === device) ?? false
}

export function giveBack(room: Room, container: Container): void {
  addTo(room.free, container.size.amounts, 1)
  shiftDevices(room, container.node, container, 1)
}

/** Sets room aside whether or not it is free yet. Of the GPUs, it keeps those nearest to free. */
export function withhold(room: Room, size: Amounts, count: number): void {
  addTo(room.free, size, -count)
  const gpu = size[GPU] as number
  if (gpu === 0) return
  const devices = gpu >= WHOLE_GPU ? (gpu / WHOLE_GPU) * count : count / Math.floor(WHOLE_GPU / gpu)
  for (let kept = 0; kept < Math.min(devices, room.gpus.length); kept++) {
    room.gpus[room.gpus.indexOf(Math.max(...room.gpus))] = -1
  }
}

/** The node's free room, less what is held there for asks other than this one. */
export function roomFor(node: Node, ask: Ask | undefined): Room {
  if (node.reservation === undefined && node.claims.length === 0) return node
  const room = copyRoom(node)
  for (const hold of holdsOn(node)) {
    if (hold.ask !== ask) withhold(room, hold.ask.size.amounts, hold.count)
  }
  return room
}

export function writeOffer(offer: Vector, { free, gpus }: Room): Vector {
  for (let i = 0; i < free.length; i++) offer[i] = Math.max(0, free[i] as number)
  if (at(offer, GPU) > 0) offer[GPU] = Math.min(at(offer, GPU), largestGpuAsk(gpus))
  return offer
}

/** Call it after any change to the node's room or holds. */
export function refreshOffer(node: Node): void {
  writeOffer(node.offer, roomFor(node, undefined))
  node.reservationMetAtMs = Number.NaN
  node.pool.index.touch(node)
}
