import { type Cluster, estimateBytes, listQueues, summary } from '../../core/index.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { Resources } from '../../protocol/scalars.ts'
import type { ClusterSummary, QueueView } from '../../protocol/views.ts'
import { noCounts, type QueueCounts, WAIT_BOUNDS_MS } from './queue-counters.ts'

/** Labels as they are written, such as `queue="root.a"`, and the value. */
type Series = [labels: string, value: number, suffix?: string]

const QUEUE_AMOUNTS = [
  ['used', 'used', 'Resources that containers hold'],
  ['reserved', 'reserved', 'Resources reserved for waiting asks'],
  ['pending', 'pending', 'Resources asked for and not yet granted'],
  ['guarantee', 'guarantee', 'The guarantee'],
  ['fair_share', 'fairShare', 'The fair share'],
  ['max', 'max', 'The maximum, where there is one'],
] as const

/** Prometheus's text format. Every label value is a checked name, so none needs escaping. */
export function renderMetrics(cluster: Cluster, counts: ReadonlyMap<string, QueueCounts>): string {
  const totals = summary(cluster)
  const queues = queuesOf(cluster)
  const leaves = queues.filter(({ leaf }) => leaf).map(({ path }) => path)
  return [
    ...clusterFamilies(totals),
    family('passes_total', 'Scheduling passes since the cluster last woke', [['', cluster.passes]]),
    family('state_bytes', "The scheduler's estimate of its memory", [['', estimateBytes(cluster)]]),
    ...queueFamilies(cluster, queues, totals),
    ...countFamilies(leaves.map((path) => [`queue="${path}"`, counts.get(path) ?? noCounts()])),
  ].join('')
}

function family(name: string, help: string, series: Series[], type?: 'histogram'): string {
  const full = `heddle_${name}`
  const lines = series.map(
    ([labels, value, suffix = '']) => `${full}${suffix}${labels && `{${labels}}`} ${value}\n`,
  )
  const kind = type ?? (name.endsWith('_total') ? 'counter' : 'gauge')
  return `# HELP ${full} ${help}.\n# TYPE ${full} ${kind}\n${lines.join('')}`
}

function byLabel(label: string, values: Record<string, number>, prefix = ''): Series[] {
  return Object.entries(values).map(([name, value]) => [`${prefix}${label}="${name}"`, value])
}

/** With a zero for each resource that the machines have, so that a series does not come and go. */
function byResource(amounts: Resources, capacity: Resources, prefix = ''): Series[] {
  const zeros = Object.fromEntries(Object.keys(capacity).map((name) => [name, 0]))
  return byLabel('resource', { ...zeros, ...amounts }, prefix)
}

function clusterFamilies(cluster: ClusterSummary): string[] {
  const { capacity, totals, pools } = cluster
  const ofPools = (amount: 'capacity' | 'used'): Series[] =>
    pools.flatMap((pool) => byResource(pool[amount], pool.capacity, `pool="${pool.name}",`))
  const ends = {
    succeeded: totals.appsSucceeded,
    failed: totals.appsFailed,
    killed: totals.appsKilled,
  }
  return [
    family(
      'cluster_capacity',
      'Resources of the nodes; memory in MiB',
      byResource(capacity, capacity),
    ),
    ...QUEUE_AMOUNTS.slice(0, 3).map(([name, , help]) =>
      family(`cluster_${name}`, help, byResource(cluster[name as 'used'], capacity)),
    ),
    family('pool_capacity', "Resources of the pool's nodes", ofPools('capacity')),
    family('pool_used', 'Resources in use in the pool', ofPools('used')),
    family('nodes', 'Nodes by state', byLabel('state', cluster.nodes)),
    family('apps', 'Apps that have not ended, by state', byLabel('state', cluster.apps)),
    family(
      'containers',
      'Containers live, pending and reserved',
      byLabel('state', cluster.containers),
    ),
    family('apps_submitted_total', 'Apps submitted', [['', totals.appsSubmitted]]),
    family('apps_ended_total', 'Apps ended, by state', byLabel('state', ends)),
    family('grants_total', 'Containers granted', [['', totals.grants]]),
    family('preemptions_total', 'Containers preempted', [['', totals.preemptions]]),
    family('rollbacks_total', 'Increases that expired unconfirmed', [['', totals.rollbacks]]),
  ]
}

export function queuesOf(cluster: Cluster, pool?: string): QueueView[] {
  const queues: QueueView[] = []
  let cursor: string | undefined
  do {
    const page = listQueues(cluster, { pool, cursor, limit: LIMITS.listPageItems })
    queues.push(...page.items)
    cursor = page.next ?? undefined
  } while (cursor !== undefined)
  return queues
}

function queueFamilies(cluster: Cluster, queues: QueueView[], totals: ClusterSummary): string[] {
  const { capacity, pools } = totals
  const labelled = queues.map((queue) => [`queue="${queue.path}",`, queue] as const)
  const inPools = pools.flatMap(({ name }) =>
    queuesOf(cluster, name).map(
      (queue) => [`queue="${queue.path}",pool="${name}",`, queue] as const,
    ),
  )
  return [
    ...QUEUE_AMOUNTS.map(([name, field, help]) =>
      family(
        `queue_${name}`,
        help,
        [...labelled, ...inPools].flatMap(([labels, queue]) =>
          byResource(queue[field], field === 'max' ? {} : capacity, labels),
        ),
      ),
    ),
    family(
      'queue_apps',
      'Apps that have not ended, by state',
      labelled.flatMap(([labels, { apps }]) => byLabel('state', apps, labels)),
    ),
    family(
      'queue_containers',
      'Live containers',
      queues.map(({ path, containers }) => [`queue="${path}"`, containers]),
    ),
  ]
}

function countFamilies(leaves: [labels: string, counts: QueueCounts][]): string[] {
  const each = (field: 'preemptions' | 'rollbacks'): Series[] =>
    leaves.map(([labels, counts]) => [labels, counts[field]])
  return [
    family(
      'queue_wait_seconds',
      'From an ask to its grant',
      leaves.flatMap(([labels, counts]) => histogram(labels, counts)),
      'histogram',
    ),
    family('queue_preemptions_total', 'Containers lost to preemption', each('preemptions')),
    family('queue_rollbacks_total', 'Increases that expired unconfirmed', each('rollbacks')),
  ]
}

function histogram(labels: string, { waits, waitedMs }: QueueCounts): Series[] {
  let total = 0
  const buckets = waits.map((count, index): Series => {
    const boundMs = WAIT_BOUNDS_MS[index]
    total += count
    return [`${labels},le="${boundMs ? boundMs / 1000 : '+Inf'}"`, total, '_bucket']
  })
  return [...buckets, [labels, waitedMs / 1000, '_sum'], [labels, total, '_count']]
}
