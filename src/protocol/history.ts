import { z } from 'zod'
import { FinishReason, QueuePath, WarningCause } from './apps.ts'
import { AskTerms } from './asks.ts'
import {
  CURSOR_RULE,
  Duration,
  Id,
  listOf,
  NumberedPageQuery,
  PageQuery,
  QueryCounter,
  Resources,
  Time,
} from './scalars.ts'
import { AppState } from './views.ts'

const Count = z.int()

/** Some of the options, joined by commas. */
function someOf({ options }: { options: readonly string[] }): z.ZodString {
  const choices = `${options.join(', ')}, joined by commas`
  return z
    .string()
    .refine(
      (text) => text.split(',').every((one) => options.includes(one)),
      `expected some of ${choices}`,
    )
    .describe(`Some of ${choices}.`)
}

export const ClusterEventType = z.enum([
  'granted',
  'started',
  'resized',
  'rolledBack',
  'preempting',
  'spared',
  'finished',
  'withdrawn',
  'appSubmitted',
  'appAdmitted',
  'appMoved',
  'appEnded',
  'nodeJoined',
  'nodeChanged',
  'nodeDraining',
  'nodeRestored',
  'nodeLost',
  'nodeRemoved',
])
export type ClusterEventType = z.infer<typeof ClusterEventType>

export const ClusterEvent = z
  .object({
    /** Rises by one with each event of the cluster. */
    cursor: Count,
    at: Time,
    type: ClusterEventType,
    app: z.string().optional(),
    /** The app's name, queue and user at the time. */
    name: z.string().optional(),
    queue: z.string().optional(),
    user: z.string().optional(),
    container: z.string().optional(),
    ask: z.string().optional(),
    node: z.string().optional(),
    /** The container's size, or the node's. */
    resources: Resources.optional(),
    /** `withdrawn`: the containers that the ask no longer waits for. */
    count: Count.optional(),
    /** `granted` and `withdrawn`: how long the ask had waited. */
    waitedMs: z.number().optional(),
    /** `finished`: since the grant. */
    heldMs: z.number().optional(),
    reason: FinishReason.optional(),
    exitCode: Count.optional(),
    cause: WarningCause.optional(),
    /** `appEnded`: how. */
    state: AppState.optional(),
  })
  .meta({ id: 'ClusterEvent' })
export type ClusterEvent = z.infer<typeof ClusterEvent>

/**
 * `GET /events`, oldest first. Without a `cursor`, the latest `limit` events; with one, those after
 * it, waiting up to `waitMs` for the first. Cursor 0 gives all that is kept.
 */
export const EventQuery = NumberedPageQuery.extend({
  waitMs: QueryCounter.optional().describe(
    'With a cursor and nothing after it, wait up to this long for an event.',
  ),
  app: Id.optional(),
  node: Id.optional(),
  user: Id.optional(),
  queue: QueuePath.optional().describe('With its subtree.'),
  type: someOf(ClusterEventType).optional(),
})
export type EventQuery = z.infer<typeof EventQuery>

export const EventPage = z.object({
  items: z.array(ClusterEvent),
  /** Where to go on. The stream has no last page, and a filtered page may be empty. */
  next: z.string(),
  /** Whether `next` is the newest event. */
  caughtUp: z.boolean(),
  /** Events after the `cursor` that were pruned before they were read. */
  missed: Count,
})
export type EventPage = z.infer<typeof EventPage>

/** `GET /apps/{app}/timeline` lists these, newest first. */
export const ContainerTimeline = z
  .object({
    id: z.string(),
    ask: z.string(),
    node: z.string(),
    /** As granted. */
    resources: Resources,
    askedAt: Time,
    grantedAt: Time,
    changes: z.array(
      z.object({
        at: Time,
        type: z.enum(['started', 'resized', 'rolledBack', 'preempting', 'spared']),
        resources: Resources.optional(),
        cause: WarningCause.optional(),
      }),
    ),
    endedAt: Time.optional(),
    reason: FinishReason.optional(),
    exitCode: Count.optional(),
  })
  .meta({ id: 'ContainerTimeline' })
export type ContainerTimeline = z.infer<typeof ContainerTimeline>

const AskRecord = z.object({
  app: z.string(),
  name: z.string(),
  queue: z.string(),
  user: z.string(),
  /** The app's. */
  priority: Count,
  /** When the app was submitted. */
  submittedAt: Time,
  ask: z.string(),
  askPriority: Count,
  ...AskTerms.pick({ gang: true, master: true, labels: true }).shape,
  maxRuntimeMs: z.number().optional(),
  resources: Resources,
  askedAt: Time,
  /** Left out while it still runs or waits. */
  endedAt: Time.optional(),
})

