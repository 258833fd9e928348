import { type Cluster, estimateBytes, listQueues, summary } from '../../core/index.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { Resources } from '../../protocol/scalars.ts'
import type { ClusterSummary, QueueView } from '../../protocol/views.ts'
import { copyCounts, type QueueCounts, WAIT_BOUNDS_MS } from './queue-counters.ts'

/** Labels as they are written, such as `queue="root.a"`, and the value. */
type Series = [labels: string, value: number, suffix?: string]
type Family = [name: string, help: string, series: Iterable<Series>, type?: 'histogram']
type Labelled<T> = [labels: string, subject: T][]

const LOADS = [
  ['used', 'used', 'Resources that containers hold'],
  ['reserved', 'reserved', 'Resources reserved for waiting asks'],
  ['pending', 'pending', 'Resources asked for and not yet granted'],
] as const

const QUEUE_AMOUNTS = [
  ...LOADS,
  ['guarantee', 'guarantee', 'The guarantee'],
  ['fair_share', 'fairShare', 'The fair share'],
  ['max', 'max', 'The maximum, where there is one'],
] as const

/**
 * The lines of Prometheus's text format. The cluster is read now, and the lines are made as they are
 * taken: thousands of queues make more than memory should hold.
 */
export function metricLines(
  cluster: Cluster,
  counts: ReadonlyMap<string, QueueCounts>,
): Generator<string> {
  const totals = summary(cluster)
  const queues = queuesOf(cluster)
  const inPools = totals.pools.flatMap(({ name }) => queuesOf(cluster, name))
  const leaves: Labelled<QueueCounts> = queues
    .filter(([, { leaf }]) => leaf)
    .map(([labels, { path }]) => [labels, copyCounts(counts.get(path))])
  return linesOf([
    ...clusterFamilies(totals),
    ['passes_total', 'Scheduling passes since the cluster last woke', [['', cluster.passes]]],
    ['state_bytes', "The scheduler's estimate of its memory", [['', estimateBytes(cluster)]]],
    ...amountFamilies([...queues, ...inPools], totals.capacity),
    ...countFamilies(queues, leaves),
  ])
}

/** Every label value is a checked name, so none needs escaping. */
function* linesOf(families: Family[]): Generator<string> {
  for (const [name, help, series, type] of families) {
    yield `# HELP heddle_${name} ${help}.\n`
    yield `# TYPE heddle_${name} ${type ?? (name.endsWith('_total') ? 'counter' : 'gauge')}\n`
    for (const [labels, value, suffix = ''] of series) {
      yield `heddle_${name}${suffix}${labels && `{${labels}}`} ${value}\n`
    }
  }
}

function queuesOf(cluster: Cluster, pool?: string): Labelled<QueueView> {
  const queues: QueueView[] = []
  let cursor: string | undefined
  do {
    const page = listQueues(cluster, { pool, cursor, limit: LIMITS.listPageItems })
    queues.push(...page.items)
    cursor = page.next ?? undefined
  } while (cursor !== undefined)
  return queues.map((queue) => [`queue="${queue.path}"${pool ? `,pool="${pool}"` : ''}`, queue])
}

function* each<T>(
  subjects: Labelled<T>,
  seriesOf: (subject: T, labels: string) => Series[],
): Generator<Series> {
  for (const [labels, subject] of subjects) yield* seriesOf(subject, labels)
}

function byLabel(label: string, values: Record<string, number>, labels = ''): Series[] {
  const start = labels ? `${labels},${label}` : label
  return Object.entries(values).map(([name, value]) => [`${start}="${name}"`, value])
}

/** With a zero for each resource that the machines have, so that a series does not come and go. */
function byResource(amounts: Resources, capacity: Resources, labels = ''): Series[] {
  const zeros = Object.fromEntries(Object.keys(capacity).map((name) => [name, 0]))
  return byLabel('resource', { ...zeros, ...amounts }, labels)
}

function clusterFamilies(cluster: ClusterSummary): Family[] {
  const { capacity, totals, pools } = cluster
  const ofPools = (amount: 'capacity' | 'used'): Series[] =>
    pools.flatMap((pool) => byResource(pool[amount], pool.capacity, `pool="${pool.name}"`))
  const { appsSucceeded: succeeded, appsFailed: failed, appsKilled: killed } = totals
  return [
    ['cluster_capacity', 'Resources of the nodes; memory in MiB', byLabel('resource', capacity)],
    ...LOADS.map(
      ([name, field, help]): Family => [
        `cluster_${name}`,
        help,
        byResource(cluster[field], capacity),
      ],
    ),
    ['pool_capacity', "Resources of the pool's nodes", ofPools('capacity')],
    ['pool_used', 'Resources in use in the pool', ofPools('used')],
    ['nodes', 'Nodes by state', byLabel('state', cluster.nodes)],
    ['apps', 'Apps that have not ended, by state', byLabel('state', cluster.apps)],
    ['containers', 'Containers live, pending and reserved', byLabel('state', cluster.containers)],
    ['apps_submitted_total', 'Apps submitted', [['', totals.appsSubmitted]]],
    ['apps_ended_total', 'Apps ended, by state', byLabel('state', { succeeded, failed, killed })],
    ['grants_total', 'Containers granted', [['', totals.grants]]],
    ['preemptions_total', 'Containers preempted', [['', totals.preemptions]]],
    ['rollbacks_total', 'Increases that expired unconfirmed', [['', totals.rollbacks]]],
  ]
}

function amountFamilies(queues: Labelled<QueueView>, capacity: Resources): Family[] {
  return QUEUE_AMOUNTS.map(([name, field, help]) => [
    `queue_${name}`,
    help,
    each(queues, (queue, labels) =>
      byResource(queue[field], field === 'max' ? {} : capacity, labels),
    ),
  ])
}

function countFamilies(queues: Labelled<QueueView>, leaves: Labelled<QueueCounts>): Family[] {
  const apps = each(queues, (queue, labels) => byLabel('state', queue.apps, labels))
  const containers = each(queues, (queue, labels) => [[labels, queue.containers]])
  const ofLeaves = (field: 'preemptions' | 'rollbacks'): Iterable<Series> =>
    each(leaves, (counts, labels) => [[labels, counts[field]]])
  return [
    ['queue_apps', 'Apps that have not ended, by state', apps],
    ['queue_containers', 'Live containers', containers],
    ['queue_wait_seconds', 'From an ask to its grant', each(leaves, histogram), 'histogram'],
    ['queue_preemptions_total', 'Containers lost to preemption', ofLeaves('preemptions')],
    ['queue_rollbacks_total', 'Increases that expired unconfirmed', ofLeaves('rollbacks')],
  ]
}

function histogram({ waits, waitedMs }: QueueCounts, labels: string): Series[] {
  let total = 0
  const buckets = waits.map((count, index): Series => {
    const boundMs = WAIT_BOUNDS_MS[index]
    total += count
    return [`${labels},le="${boundMs ? boundMs / 1000 : '+Inf'}"`, total, '_bucket']
  })
  return [...buckets, [labels, waitedMs / 1000, '_sum'], [labels, total, '_count']]
}
