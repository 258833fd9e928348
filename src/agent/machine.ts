import { availableParallelism, hostname, networkInterfaces, totalmem } from 'node:os'
import type { NodeRegistration } from '../protocol/nodes.ts'
import type { ResourcesInput } from '../protocol/scalars.ts'
import { type Gpu, listGpus, modelOf } from './gpus.ts'

/** Each replaces what the agent would find. */
export interface Overrides {
  resources: ResourcesInput
  labels: Record<string, string>
  rack?: string | undefined
  address?: string | undefined
}

export interface Machine {
  registration: NodeRegistration
  /** The devices that nvidia-smi knows, and so can be watched. */
  gpuUuids: string[]
}

export async function discover(
  overrides: Overrides,
  note: (text: string) => void,
): Promise<Machine> {
  const wanted = overrides.resources.gpu === undefined ? undefined : Number(overrides.resources.gpu)
  const found = wanted === 0 ? [] : await visibleGpus(note)
  // More than were found are taken on trust, and numbered from 0.
  const gpus = (wanted ?? 0) > found.length ? [] : found.slice(0, wanted)
  const gpuUuids = gpus.map(({ uuid }) => uuid)
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity)
  const registration = {
    resources: {
      cpu: availableParallelism(),
      memory: Math.floor(memoryBytes / 2 ** 20),
      ...(gpus.length > 0 && { gpu: gpus.length }),
      ...overrides.resources,
    },
    labels: { ...gpuLabels(gpus), ...overrides.labels },
    devices: gpus.length > 0 ? gpuUuids : undefined,
    rack: overrides.rack,
    address: overrides.address ?? ownAddress(),
  }
  return { registration, gpuUuids }
}

/** The agent's own CUDA_VISIBLE_DEVICES keeps devices out of the cluster. */
async function visibleGpus(note: (text: string) => void): Promise<Gpu[]> {
  const { gpus, complaint } = await listGpus()
  if (complaint) note(`some GPUs may be missing: ${complaint}`)
  const names = process.env.CUDA_VISIBLE_DEVICES?.split(',').map((name) => name.trim())
  const isNamed = ({ index, uuid }: Gpu, name: string): boolean =>
    name === index || (name.startsWith('GPU-') && uuid.startsWith(name))
  return gpus.filter((gpu) => names?.some((name) => isNamed(gpu, name)) ?? true)
}

function gpuLabels(gpus: Gpu[]): Record<string, string> {
  const distinct = (names: string[]): string => [...new Set(names)].sort().join('+')
  const products = gpus.map(({ product }) => product)
  return gpus.length ? { model: distinct(products.map(modelOf)), product: distinct(products) } : {}
}

function ownAddress(): string {
  const addresses = Object.values(networkInterfaces()).flat()
  return (
    addresses.find((entry) => entry?.family === 'IPv4' && !entry.internal)?.address ?? hostname()
  )
}
