import type { Resources, ResourcesInput } from '../../protocol/scalars.ts'
import { formatResources, scaleOf, toAmount } from '../../protocol/units.ts'
import { type Amounts, CPU, GPU, MEMORY, type Vector, zeros } from './vector.ts'

/** An unchanging amount of resources, in both forms. Containers of one size share one. */
export interface Size {
  readonly key: string
  readonly amounts: Amounts
  readonly resources: Resources
}

const CACHED_SIZES = 4096

/** Gives each resource name its index in vectors. Nothing stored depends on the indexes. */
export class ResourceTable {
  /** A slot is undefined once its name has been forgotten. */
  readonly names: (string | undefined)[] = ['memory', 'cpu', 'gpu']
  readonly #sizes = new Map<string, Size>()

  indexOf(name: string): number {
    const known = this.names.indexOf(name)
    if (known >= 0) return known
    const vacant = this.names.indexOf(undefined)
    const index = vacant >= 0 ? vacant : this.names.length
    this.names[index] = name
    return index
  }

  /** Frees the slots of custom resources that nothing mentions any more. */
  keepOnly(isInUse: (name: string) => boolean): void {
    for (let i = zeros().length; i < this.names.length; i++) {
      if (!isInUse(this.names[i] ?? '')) this.names[i] = undefined
    }
    this.#sizes.clear()
  }

  /** `base` with each resource that `resources` names replaced. */
  toVector(resources: ResourcesInput, base: Amounts = zeros(), omitted = 0): Vector {
    const vector = base.slice()
    for (const name of Object.keys(resources)) {
      const amount = toAmount(name, resources[name] as number | string)
      if (amount === omitted && !this.names.includes(name)) continue
      const index = this.indexOf(name)
      while (vector.length < index) vector.push(omitted)
      vector[index] = amount
    }
    return vector
  }

  toLimit(resources: ResourcesInput): Vector {
    return this.toVector(resources, [Infinity, Infinity, Infinity], Infinity)
  }

  size(resources: ResourcesInput): Size {
    return this.sizeOf(this.toVector(resources))
  }

  sizeOf(vector: Vector): Size {
    while (vector.length > 3 && vector.at(-1) === 0) vector.pop()
    const key = vector.join()
    let size = this.#sizes.get(key)
    if (size === undefined) {
      if (this.#sizes.size >= CACHED_SIZES) this.#sizes.clear()
      size = { key, amounts: vector, resources: this.toResources(vector) }
      this.#sizes.set(key, size)
    }
    return size
  }

  /** Leaves out the amounts that equal `omitted`: zero, or Infinity for a limit. */
  toResources(amounts: Amounts, omitted = 0): Resources {
    // Every reply has some, so the common three are written without a list of entries.
    let resources: Resources = {}
    const { [MEMORY]: memory = omitted, [CPU]: cpu = omitted, [GPU]: gpu = omitted } = amounts
    if (memory !== omitted) resources.memory = memory
    if (cpu !== omitted) resources.cpu = cpu / scaleOf('cpu')
    if (gpu !== omitted) resources.gpu = gpu / scaleOf('gpu')
    for (let i = GPU + 1; i < amounts.length; i++) {
      const name = this.names[i]
      const amount = amounts[i] as number
      if (name === undefined || amount === omitted) continue
      resources = { ...resources, [name]: amount / scaleOf(name) }
    }
    return resources
  }

  describe(amounts: Amounts, omitted = 0): string {
    return formatResources(this.toResources(amounts, omitted))
  }
}
