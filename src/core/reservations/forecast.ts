import { copyRoom, type Room, shiftDevices, timesFitIn } from '../placement/room.ts'
import { type Container, endsByMs } from '../state/app.ts'
import type { Node } from '../state/node.ts'
import { type Amounts, addTo, zeros } from '../state/vector.ts'

/** The room that the containers which must end at one time will free. */
interface Step extends Room {
  atMs: number
  count: number
}

/**
 * A node's room as time limits will free it. It stays at the time last asked about, which the next
 * question is seldom far from, so a node with thousands of containers is not walked for each.
 */
export class Forecast {
  readonly #node: Node
  /** Soonest first. */
  readonly #steps: Step[] = []
  /** The node's room once this many steps have passed. */
  readonly #room: Room
  #passed = 0

  constructor(node: Node) {
    this.#node = node
    this.#room = copyRoom(node)
    for (const container of node.containers) this.#schedule(container, 1)
  }

  /** Follows a charge or, with a negative count, a refund. */
  charge(container: Container, count: number): void {
    if (!this.#schedule(container, count)) this.#shift(this.#room, container, -count)
  }

  /** When there will be room for `count` of a size that does not fit now; Infinity if never. */
  roomByMs(size: Amounts, count: number): number {
    const hasRoom = (): boolean => timesFitIn(this.#room, size) >= count
    while (this.#passed > 0 && hasRoom()) this.#move(-1)
    while (this.#passed < this.#steps.length && !hasRoom()) this.#move(1)
    return hasRoom() ? (this.#steps[this.#passed - 1]?.atMs ?? 0) : Infinity
  }

  roomAt(atMs: number): Room {
    while (this.#passed > 0 && (this.#steps[this.#passed - 1] as Step).atMs > atMs) this.#move(-1)
    while (this.#passed < this.#steps.length && (this.#steps[this.#passed] as Step).atMs <= atMs) {
      this.#move(1)
    }
    return copyRoom(this.#room)
  }

  #move(sign: 1 | -1): void {
    const { free, gpus } = this.#steps[sign > 0 ? this.#passed++ : --this.#passed] as Step
    addTo(this.#room.free, free, sign)
    addTo(this.#room.gpus, gpus, sign)
  }

  #shift(room: Room, container: Container, count: number): void {
    addTo(room.free, container.size.amounts, count)
    if (container.devices !== undefined) shiftDevices(room, this.#node, container, count)
  }

  /** Adds containers to their step, or takes them out. Returns whether that step has passed. */
  #schedule(container: Container, count: number): boolean {
    const atMs = endsByMs(container)
    if (atMs === Infinity) return false
    const steps = this.#steps
    let place = 0
    for (let end = steps.length; place < end; ) {
      const middle = (place + end) >> 1
      if ((steps[middle] as Step).atMs < atMs) place = middle + 1
      else end = middle
    }
    if (steps[place]?.atMs !== atMs) {
      steps.splice(place, 0, { atMs, count: 0, free: zeros(), gpus: this.#node.gpus.map(() => 0) })
      if (place < this.#passed) this.#passed++
    }
    const step = steps[place] as Step
    const hasPassed = place < this.#passed
    this.#shift(step, container, count)
    step.count += count
    if (step.count === 0) {
      steps.splice(place, 1)
      if (hasPassed) this.#passed--
    }
    return hasPassed
  }
}

/** Made when first asked for, so that only nodes weighed for a reservation pay for one. */
export function forecastOf(node: Node): Forecast {
  node.forecast ??= new Forecast(node)
  return node.forecast
}
