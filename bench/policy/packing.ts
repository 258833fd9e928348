import { toAmount } from '../../src/protocol/units.ts'
import { Rig } from '../core/rig.ts'
import type { Pod, Trace } from '../trace/read.ts'

/** Pods are offered until they have asked for this many times the cluster's GPUs. */
export const OVERLOAD = 1.3
const WHOLE_GPU = 1000

type Size = Record<'cpu' | 'memory' | 'gpu', number>
/** Makes an empty cluster, and returns a function that says whether it placed a pod. */
type Packer = (nodes: Trace['nodes']) => (pod: Pod) => boolean

interface Machine {
  capacity: Size
  free: Size
  gpus: number[]
  model: string | undefined
}

function sizeOf(resources: Record<string, number | string> = {}): Size {
  const amount = (name: string): number => toAmount(name, resources[name] ?? 0)
  return { cpu: amount('cpu'), memory: amount('memory'), gpu: amount('gpu') }
}

/** The trace shuffled, again and again, until it overloads the cluster. */
export function shuffledPods({ nodes, pods }: Trace, seed: number): Pod[] {
  if (totalGpus(nodes) === 0 || totalGpus(pods.map(({ ask }) => ask)) === 0) {
    throw new Error('both the nodes and the pods must have some GPUs')
  }
  let state = seed
  const random = (): number => (state = (state * 48_271) % 2_147_483_647)
  const offered: Pod[] = []
  for (let left = OVERLOAD * totalGpus(nodes); ; ) {
    const keyed = pods.map((pod) => ({ pod, key: random() }))
    for (const { pod } of keyed.sort((a, b) => a.key - b.key)) {
      if (left <= 0) return offered
      left -= sizeOf(pod.ask.resources).gpu
      offered.push(pod)
    }
  }
}

function totalGpus(all: Pick<Pod['ask'], 'resources'>[]): number {
  return all.reduce((sum, { resources }) => sum + sizeOf(resources).gpu, 0)
}

/** The share of the cluster's GPUs that the packer has allocated in the end. */
export function allocatedShare(packer: Packer, { nodes }: Trace, pods: Pod[]): number {
  return totalGpus(pods.filter(packer(nodes)).map(({ ask }) => ask)) / totalGpus(nodes)
}

function heddle(nodes: Trace['nodes']): (pod: Pod) => boolean {
  const rig = new Rig({})
  rig.addNodes(nodes.length, (index) => nodes[index] ?? {})
  return ({ ask: { id, ...ask } }) => {
    const master = rig.ask(rig.submit('default'), ask, id)
    if (master.held.length > 0) return true
    rig.run({ type: 'finishApp', app: master.id, status: 'failed' })
    return false
  }
}

/** Takes the machine with the least score, and on it the fullest GPUs that have room. */
function byScore(score: (machine: Machine, size: Size) => number): Packer {
  return (nodes) => {
    const machines = nodes.map(({ resources, labels }): Machine => {
      const capacity = sizeOf(resources)
      const gpus = Array.from({ length: capacity.gpu / WHOLE_GPU }, () => WHOLE_GPU)
      return { capacity, free: { ...capacity }, gpus, model: labels?.model }
    })
    return ({ ask }) => {
      const size = sizeOf(ask.resources)
      const models = ask.labels && [ask.labels.model].flat()
      const [each, count] = [Math.min(size.gpu, WHOLE_GPU), Math.ceil(size.gpu / WHOLE_GPU)]
      const fits = ({ free, gpus, model }: Machine): boolean =>
        free.cpu >= size.cpu &&
        free.memory >= size.memory &&
        (models?.includes(model) ?? true) &&
        (count === 0 || (gpus.at(-count) ?? 0) >= each)
      const roomy = machines.filter(fits)
      if (roomy.length === 0) return false
      const { free, gpus } = roomy.reduce((a, b) => (score(b, size) < score(a, size) ? b : a))
      for (const name of ['cpu', 'memory', 'gpu'] as const) free[name] -= size[name]
      const first = gpus.findIndex((left) => left >= each)
      for (let i = first; i < first + count; i++) gpus[i] = (gpus[i] as number) - each
      gpus.sort((a, b) => a - b)
      return true
    }
  }
}

/** The mean part of each of its resources that the machine would have left. */
function leftOver({ capacity, free }: Machine, size: Size): number {
  const left = (name: keyof Size): number => (free[name] - size[name]) / (capacity[name] || 1)
  return (left('cpu') + left('memory') + left('gpu')) / (capacity.gpu > 0 ? 3 : 2)
}

export const PACKERS = {
  Heddle: heddle,
  'First fit': byScore(() => 0),
  'Best fit, by all resources': byScore(leftOver),
  'Best fit, by GPUs': byScore(({ free }) => free.gpu),
  Spreading: byScore((machine, size) => -leftOver(machine, size)),
} satisfies Record<string, Packer>
