import { z } from 'zod'
import { AskInput, AskStatus, AskTerms, Launch } from './asks.ts'
import { LIMITS } from './limits.ts'
import { Counter, Duration, Id, Priority, Resources, ResourcesInput, Time } from './scalars.ts'

export const QueuePath = z.string().min(1).max(4200)

/**
 * Work that the service masters. With `master`, the one task is an app master: it is handed the
 * app's token, and is restarted with the app's other containers kept.
 */
export const Job = AskTerms.extend({
  launch: Launch,
  /** The queue's `defaults` fill in the rest. */
  resources: ResourcesInput.optional(),
  /** Tasks, indexed from 0. With `gang`, the members. */
  tasks: z.int().min(1).max(LIMITS.jobTasks).optional(),
  /** The most tasks to run at once. */
  parallel: z.int().min(1).optional(),
  /** For each task. Preemption, drains and node loss use none. */
  retries: Counter.max(LIMITS.jobRetries).optional(),
  /** Before the first retry; it doubles each time. */
  retryDelay: Duration.optional(),
  /** Apps that must succeed first. If one does not, the job fails. */
  after: z.array(Id).max(LIMITS.jobPredecessors).optional(),
}).meta({ id: 'Job' })
export type Job = z.infer<typeof Job>

export const SubmitRequest = z
  .strictObject({
    name: Id,
    queue: QueuePath.optional(),
    user: Id.optional(),
    priority: Priority.optional(),
    /** `flexible` (default), `strict` or `weighted`. */
    askOrder: Id.optional(),
    job: Job.optional(),
  })
  .meta({ id: 'SubmitRequest' })
export type SubmitRequest = z.infer<typeof SubmitRequest>

export const SubmitReply = z.object({ id: z.string(), queue: z.string(), token: z.string() })
export type SubmitReply = z.infer<typeof SubmitReply>

export const AttachReply = z.object({
  token: z.string(),
  seq: z.int(),
  /** The last cursor acknowledged: later events are still to be heard. */
  cursor: z.int(),
  asks: z.array(AskStatus),
})
export type AttachReply = z.infer<typeof AttachReply>

export const FinishRequest = z.strictObject({ status: z.enum(['succeeded', 'failed']) })
export type FinishRequest = z.infer<typeof FinishRequest>

export const AppChange = z.strictObject({
  queue: QueuePath.optional(),
  priority: Priority.optional(),
})
export type AppChange = z.infer<typeof AppChange>

function batch<T extends z.ZodType>(item: T): z.ZodOptional<z.ZodArray<T>> {
  return z.array(item).max(LIMITS.itemsPerCall).optional()
}

export const AllocateRequest = z
  .strictObject({
    seq: Counter.optional(),
    ack: Counter.optional(),
    waitMs: Counter.optional(),
    asks: batch(AskInput),
    launch: batch(Launch.extend({ container: Id })),
    release: batch(Id),
    resize: batch(z.strictObject({ container: Id, version: Counter, resources: ResourcesInput })),
    redeem: batch(Id),
    avoidNodes: batch(Id),
  })
  .meta({ id: 'AllocateRequest' })
export type AllocateRequest = z.infer<typeof AllocateRequest>

export const FinishReason = z.enum([
  'exited',
  'released',
  'preempted',
  'expired',
  'nodeLost',
  'killed',
  'drained',
  'timeLimit',
  'gangFailed',
  'outOfMemory',
  'launchFailed',
])
export type FinishReason = z.infer<typeof FinishReason>

export const WarningCause = z.enum(['preemption', 'drain', 'timeLimit'])
export type WarningCause = z.infer<typeof WarningCause>

export const RejectionCode = z.enum([
  'askChanged',
  'tooLarge',
  'unknownContainer',
  'containerEnding',
  'alreadyLaunched',
  'staleVersion',
  'invalidResize',
  'tokenExpired',
  'tokenUsed',
  'tokenUnknown',
])
export type RejectionCode = z.infer<typeof RejectionCode>

export const Ports = z.record(z.string().max(64), z.int().min(0).max(65_535))

const about = { cursor: z.int(), container: z.string() }
const size = { resources: Resources, version: z.int() }

export const AppEvent = z
  .discriminatedUnion('type', [
    z.object({
      type: z.literal('granted'),
      ...about,
      ask: z.string(),
      node: z.string(),
      ...size,
      address: z.string().optional(),
      devices: z.array(z.string()).optional(),
    }),
    z.object({ type: z.literal('started'), ...about, ports: Ports.optional() }),
    z.object({
      type: z.literal('resized'),
      ...about,
      ...size,
      token: z.string().optional(),
      expiresAt: Time.optional(),
    }),
    z.object({ type: z.literal('rolledBack'), ...about, ...size }),
    z.object({ type: z.literal('preempting'), ...about, deadline: Time, cause: WarningCause }),
    z.object({ type: z.literal('spared'), ...about }),
    z.object({
      type: z.literal('finished'),
      ...about,
      /** A master that attaches after the container has ended can learn it nowhere else. */
      ask: z.string(),
      reason: FinishReason,
      exitCode: z.int().optional(),
      detail: z.string().optional(),
    }),
    z.object({
      type: z.literal('rejected'),
      cursor: z.int(),
      code: RejectionCode,
      detail: z.string(),
      container: z.string().optional(),
      ask: z.string().optional(),
    }),
  ])
  .meta({ id: 'AppEvent' })
export type AppEvent = z.infer<typeof AppEvent>

export const AllocateReply = z
  .object({
    seq: z.int(),
    /** Of the last event in this reply, or the last acknowledged. */
    cursor: z.int(),
    events: z.array(AppEvent),
    asks: z.array(AskStatus),
    headroom: Resources,
    /** The longest that the app master should stay silent. */
    intervalMs: z.int(),
  })
  .meta({ id: 'AllocateReply' })
export type AllocateReply = z.infer<typeof AllocateReply>
