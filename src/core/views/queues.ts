import { pageOf } from '../../protocol/page.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { List } from '../../protocol/scalars.ts'
import type { ClusterSummary, QueueQuery, QueueView } from '../../protocol/views.ts'
import { refreshPool } from '../queues/bounds.ts'
import { fairShareOf } from '../queues/fair-share.ts'
import { limitOf, usersOf } from '../queues/limits.ts'
import { ancestry, fullPath, isLeaf, type Queue } from '../queues/queue.ts'
import type { Account } from '../state/account.ts'
import type { Cluster } from '../state/cluster.ts'
import type { Pool } from '../state/pool.ts'
import { type Amounts, addTo, NOTHING, zeros } from '../state/vector.ts'
import { compareText, mustGet } from '../structures/support.ts'
import { readCursor } from './cursor.ts'

/** In a list; the view of one queue has them all. */
const USERS_LISTED = 200

function requirePool(cluster: Cluster, name = ''): Pool {
  const pool = cluster.pools.get(name)
  if (pool === undefined)
    throw new Refusal('notFound', `pool: there is no pool ${JSON.stringify(name)}`)
  refreshPool(pool)
  return pool
}

function describeUser(user: Account): QueueView['users'][number] {
  const table = user.pool.resources
  return {
    name: user.name,
    used: table.toResources(user.used),
    reserved: table.toResources(user.reserved),
    pending: table.toResources(user.pending),
    limit: table.toResources(limitOf(user) ?? [], Infinity),
  }
}

function describeQueue(queue: Queue, pool: Pool, mostUsers: number): QueueView {
  const account = mustGet(queue.accounts, pool)
  const table = pool.resources
  const isStopped = ancestry(queue).some(({ config }) => config.state === 'stopped')
  const isBusy = queue.waitingApps + queue.runningApps + account.containerCount > 0
  const guarantee = queue.parent === undefined ? pool.capacity : account.bounds.guarantee
  return {
    path: queue.path,
    leaf: isLeaf(queue.config),
    dynamic: queue.isDynamic,
    state: !isStopped ? 'open' : isBusy ? 'draining' : 'stopped',
    order: queue.settings.order,
    weight: account.weight,
    guarantee: table.toResources(guarantee ?? NOTHING),
    max: table.toResources(account.bounds.max ?? [], Infinity),
    fairShare: table.toResources(fairShareOf(account)),
    used: table.toResources(account.used),
    reserved: table.toResources(account.reserved),
    pending: table.toResources(account.pending),
    apps: { waiting: queue.waitingApps, running: queue.runningApps },
    containers: account.containerCount,
    users: usersOf(account)
      .sort((a, b) => compareText(a.name, b.name))
      .slice(0, mostUsers)
      .map(describeUser),
  }
}

export function queueView(cluster: Cluster, path: string, pool?: string): QueueView {
  const queue = cluster.queues.get(fullPath(path))
  if (queue === undefined)
    throw new Refusal('notFound', `path: there is no queue ${JSON.stringify(path)}`)
  return describeQueue(queue, requirePool(cluster, pool), Infinity)
}

function depthFirst(queue: Queue, found: Queue[] = []): Queue[] {
  found.push(queue)
  const children = [...queue.children.values()].sort((a, b) => compareText(a.name, b.name))
  for (const child of children) depthFirst(child, found)
  return found
}

/** Root first, then depth first, with siblings by name. */
export function listQueues(cluster: Cluster, query: QueueQuery): List<QueueView> {
  const pool = requirePool(cluster, query.pool)
  const shown = readCursor(query, Number) ?? 0
  return pageOf(
    depthFirst(cluster.root).entries(),
    query,
    ([, queue]) => describeQueue(queue, pool, USERS_LISTED),
    ([index]) => `${index + 1}`,
    ([index]) => index >= shown,
  )
}

/** Totals over every pool. It reads only running totals, so it is cheap at any size. */
export function summary(cluster: Cluster): ClusterSummary {
  const { counters, root, resources: table } = cluster
  const pools = [...cluster.pools.values()]
  const total = (of: (pool: Pool) => Amounts): ClusterSummary['used'] =>
    table.toResources(pools.reduce((sum, pool) => addTo(sum, of(pool), 1), zeros()))
  const count = (of: (pool: Pool) => number): number =>
    pools.reduce((sum, pool) => sum + of(pool), 0)
  return {
    capacity: total((pool) => pool.capacity),
    used: total((pool) => pool.root.used),
    reserved: total((pool) => pool.root.reserved),
    pending: total((pool) => pool.root.pending),
    nodes: { ...cluster.nodeCounts },
    apps: { waiting: root.waitingApps, running: root.runningApps },
    containers: {
      live: cluster.containers.size,
      pending: count((pool) => pool.root.pendingCount),
      reserved: count((pool) => pool.reservations.size),
    },
    totals: { ...counters.totals },
    pools: pools
      .filter(({ name }) => name !== '')
      .map(({ name, capacity, root }) => ({
        name,
        capacity: table.toResources(capacity),
        used: table.toResources(root.used),
      })),
    createdAt: counters.createdAtMs,
  }
}
