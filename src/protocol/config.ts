import { z } from 'zod'
import { LIMITS } from './limits.ts'
import {
  ANY_KEY,
  Counter,
  Duration,
  dictionary,
  Id,
  NAME_PATTERN,
  NAME_RULE,
  Portion,
  ResourcesInput,
} from './scalars.ts'
import { suggestion } from './suggestion.ts'

const MOST_UNKNOWN_NAMED = 5
/** The names in every block, to tell a misplaced setting from a misspelt one. */
const allSettings = new Set<string>()

/** Settings that stand together. Any other is refused by name, with the likely mend. */
function block<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const names = Object.keys(shape)
  for (const name of names) allSettings.add(name)
  const describe = (name: string): string => {
    const hint = suggestion(name, names)
    if (!hint && allSettings.has(name)) return `misplaced setting "${name}"; check its indentation`
    return `unknown setting ${JSON.stringify(name.slice(0, 64))}${hint}`
  }
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.slice(0, MOST_UNKNOWN_NAMED).map(describe).join('; ')
        : undefined,
  })
}

const Weight = z.number().min(0).max(1e9)
const Percent = z.number().min(0).max(100)
const Names = z.array(Id).max(LIMITS.aclNames)
const BY_USER = { ...ANY_KEY, most: 10_000 }
const BY_POOL = { pattern: NAME_PATTERN, rule: NAME_RULE, most: LIMITS.pools }
const BY_QUEUE = { pattern: NAME_PATTERN, rule: NAME_RULE, most: LIMITS.queues }

/** `{}` is nobody, and the user `*` is everybody. */
const People = block({ users: Names.optional(), groups: Names.optional() })
export type People = z.infer<typeof People>

const UserLimit = block({
  /** Times the queue's guarantee. */
  factor: z.number().positive().max(1e9).optional(),
  /** Of the queue's fair share, while another user waits. */
  minPercent: Percent.optional(),
  max: ResourcesInput.optional(),
  /** Scales a user's `factor` and part of the fair share. */
  weights: dictionary(Weight.positive(), BY_USER).optional(),
})

/** Inherited field by field. A claimant's queue gives `mode` and `after`; a victim's, the rest. */
const Preemption = block({
  mode: z.enum(['off', 'guarantee', 'fair']).optional(),
  /** Only report what would be preempted. */
  observe: z.boolean().optional(),
  after: Duration.optional(),
  grace: Duration.optional(),
  /** The longest grace that an ask may choose. */
  maxGrace: Duration.optional(),
  /** A container is safe for this long after its grant. */
  minRuntime: Duration.optional(),
  /** False keeps the whole subtree safe. */
  preemptible: z.boolean().optional(),
})

/** What a job gets where it names nothing. */
const JobDefaults = block({
  resources: ResourcesInput.optional(),
  perGpu: ResourcesInput.optional(),
  maxRuntime: Duration.optional(),
})

/** Settings that root has too. */
const common = {
  /** Inherited. */
  order: z.enum(['fair', 'fifo']).optional(),
  /** Its children's percentage guarantees are of what their absolute siblings leave. */
  absoluteFirst: z.boolean().optional(),
  /** Inherited, and applied in each leaf. */
  userLimit: UserLimit.optional(),
  /** A submitter must pass every `submit` list on the path; any `administer` list suffices. */
  acl: block({ submit: People.optional(), administer: People.optional() }).optional(),
  /** A stopped queue takes no new apps in its subtree, and is draining until it is empty. */
  state: z.enum(['open', 'stopped']).optional(),
  /** In the whole subtree; further apps wait. */
  maxRunningApps: Counter.optional(),
  maxRunningAppsPerUser: Counter.optional(),
  /** Inherited: the part of a leaf's maximum that app masters may hold. Default 50. */
  maxMasterPercent: Percent.optional(),
  /** Inherited. */
  maxContainer: ResourcesInput.optional(),
  /** Inherited: apps are killed this long after they were submitted. */
  maxLifetime: Duration.optional(),
  /** Inherited field by field. */
  defaults: JobDefaults.optional(),
  preemption: Preemption.optional(),
}

