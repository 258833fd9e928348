import { z } from 'zod'
import { Ports, WarningCause } from './apps.ts'
import { Launch } from './asks.ts'
import { LIMITS } from './limits.ts'
import { Counter, Duration, Id, Labels, Resources, ResourcesInput, Time } from './scalars.ts'

const Reason = z.string().max(LIMITS.reasonLength)

export const NodeRegistration = z
  .strictObject({
    resources: ResourcesInput,
    rack: Id.optional(),
    labels: Labels.optional(),
    address: Id.optional(),
    /** One id for each GPU; "0", "1" … if left out. */
    devices: z.array(Id).max(LIMITS.devicesPerNode).optional(),
    /** Tells two machines of one name apart. An agent keeps it across its restarts. */
    instance: Id.optional(),
    version: Id.optional(),
  })
  .meta({ id: 'NodeRegistration' })
export type NodeRegistration = z.infer<typeof NodeRegistration>

export const NodeBatch = z.strictObject({
  nodes: z.array(NodeRegistration.extend({ id: Id })).max(LIMITS.nodesPerCall),
})
export type NodeBatch = z.infer<typeof NodeBatch>

export const NodeCredential = z.object({ id: z.string(), token: z.string() })
export type NodeCredential = z.infer<typeof NodeCredential>

/** Each field that is given replaces the node's own, until it registers again. */
export const NodeChange = z.strictObject({
  resources: ResourcesInput.optional(),
  labels: Labels.optional(),
})
export type NodeChange = z.infer<typeof NodeChange>

/** Without a `timeout`, the node's containers may run to their end. */
export const DrainRequest = z.strictObject({ timeout: Duration.optional() })
export type DrainRequest = z.infer<typeof DrainRequest>

export const ContainerReport = z.strictObject({
  id: Id,
  state: z.enum(['running', 'exited']),
  resources: ResourcesInput.optional(),
  ports: Ports.optional(),
  exitCode: z.int().optional(),
  /** Why it ended, where the node knows better than the exit code. */
  reason: z.enum(['outOfMemory', 'launchFailed', 'nodeLost']).optional(),
  detail: Reason.optional(),
})
export type ContainerReport = z.infer<typeof ContainerReport>

/** What is out of use, and why. `{}` is healthy. */
export const NodeFaults = z.strictObject({
  node: Reason.optional(),
  devices: z
    .array(z.strictObject({ id: Id, reason: Reason }))
    .max(LIMITS.devicesPerNode)
    .optional(),
})
export type NodeFaults = z.infer<typeof NodeFaults>

export const SyncRequest = z
  .strictObject({
    ack: Counter.optional(),
    waitMs: Counter.optional(),
    full: z.boolean().optional(),
    containers: z.array(ContainerReport).max(LIMITS.itemsPerCall).optional(),
    /** Replaces the last report of faults. */
    faults: NodeFaults.optional(),
  })
  .meta({ id: 'SyncRequest' })
export type SyncRequest = z.infer<typeof SyncRequest>

const about = { cursor: z.int(), container: z.string() }

export const NodeEvent = z
  .discriminatedUnion('type', [
    z.object({
      type: z.literal('launch'),
      ...about,
      ...Launch.shape,
      app: z.string(),
      user: z.string(),
      resources: Resources,
      devices: z.array(z.string()).optional(),
      /** A job's task: its index, and its attempt from 1. */
      task: z.object({ index: z.int(), attempt: z.int() }).optional(),
      /** A gang member's rank, and each member's address (or node id) by rank. */
      gang: z.object({ rank: z.int(), peers: z.array(z.string()) }).optional(),
      /** The job named no memory, so it may pass its size while the node has some free. */
      softMemory: z.boolean().optional(),
      /** Only for an app master that runs as a job. */
      appToken: z.string().optional(),
    }),
    z.object({ type: z.literal('resize'), ...about, resources: Resources }),
    z.object({
      type: z.literal('warn'),
      ...about,
      signal: z.string(),
      deadline: Time,
      cause: WarningCause,
    }),
    /** SIGTERM now, and SIGKILL after `graceMs`. */
    z.object({ type: z.literal('stop'), ...about, graceMs: z.int() }),
  ])
  .meta({ id: 'NodeEvent' })
export type NodeEvent = z.infer<typeof NodeEvent>

export const SyncReply = z
  .object({
    cursor: z.int(),
    events: z.array(NodeEvent),
    /** The longest that the node should stay silent. */
    intervalMs: z.int(),
    /** The node was lost, and gets no work until it sends a `full` report. */
    wantsFull: z.boolean().optional(),
  })
  .meta({ id: 'SyncReply' })
export type SyncReply = z.infer<typeof SyncReply>
