import { z } from 'zod'
import { FinishReason, Ports, QueuePath, WarningCause } from './apps.ts'
import { AskStatus } from './asks.ts'
import { NodeFaults } from './nodes.ts'
import { Id, PageQuery, Resources, Time } from './scalars.ts'

const Count = z.int()

export const ClusterSummary = z
  .object({
    capacity: Resources,
    used: Resources,
    reserved: Resources,
    pending: Resources,
    nodes: z.object({ running: Count, draining: Count, drained: Count, lost: Count }),
    apps: z.object({ waiting: Count, running: Count }),
    containers: z.object({ live: Count, pending: Count, reserved: Count }),
    /** Since the cluster was made. */
    totals: z.object({
      appsSubmitted: Count,
      appsSucceeded: Count,
      appsFailed: Count,
      appsKilled: Count,
      grants: Count,
      preemptions: Count,
      rollbacks: Count,
    }),
    pools: z.array(z.object({ name: z.string(), capacity: Resources, used: Resources })),
    createdAt: Time,
  })
  .meta({ id: 'ClusterSummary' })
export type ClusterSummary = z.infer<typeof ClusterSummary>

/** In a `max` or `limit`, an omitted resource is unlimited. */
export const QueueView = z
  .object({
    path: z.string(),
    leaf: z.boolean(),
    /** Made on demand from a template. */
    dynamic: z.boolean(),
    state: z.enum(['open', 'draining', 'stopped']),
    order: z.enum(['fair', 'fifo']),
    weight: z.number(),
    guarantee: Resources,
    max: Resources,
    fairShare: Resources,
    used: Resources,
    reserved: Resources,
    pending: Resources,
    apps: z.object({ waiting: Count, running: Count }),
    containers: Count,
    users: z.array(
      z.object({
        name: z.string(),
        used: Resources,
        reserved: Resources,
        pending: Resources,
        limit: Resources,
      }),
    ),
  })
  .meta({ id: 'Queue' })
export type QueueView = z.infer<typeof QueueView>

/** Amounts are those of one pool: the default pool, unless `pool` names another. */
export const QueueQuery = PageQuery.extend({ pool: Id.optional() })
export type QueueQuery = z.infer<typeof QueueQuery>

export const NodeState = z.enum(['running', 'draining', 'drained', 'lost'])
export type NodeState = z.infer<typeof NodeState>

export const NodeView = z
  .object({
    id: z.string(),
    state: NodeState,
    resources: Resources,
    used: Resources,
    reserved: Resources,
    containers: Count,
    labels: z.record(z.string(), z.string()),
    rack: z.string().optional(),
    pool: z.string().optional(),
    address: z.string().optional(),
    version: z.string().optional(),
    devices: z.array(z.object({ id: z.string(), used: z.number() })).optional(),
    faults: NodeFaults.optional(),
    /** Why a running node gets no new work. */
    unavailable: z.string().optional(),
    drainDeadline: Time.optional(),
    lastSeenAt: Time,
  })
  .meta({ id: 'Node' })
export type NodeView = z.infer<typeof NodeView>

export const NodeQuery = PageQuery.extend({ state: NodeState.optional() })
export type NodeQuery = z.infer<typeof NodeQuery>

/** Every node in columns, for a picture of the whole cluster. `load` is its dominant use in %. */
export const NodeMap = z.object({
  ids: z.array(z.string()),
  states: z.array(NodeState),
  load: z.array(Count),
})
export type NodeMap = z.infer<typeof NodeMap>

export const ContainerView = z
  .object({
    id: z.string(),
    app: z.string(),
    ask: z.string(),
    node: z.string(),
    resources: Resources,
    version: Count,
    state: z.enum(['granted', 'launched', 'running', 'stopping']),
    grantedAt: Time,
    devices: z.array(z.string()).optional(),
    ports: Ports.optional(),
    task: z.object({ index: Count, attempt: Count }).optional(),
    warning: z.object({ deadline: Time, cause: WarningCause }).optional(),
  })
  .meta({ id: 'Container' })
export type ContainerView = z.infer<typeof ContainerView>