const QueueSettings = block({
  guarantee: Portion.optional(),
  max: Portion.optional(),
  weight: Weight.optional(),
  /** Inherited: the pool of asks that name none. */
  pool: Id.optional(),
  /** The guarantee and maximum in each named pool. Those above hold in the default pool. */
  pools: dictionary(
    block({ guarantee: Portion.optional(), max: Portion.optional() }),
    BY_POOL,
  ).optional(),
  ...common,
})

export interface QueueConfig extends z.infer<typeof QueueSettings> {
  queues?: Record<string, QueueConfig> | undefined
  /** Children are made from this on demand, and removed when empty. It may hold a template. */
  template?: QueueConfig | undefined
}

// YAML reads a queue with no settings as null.
export const QueueConfig: z.ZodType<QueueConfig> = z
  .lazy(() =>
    z.preprocess((value) => value ?? {}, block({ ...QueueSettings.shape, ...children() })),
  )
  .meta({ id: 'QueueConfig', type: 'object' })

function children() {
  return { queues: dictionary(QueueConfig, BY_QUEUE).optional(), template: QueueConfig.optional() }
}

/**
 * The first rule that matches and gives a usable leaf places the app; with none, it goes to
 * `default`. An app that names its queue meets only the rules that `override`.
 */
export const PlacementRule = block({
  /** Patterns, in which `*` is any text. */
  user: Id.optional(),
  group: Id.optional(),
  name: Id.optional(),
  /** A path that may hold `{user}`, `{group}`, `{secondaryGroup}`, `{name}` or `{queue}`. */
  queue: z.string().min(1).max(1024).optional(),
  /** False passes on to the next rule where the queue would have to be made from a template. */
  create: z.boolean().optional(),
  reject: z.literal(true).optional(),
  override: z.boolean().optional(),
}).refine((rule) => (rule.queue === undefined) !== (rule.reject === undefined), {
  error: 'give either "queue" or "reject"',
})
export type PlacementRule = z.infer<typeof PlacementRule>

export const ClusterConfig = block({
  ...children(),
  ...common,
  /** Caps all queues together, in the default pool. */
  max: Portion.optional(),
  /**
   * A node whose label `pool` names one of these serves only asks with that label, unless the
   * pool is `shared`: then it lends idle room to asks of the default pool.
   */
  pools: dictionary(block({ shared: z.boolean().optional() }), BY_POOL).optional(),
  placement: z.array(PlacementRule).max(LIMITS.placementRules).optional(),
  /** Overrides the root's `maxRunningAppsPerUser`. */
  users: dictionary(block({ maxRunningApps: Counter }), BY_USER).optional(),
  timeouts: block({
    node: Duration.optional(),
    app: Duration.optional(),
    launch: Duration.optional(),
    resize: Duration.optional(),
  }).optional(),
  reservations: block({
    after: Duration.optional(),
    maxNodesPercent: Percent.optional(),
  }).optional(),
  /** How long an ask holds out for its preferred nodes, and then for their racks. */
  locality: block({ nodeDelay: Duration.optional(), rackDelay: Duration.optional() }).optional(),
  /** Makes past use count in the order of queues and users, fading by half in this time. */
  halfLife: Duration.optional(),
  /** Sizes are rounded up to multiples of these. */
  roundTo: ResourcesInput.optional(),
}).meta({ id: 'ClusterConfig' })
export type ClusterConfig = z.infer<typeof ClusterConfig>

export const CONFIG_DEFAULTS = {
  timeouts: { node: '2m', app: '10m', launch: '10m', resize: '10m' },
  reservations: { after: '2s', maxNodesPercent: 10 },
  preemption: { mode: 'guarantee', after: '30s', grace: '15s', maxGrace: '5m', minRuntime: '0s' },
  locality: { nodeDelay: '3s', rackDelay: '3s' },
  maxMasterPercent: 50,
  job: { resources: { memory: 512, cpu: 1 }, lostAfter: '1h', retryDelay: '1s' },
} as const
