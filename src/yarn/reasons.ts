import type { Verdict } from './notes.ts'

/** Why a setting that YARN knows is not carried over. A name that ends in a dot is a prefix. */
export type Reasons = [names: string[], ...verdict: Verdict][]

export function findVerdict(reasons: Reasons, name: string): Verdict | undefined {
  const matches = (known: string): boolean =>
    known.endsWith('.') ? name.startsWith(known) : name === known
  const row = reasons.find(([names]) => names.some(matches))
  return row && [row[1], row[2]]
}

export function namesIn(reasons: Reasons): string[] {
  return reasons.flatMap(([names]) => names).filter((name) => !name.endsWith('.'))
}

function under(prefix: string, names: string): string[] {
  return names.split(/\s+/).map((name) => prefix + name)
}

function list(names: string): string[] {
  return under('', names)
}

const EVENTS = 'Heddle schedules when something changes, not on heartbeats or timers'
const LOCALITY = 'Heddle waits for preferred nodes by time, not by missed offers: see "locality"'
const RESERVING = 'Heddle reserves nodes for large asks by its own rules: see "reservations"'
const ADVANCE = 'Heddle has no advance reservations'
const SIZE_WEIGHT = 'apps of one priority share equally, whatever their size'
const PREEMPTION = 'Heddle preempts for one ask at a time, and only what lets that ask start'
const PRIORITY = 'an app has the priority that it is submitted with, 0 by default'
const REMOVED_WHEN_EMPTY = 'a queue made on demand is removed when it is empty'
const HADOOP_1 = 'a setting of an older Hadoop'

/** After `yarn.scheduler.capacity.`. */
export const CAPACITY_REASONS: Reasons = [
  [
    list(
      'per-node-heartbeat. schedule-asynchronously. multi-node-placement-enabled multi-node-sorting.',
    ),
    'unneeded',
    EVENTS,
  ],
  [
    list('node-locality-delay rack-locality-additional-delay rack-locality-full-reset'),
    'unneeded',
    LOCALITY,
  ],
  [['reservations-continue-look-all-nodes'], 'unneeded', RESERVING],
  [['lazy-preemption-enabled', 'ordering-policy.priority-utilization.'], 'unneeded', PREEMPTION],
  [['user-metrics.enable'], 'unneeded', 'use is always recorded by user'],
  [['application.fail-fast'], 'unneeded', 'a queue that holds apps cannot be removed'],
  [['auto-queue-creation-v2.'], 'unneeded', REMOVED_WHEN_EMPTY],
  [
    list('workflow-priority-mappings workflow-priority-mappings-override.enable'),
    'unsupported',
    PRIORITY,
  ],
  [
    ['mapping-rule-json-file'],
    'unsupported',
    'other files are not read; put the rules in mapping-rule-json',
  ],
]

/** After `yarn.scheduler.capacity.<queue>.`. */
export const CAPACITY_QUEUE_REASONS: Reasons = [
  [['default-application-priority'], 'unsupported', PRIORITY],
  [['priority'], 'unsupported', 'queues have weights, not priorities'],
  [['ordering-policy.fair.enable-size-based-weight'], 'unsupported', SIZE_WEIGHT],
  [
    ['intra-queue-preemption.disable_preemption'],
    'unsupported',
    'one switch covers preemption between queues and within one',
  ],
  [
    list('auto-create-child-queue.max-queues auto-queue-creation-v2.max-queues'),
    'unsupported',
    'only the whole cluster has a limit on queues',
  ],
  [
    list(
      'auto-create-child-queue.management-policy auto-create-child-queue.fail-on-exceeding-parent-capacity',
    ),
    'unneeded',
    'guarantees that pass their parent shrink in proportion',
  ],
  [list('auto-queue-creation-v2.queue-auto-removal.enable'), 'unneeded', REMOVED_WHEN_EMPTY],
  [list('multi-node-sorting.policy'), 'unneeded', EVENTS],
  [
    list(`reservable show-reservations-as-queues reservation-move-on-expiry reservation-window
      reservation-enforcement-window instantaneous-max-capacity average-capacity reservation-agent
      reservation-policy reservation-planner acl_submit_reservations acl_list_reservations
      acl_administer_reservations`),
    'unsupported',
    ADVANCE,
  ],
  [list('acl_submit_jobs'), 'ignored', `${HADOOP_1}; did you mean acl_submit_applications?`],
  [
    list('acl_administer_jobs acl_administer_queues'),
    'ignored',
    `${HADOOP_1}; did you mean acl_administer_queue?`,
  ],
  [['max-capacity'], 'ignored', 'not a setting that YARN knows; did you mean maximum-capacity?'],
]