export const ContainerQuery = PageQuery.extend({ app: Id.optional(), node: Id.optional() })
export type ContainerQuery = z.infer<typeof ContainerQuery>

export const Blocker = z.object({
  code: z.string(),
  /** The cause, with its numbers. */
  detail: z.string(),
  /** The change that would lift it. */
  remedy: z.string(),
})
export type Blocker = z.infer<typeof Blocker>

export const TaskEnd = z.object({
  index: Count,
  attempt: Count,
  container: z.string(),
  reason: FinishReason,
  exitCode: Count.optional(),
  detail: z.string().optional(),
})
export type TaskEnd = z.infer<typeof TaskEnd>

/** An app is `waiting` while a limit on running apps or an earlier job holds it back. */
export const AppState = z.enum(['waiting', 'running', 'succeeded', 'failed', 'killed'])
export type AppState = z.infer<typeof AppState>

export const AppView = z
  .object({
    id: z.string(),
    name: z.string(),
    queue: z.string(),
    user: z.string(),
    priority: Count,
    askOrder: z.string(),
    state: AppState,
    /** Why it ended, unless it said so itself. */
    detail: z.string().optional(),
    submittedAt: Time,
    /** Its first grant. */
    startedAt: Time.optional(),
    endedAt: Time.optional(),
    used: Resources,
    reserved: Resources,
    pending: Resources,
    containers: Count,
    /** Up to 100, pending ones first. */
    asks: z.array(AskStatus.extend({ resources: Resources, priority: Count })),
    /** The first thing that its most urgent pending ask waits for. */
    blocker: Blocker.optional(),
    job: z
      .object({
        tasks: Count,
        running: Count,
        succeeded: Count,
        failed: Count,
        /** The latest end of an attempt, and the first task that failed for good. */
        lastEnd: TaskEnd.optional(),
        firstFailure: TaskEnd.optional(),
      })
      .optional(),
    /** Rises at each change, so that a caller can wait for the next. */
    revision: Count,
  })
  .meta({ id: 'App' })
export type AppView = z.infer<typeof AppView>

/** Newest first. `live` is waiting or running; `search` looks in the id, name and user. */
export const AppQuery = PageQuery.extend({
  state: z.enum([...AppState.options, 'live']).optional(),
  user: Id.optional(),
  queue: QueuePath.optional(),
  search: Id.optional(),
})
export type AppQuery = z.infer<typeof AppQuery>

const Victim = z.object({ container: z.string(), app: z.string(), queue: z.string() })

export const Explanation = z
  .object({
    asks: z.array(
      z.object({
        id: z.string(),
        pending: Count,
        blockers: z.array(Blocker),
        /** Among the waiting apps of its queue, from 1. */
        placeInLine: Count,
        estimatedStart: Time.optional(),
        /** In a queue that only observes: whom it would preempt. */
        wouldPreempt: z.array(Victim).optional(),
      }),
    ),
  })
  .meta({ id: 'Explanation' })
export type Explanation = z.infer<typeof Explanation>

/** What the first task (or the whole gang) of a job would meet if it were submitted now. */
export const DryRun = z
  .object({
    queue: z.string(),
    resources: Resources,
    nodes: z.array(z.string()),
    wouldPreempt: z.array(Victim),
    blockers: z.array(Blocker),
  })
  .meta({ id: 'DryRun' })
export type DryRun = z.infer<typeof DryRun>

export const Demand = z
  .object({
    /** What more machines would start, by shape. */
    lackingMachines: z.array(
      z.object({
        resources: Resources,
        count: Count,
        pool: z.string().optional(),
        labels: z.record(z.string(), z.union([z.string(), z.array(z.string())])).optional(),
      }),
    ),
    /** What would still wait, for a limit. */
    lackingQuota: z.array(z.object({ queue: z.string(), resources: Resources, count: Count })),
    idleNodes: z.array(z.object({ id: z.string(), since: Time })),
  })
  .meta({ id: 'Demand' })
export type Demand = z.infer<typeof Demand>

export const CheckReport = z.object({ ok: z.boolean(), violations: z.array(z.string()) })
export type CheckReport = z.infer<typeof CheckReport>
