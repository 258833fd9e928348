import { execFile } from 'node:child_process'

export interface Gpu {
  index: string
  /** CUDA's numbers shift when a device fails, so tasks are given this. */
  uuid: string
  product: string
  fault: string | undefined
}

interface Listing {
  gpus: Gpu[]
  /** What nvidia-smi said besides, if it failed. */
  complaint: string | undefined
}

const QUERY = [
  '--query-gpu=index,uuid,name,pstate,ecc.errors.uncorrected.volatile.total',
  '--format=csv,noheader',
]
const ANSWER_WITHIN_MS = 30_000

/** Empty on a machine without nvidia-smi. */
export function listGpus(...options: string[]): Promise<Listing> {
  // On a hung driver nvidia-smi cannot be killed; a signal, unlike a timeout, does not wait for that.
  const signal = AbortSignal.timeout(ANSWER_WITHIN_MS)
  return new Promise((resolve) => {
    execFile('nvidia-smi', [...QUERY, ...options], { signal }, (error, stdout, stderr) => {
      const lines = `${stdout}\n${stderr}`.split('\n').map((line) => line.trim())
      const gpus = lines.flatMap((line) => readGpu(line) ?? [])
      const said = lines.find((line) => line && !readGpu(line))
      const hasFailed = error && error.code !== 'ENOENT'
      const silence = signal.aborted ? 'nvidia-smi does not answer' : 'nvidia-smi failed'
      resolve({ gpus, complaint: said ?? (hasFailed ? silence : undefined) })
    })
  })
}

function readGpu(line: string): Gpu | undefined {
  const [index = '', uuid = '', product = '', , errors] = line.split(/\s*,\s*/)
  if (!/^\d+$/.test(index) || !uuid.startsWith('GPU-')) return undefined
  const state = /\[(GPU requires reset|GPU is lost|Unknown Error)\]/i.exec(line)?.[1]
  const fault = state ?? (Number(errors) > 0 ? `${errors} uncorrected memory errors` : undefined)
  return { index, uuid, product, fault }
}

/** Those of the devices that have failed, each with its reason. */
export async function failedGpus(uuids: string[]): Promise<{ id: string; reason: string }[]> {
  const all = await listGpus()
  const verdicts = uuids.map(async (id) => {
    // With some drivers one lost device fails the whole listing, so the others are asked alone.
    const isListed = all.gpus.some(({ uuid }) => uuid === id)
    const { gpus, complaint } = isListed ? all : await listGpus(`--id=${id}`)
    const gpu = gpus.find(({ uuid }) => uuid === id)
    const reason = gpu ? gpu.fault : (complaint ?? 'nvidia-smi no longer lists it')
    return reason ? [{ id, reason: reason.slice(0, 1024) }] : []
  })
  return (await Promise.all(verdicts)).flat()
}

/** `NVIDIA A100-SXM4-80GB` is an `a100`, and `NVIDIA GeForce RTX 2080 Ti` an `rtx-2080-ti`. */
export function modelOf(product: string): string {
  const words = product
    .toLowerCase()
    .replace(/\b(?:nvidia|tesla|geforce|quadro)\b/g, '')
    .trim()
  const model = /^.*?\d\w*(?: (?:ti|super|ada)\b)*/.exec(words)?.[0] ?? words
  return model.replace(/\s+/g, '-')
}