export const ContainerRecord = AskRecord.extend({
  container: z.string(),
  node: z.string(),
  grantedAt: Time,
  reason: FinishReason.optional(),
  exitCode: Count.optional(),
}).meta({ id: 'ContainerRecord' })
export type ContainerRecord = z.infer<typeof ContainerRecord>

/** `count` containers that an ask waits for, or stopped waiting for at `endedAt`. */
export const UngrantedRecord = AskRecord.extend({ count: Count }).meta({ id: 'UngrantedRecord' })
export type UngrantedRecord = z.infer<typeof UngrantedRecord>

/**
 * `GET /history` lists these: those that ended at or after `since`, in the order of their ends, then
 * the containers that still run, then the asks that still wait. A page may be short and not the last.
 */
export const WorkRecord = z.union([ContainerRecord, UngrantedRecord]).meta({ id: 'WorkRecord' })
export type WorkRecord = z.infer<typeof WorkRecord>

export const WorkQuery = PageQuery.extend({
  cursor: z
    .string()
    .regex(/^[ac]?\d{1,15}$/, CURSOR_RULE)
    .optional(),
  since: QueryCounter.optional().describe('Epoch milliseconds.'),
})
export type WorkQuery = z.infer<typeof WorkQuery>

/** `GET /audit` lists these, newest first. */
export const AuditEntry = z
  .object({
    id: z.string(),
    at: Time,
    /** The token's user, or else its role. */
    by: z.string(),
    /** The token's id. */
    token: z.string().optional(),
    /** Such as `configure`, `killApp` or `drainNode`. */
    action: z.string(),
    /** The app, node, token or user acted on. */
    target: z.string().optional(),
    /** What changed. */
    detail: z.string().optional(),
    requestId: z.string().optional(),
  })
  .meta({ id: 'AuditEntry' })
export type AuditEntry = z.infer<typeof AuditEntry>

export const AuditQuery = NumberedPageQuery.extend({
  by: Id.optional(),
  target: Id.optional(),
})
export type AuditQuery = z.infer<typeof AuditQuery>

export const UsageDimension = z.enum(['day', 'queue', 'user', 'app', 'model'])
export type UsageDimension = z.infer<typeof UsageDimension>

const Day = z.iso.date('expected a day such as 2027-01-31')

/** `GET /usage`. Days are UTC. The default `by` is `queue,user`. */
export const UsageQuery = z.object({
  from: Day.optional().describe('The first day; by default 30 days are reported.'),
  to: Day.optional().describe('The last day; by default today.'),
  by: someOf(UsageDimension).optional(),
  queue: QueuePath.optional().describe('With its subtree.'),
  user: Id.optional(),
  format: z.enum(['json', 'csv']).optional(),
})
export type UsageQuery = z.infer<typeof UsageQuery>

/** Has the dimensions asked for. An empty `app` sums the smallest apps of very busy days. */
export const UsageLine = z
  .object({
    day: z.string().optional(),
    queue: z.string().optional(),
    user: z.string().optional(),
    app: z.string().optional(),
    /** The app's name. */
    name: z.string().optional(),
    /** The node's `model` label; empty for work without GPUs. */
    model: z.string().optional(),
    /** Resource-hours, with memory in MiB-hours. */
    hours: Resources,
  })
  .meta({ id: 'UsageLine' })
export type UsageLine = z.infer<typeof UsageLine>

/** All in one page. */
export const UsageReport = listOf(UsageLine).extend({
  from: z.string(),
  to: z.string(),
  by: z.array(UsageDimension),
})
export type UsageReport = z.infer<typeof UsageReport>

export const SampleQuery = z.object({
  span: Duration.optional().describe('How far back: 1h by default, 30d at most.'),
})
export type SampleQuery = z.infer<typeof SampleQuery>

const Series = z.array(z.number())
const ByResource = z.record(z.string(), Series)
const Waits = z.array(z.number().nullable())

/** Columns with one entry for each step, which starts at `at`. Amounts are means over the step. */
export const Samples = z
  .object({
    stepMs: Count,
    at: z.array(Time),
    capacity: ByResource,
    used: ByResource,
    reserved: ByResource,
    pending: ByResource,
    liveContainers: Series,
    pendingContainers: Series,
    grants: Series,
    /** Of the step's grants, to within a fifth; null where there were none. */
    waitMedianMs: Waits,
    waitP95Ms: Waits,
  })
  .meta({ id: 'Samples' })
export type Samples = z.infer<typeof Samples>
