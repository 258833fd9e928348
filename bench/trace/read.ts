import { readFileSync } from 'node:fs'
import Papa from 'papaparse'
import { z } from 'zod'
import type { AskInput } from '../../src/protocol/asks.ts'
import type { NodeBatch } from '../../src/protocol/nodes.ts'
import { describeIssues } from '../../src/protocol/problems.ts'
import { NAME_PATTERN, NAME_RULE } from '../../src/protocol/scalars.ts'

const Text = z.string('the column is missing')
const Name = Text.min(1, 'must not be empty')
// "12.000" is refused, since it is twelve in some places and twelve thousand in others.
const Whole = Text.regex(/^\d+(\.0|(\.\d+)?e\+?\d+)?$/i, 'must be a whole number, in digits')
  .transform(Number)
  .pipe(z.int())

const NodeRow = z.object({
  sn: Name,
  cpu_milli: Whole,
  memory_mib: Whole,
  gpu: Whole,
  model: Text.optional(),
})

const PodRow = z
  .object({
    name: Name,
    cpu_milli: Whole,
    memory_mib: Whole,
    num_gpu: Whole,
    gpu_milli: Whole,
    gpu_spec: Text.optional(),
    qos: Text.regex(NAME_PATTERN, NAME_RULE),
    creation_time: Whole,
    deletion_time: Whole,
  })
  .refine((row) => row.deletion_time >= row.creation_time, 'deletion_time is before creation_time')

export interface Pod {
  queue: string
  ask: AskInput
  createdAtSeconds: number
  deletedAtSeconds: number
}

export interface Trace {
  nodes: NodeBatch['nodes']
  pods: Pod[]
}

function readRows<Row>(path: string, schema: z.ZodType<Row>, key: keyof Row & string): Row[] {
  const text = readFileSync(path, 'utf8').replace(/\r\n?/g, '\n')
  const {
    data: records,
    errors,
    meta,
  } = Papa.parse(text, {
    header: true,
    skipEmptyLines: 'greedy',
    transformHeader: (name) => name.trim().toLowerCase(),
    transform: (value) => value.trim(),
  })
  const fault = (index: number, cause: string): Error =>
    new Error(`${path}, row ${index + 1} below the header: ${cause}`)
  if (records.length === 0) throw new Error(`${path} has no rows`)
  if (!meta.fields?.includes(key)) {
    throw new Error(`${path}: the first line must be the header, with a column "${key}"`)
  }
  if (errors[0]) throw fault(errors[0].row ?? 0, errors[0].message)
  const keys = new Set<unknown>()
  return records.map((record, index) => {
    const { data: row, error } = schema.safeParse(record)
    if (error) throw fault(index, describeIssues(error))
    if (keys.has(row[key])) throw fault(index, `${row[key]} is listed twice`)
    keys.add(row[key])
    return row
  })
}

/** Reads the node and pod lists of Alibaba's cluster-trace-gpu-v2023. */
export function readTrace(nodesPath: string, podsPath: string): Trace {
  const nodes = readRows(nodesPath, NodeRow, 'sn').map((row) => ({
    id: row.sn,
    resources: { cpu: row.cpu_milli / 1000, memory: row.memory_mib, gpu: row.gpu },
    ...(row.model && { labels: { model: row.model } }),
  }))
  const pods = readRows(podsPath, PodRow, 'name').map((row) => ({
    queue: row.qos,
    ask: {
      id: row.name,
      count: 1,
      resources: {
        cpu: row.cpu_milli / 1000,
        memory: row.memory_mib,
        // The trace gives a fraction only for a pod that wants one GPU.
        gpu: row.num_gpu === 1 ? row.gpu_milli / 1000 : row.num_gpu,
      },
      ...(row.gpu_spec && { labels: { model: row.gpu_spec.split('|') } }),
    },
    createdAtSeconds: row.creation_time,
    deletedAtSeconds: row.deletion_time,
  }))
  return { nodes, pods }
}
