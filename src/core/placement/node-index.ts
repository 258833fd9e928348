import type { Node } from '../state/node.ts'
import { at, CPU, GPU, MEMORY } from '../state/vector.ts'
import { FitTree, type Need } from '../structures/fit-tree.ts'

/** A label's value, or (with no value) some of a custom resource, named by its index. */
export type Trait = { label: string; value: string } | { resource: number }

const HOT_NODES = 6
const TRAIT_BITS = 29
const UNHELD = 1 << TRAIT_BITS

/** The nodes, however full, on which nothing is reserved or claimed. */
export const ANY_UNHELD_NODE: Need = { gpu: 0, cpu: 0, memory: 0, masks: [UNHELD] }

/** Fewest free GPUs first, then CPUs, then memory: packing leaves whole nodes and GPUs free. */
function isTighter(a: Node, b: Node): boolean {
  const [x, y] = [a.offer, b.offer]
  const difference =
    at(x, GPU) - at(y, GPU) || at(x, CPU) - at(y, CPU) || at(x, MEMORY) - at(y, MEMORY)
  return (difference || a.number - b.number) < 0
}

function hasTrait(node: Node, trait: Trait): boolean {
  if ('resource' in trait) return at(node.offer, trait.resource) > 0
  return node.labels.get(trait.label) === trait.value
}

/**
 * A pool's available nodes by what they offer. Work comes in bursts on a few nodes, so those that
 * changed last are looked at directly, and go back into the tree only when others displace them.
 */
export class NodeIndex {
  readonly #nodes: ReadonlySet<Node>
  readonly #tree = new FitTree<Node>()
  readonly #traits: Trait[] = []
  #hot: Node[] = []

  constructor(nodes: ReadonlySet<Node>) {
    this.#nodes = nodes
  }

  touch(node: Node): void {
    if (node.isHot) return
    node.isHot = true
    this.#hot.push(node)
  }

  delete(node: Node): void {
    this.#tree.delete(node.point)
    if (node.isHot) this.#hot = this.#hot.filter((other) => other !== node)
    node.isHot = false
  }

  /** A mask that nodes with any of these traits match; undefined once the bits have run out. */
  maskOf(traits: Trait[]): number | undefined {
    let mask = 0
    for (const trait of traits) {
      const key = JSON.stringify(trait)
      let bit = this.#traits.findIndex((known) => JSON.stringify(known) === key)
      if (bit < 0) {
        if (this.#traits.length === TRAIT_BITS) return undefined
        bit = this.#traits.push(trait) - 1
        for (const node of this.#nodes) if (hasTrait(node, trait)) this.touch(node)
      }
      mask |= 1 << bit
    }
    return mask
  }

  /**
   * The accepted node with the least to offer. `accept` must check the whole fit; `acceptCold` is
   * the same, but also turns down hot nodes, whose place in the tree is out of date.
   */
  tightest(
    need: Need,
    accept: (node: Node) => boolean,
    acceptCold: (node: Node) => boolean,
  ): Node | undefined {
    if (this.#hot.length > HOT_NODES) this.#cool(HOT_NODES / 2)
    let best = this.#tree.least(need, acceptCold)
    for (const node of this.#hot) {
      if (accept(node) && (best === undefined || isTighter(node, best))) best = node
    }
    return best
  }

  /** Visits the nodes that meet the need, in order, until `visit` returns true. */
  scan(
    need: Need,
    from: 'tightest' | 'emptiest',
    visit: (node: Node) => boolean,
  ): Node | undefined {
    this.#cool(0)
    return from === 'tightest' ? this.#tree.least(need, visit) : this.#tree.greatest(need, visit)
  }

  #cool(keep: number): void {
    for (const node of this.#hot.splice(0, this.#hot.length - keep)) {
      node.isHot = false
      const { point, offer } = node
      let traits = node.reservation === undefined && node.claims.length === 0 ? UNHELD : 0
      for (let bit = 0; bit < this.#traits.length; bit++) {
        if (hasTrait(node, this.#traits[bit] as Trait)) traits |= 1 << bit
      }
      const isSame =
        point.cpu === offer[CPU] &&
        point.memory === offer[MEMORY] &&
        point.gpu === offer[GPU] &&
        point.traits === traits
      if (isSame && point.isInTree === node.isAvailable) continue
      this.#tree.delete(point)
      point.moveTo(at(offer, GPU), at(offer, CPU), at(offer, MEMORY))
      point.traits = traits
      if (node.isAvailable) this.#tree.add(point)
    }
  }
}