/** Elements of fair-scheduler.xml. */
export const FAIR_REASONS: Reasons = [
  [
    list('fairSharePreemptionThreshold defaultFairSharePreemptionThreshold'),
    'unsupported',
    'fair preemption reclaims up to the whole fair share',
  ],
  [
    list(`reservation aclSubmitReservations aclListReservations aclAdministerReservations
      reservation-agent reservation-policy reservation-planner`),
    'unsupported',
    ADVANCE,
  ],
  [['maxRunningJobs'], 'ignored', `${HADOOP_1}; did you mean maxRunningApps?`],
  [['userMaxJobsDefault'], 'ignored', `${HADOOP_1}; did you mean userMaxAppsDefault?`],
  [['poolMaxJobsDefault'], 'ignored', `${HADOOP_1}; did you mean queueMaxAppsDefault?`],
  [
    ['defaultPoolSchedulingMode'],
    'ignored',
    `${HADOOP_1}; did you mean defaultQueueSchedulingPolicy?`,
  ],
  [
    list('minMaps minReduces maxMaps maxReduces'),
    'ignored',
    `${HADOOP_1}; use minResources and maxResources`,
  ],
  [['minShare'], 'ignored', "a setting of Spark's own pools; did you mean minResources?"],
]

/** Whole keys of yarn-site.xml. */
export const SITE_REASONS: Reasons = [
  [['yarn.resourcemanager.scheduler.monitor.enable'], 'ignored', 'only CapacityScheduler uses it'],
  [['yarn.acl.enable'], 'changed', 'ACLs are always enforced'],
  [['yarn.admin.acl'], 'unneeded', "a tenant's admin tokens pass every ACL"],
  [['yarn.cluster.max-application-priority'], 'unsupported', 'priorities have no ceiling'],
  [
    list('yarn.resourcemanager.am.max-attempts yarn.resourcemanager.am.global.max-attempts'),
    'unneeded',
    'each job names its own retries',
  ],
  [['yarn.resourcemanager.reservation-system.'], 'unsupported', ADVANCE],
  [
    ['yarn.resourcemanager.opportunistic-container-allocation.'],
    'unsupported',
    'there are no opportunistic containers; use a queue with no guarantee',
  ],
  [
    list('yarn.node-labels. yarn.resourcemanager.placement-constraints.'),
    'unneeded',
    'labels and placement constraints are always on',
  ],
  [
    list('yarn.resource-types yarn.resource-types.'),
    'unneeded',
    'a resource exists once a node offers it',
  ],
  [
    under('yarn.scheduler.', 'minimum-allocation-mb minimum-allocation-vcores'),
    'unsupported',
    'sizes are rounded up to the increment, with no separate minimum',
  ],
  [
    under('yarn.scheduler.', 'increment-allocation-mb increment-allocation-vcores'),
    'ignored',
    'only FairScheduler reads it',
  ],
  [
    ['yarn.scheduler.fair.allocation.file'],
    'unneeded',
    'the queue file is named on the command line',
  ],
  [['yarn.scheduler.fair.sizebasedweight'], 'unsupported', SIZE_WEIGHT],
  [
    under(
      'yarn.scheduler.fair.',
      'update-interval-ms assignmultiple dynamic.max.assign max.assign continuous-scheduling-enabled continuous-scheduling-sleep-ms',
    ),
    'unneeded',
    EVENTS,
  ],
  [
    under(
      'yarn.scheduler.fair.',
      'locality.threshold.node locality.threshold.rack locality-delay-node-ms locality-delay-rack-ms',
    ),
    'unneeded',
    LOCALITY,
  ],
  [list('yarn.scheduler.reservation-threshold.increment-multiple'), 'unneeded', RESERVING],
  [
    list(`yarn.resourcemanager.scheduler.monitor.policies yarn.resourcemanager.monitor.capacity.preemption.
      yarn.scheduler.fair.preemption.cluster-utilization-threshold
      yarn.scheduler.fair.waitTimeBeforeNextStarvationCheck`),
    'unneeded',
    PREEMPTION,
  ],
  [['yarn.resourcemanager.monitor.capacity.queue-management.'], 'unneeded', EVENTS],
  [['yarn.nodemanager.'], 'unneeded', 'a machine is set up by the options of "heddle agent"'],
]
