import type { Node } from '../state/node.ts'
import { type Amounts, at, CPU, GPU, MEMORY, NOTHING } from '../state/vector.ts'
import type { Shape } from './shapes.ts'

/** Of the fullest nodes with room, this many are weighed for a container with GPUs. */
const CANDIDATES = 64

/** GPUs left free after `taken`, that work like `typical` would lack the CPUs or memory to use. */
function stranded({ free }: Node, taken: Amounts, typical: Amounts): number {
  const gpus = at(free, GPU) - at(taken, GPU)
  const usableBy = (i: number): number =>
    at(typical, i) > 0 ? ((at(free, i) - at(taken, i)) * at(typical, GPU)) / at(typical, i) : gpus
  return Math.max(0, gpus - Math.min(usableBy(CPU), usableBy(MEMORY)))
}

/**
 * The node on which a container with GPUs strands the fewest others; of equals, the fullest.
 * What a GPU needs beside it is judged by the work that holds GPUs now.
 */
export function leastStranding({ pool, need, size, accept }: Shape): Node | undefined {
  let best: Node | undefined
  let [bestCost, weighed] = [Infinity, 0]
  pool.index.scan(need, 'tightest', (node) => {
    if (!accept(node)) return false
    // Whole thousandths, so that an error in the last bits does not break a tie.
    const cost = Math.round(
      stranded(node, size.amounts, pool.gpuWork) - stranded(node, NOTHING, pool.gpuWork),
    )
    if (cost < bestCost) [best, bestCost] = [node, cost]
    return ++weighed === CANDIDATES
  })
  return best
}
