/** What a search needs: at least these amounts, and one trait from each mask. */
export interface Need {
  gpu: number
  cpu: number
  memory: number
  masks: readonly number[]
}

/** An item's place in a FitTree. Move it only while it is out of the tree. */
export class Point<T> {
  gpu = 0
  cpu = 0
  memory = 0
  traits = 0
  isInTree = false
  left: Point<T> | undefined = undefined
  right: Point<T> | undefined = undefined
  mostGpu = 0
  mostCpu = 0
  mostMemory = 0
  allTraits = 0
  readonly item: T
  readonly ordinal: number
  /** A hash stands in for the treap's random priority. */
  readonly rank: number

  constructor(item: T, ordinal: number) {
    this.item = item
    this.ordinal = ordinal
    const mixed = Math.imul(ordinal ^ (ordinal >>> 15), 0x2c1b3c6d)
    this.rank = Math.imul(mixed ^ (mixed >>> 13), 0x297a2d39) >>> 2
  }

  /** The amounts are whole. Truncating tells V8 so, which would else keep each in a box. */
  moveTo(gpu: number, cpu: number, memory: number): void {
    this.gpu = Math.trunc(gpu)
    this.cpu = Math.trunc(cpu)
    this.memory = Math.trunc(memory)
  }
}

/**
 * A treap ordered by GPU, CPU, then memory, in which each point knows the most of each amount
 * beneath it. A search for the tightest fit stays logarithmic even when the memory is free on
 * some nodes and the CPUs on others, which defeats a tree of maxima alone.
 */
export class FitTree<T> {
  #root: Point<T> | undefined = undefined

  add(point: Point<T>): void {
    point.left = point.right = undefined
    point.isInTree = true
    this.#root = insert(this.#root, point)
  }

  delete(point: Point<T>): void {
    if (!point.isInTree) return
    point.isInTree = false
    this.#root = remove(this.#root as Point<T>, point)
  }

  /** The least point that meets the need and is accepted. */
  least(need: Need, accept: (item: T) => boolean): T | undefined {
    return search(this.#root, need, accept, false)
  }

  greatest(need: Need, accept: (item: T) => boolean): T | undefined {
    return search(this.#root, need, accept, true)
  }
}

function hasTraits(traits: number, masks: readonly number[]): boolean {
  for (let i = 0; i < masks.length; i++) if ((traits & (masks[i] as number)) === 0) return false
  return true
}

function search<T>(
  from: Point<T> | undefined,
  need: Need,
  accept: (item: T) => boolean,
  isDescending: boolean,
): T | undefined {
  const { gpu, cpu, memory, masks } = need
  for (let at = from; at !== undefined; at = isDescending ? at.left : at.right) {
    if (at.mostCpu < cpu || at.mostMemory < memory || at.mostGpu < gpu) return undefined
    if (!hasTraits(at.allTraits, masks)) return undefined
    const earlier = search(isDescending ? at.right : at.left, need, accept, isDescending)
    if (earlier !== undefined) return earlier
    const isEnough = at.cpu >= cpu && at.memory >= memory && at.gpu >= gpu
    if (isEnough && hasTraits(at.traits, masks) && accept(at.item)) return at.item
  }
  return undefined
}

function isBefore<T>(a: Point<T>, b: Point<T>): boolean {
  return (a.gpu - b.gpu || a.cpu - b.cpu || a.memory - b.memory || a.ordinal - b.ordinal) < 0
}

function absorb<T>(point: Point<T>, child: Point<T> | undefined): void {
  if (child === undefined) return
  if (child.mostGpu > point.mostGpu) point.mostGpu = child.mostGpu
  if (child.mostCpu > point.mostCpu) point.mostCpu = child.mostCpu
  if (child.mostMemory > point.mostMemory) point.mostMemory = child.mostMemory
  point.allTraits |= child.allTraits
}

function summarise<T>(point: Point<T>): Point<T> {
  point.mostGpu = point.gpu
  point.mostCpu = point.cpu
  point.mostMemory = point.memory
  point.allTraits = point.traits
  absorb(point, point.left)
  absorb(point, point.right)
  return point
}

function insert<T>(at: Point<T> | undefined, point: Point<T>): Point<T> {
  if (at === undefined) return summarise(point)
  const goesLeft = isBefore(point, at)
  const child = insert(goesLeft ? at.left : at.right, point)
  if (child.rank <= at.rank) {
    if (goesLeft) at.left = child
    else at.right = child
    absorb(at, child)
    return at
  }
  if (goesLeft) {
    at.left = child.right
    child.right = at
  } else {
    at.right = child.left
    child.left = at
  }
  summarise(at)
  return summarise(child)
}

function remove<T>(at: Point<T>, point: Point<T>): Point<T> | undefined {
  if (at === point) return join(at.left, at.right)
  if (isBefore(point, at)) at.left = remove(at.left as Point<T>, point)
  else at.right = remove(at.right as Point<T>, point)
  return summarise(at)
}

function join<T>(left: Point<T> | undefined, right: Point<T> | undefined): Point<T> | undefined {
  if (left === undefined || right === undefined) return left ?? right
  if (left.rank > right.rank) {
    left.right = join(left.right, right)
    return summarise(left)
  }
  right.left = join(left, right.left)
  return summarise(right)
}
