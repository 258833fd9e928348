import type { QueueConfig } from '../../protocol/config.ts'
import { closeAccount, openQueueAccount } from '../state/account.ts'
import type { App } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { markStale } from '../state/pool.ts'
import { assert, own, tally } from '../structures/support.ts'
import { Queue } from './queue.ts'
import { DEFAULT_QUEUE_SETTINGS, queueSettings } from './settings.ts'

/** Makes a subtree match its configuration. Queues that stay keep their accounts. */
export function configureQueue(cluster: Cluster, queue: Queue, config: QueueConfig): void {
  queue.config = config
  queue.settings = queueSettings(config, queue.parent?.settings ?? DEFAULT_QUEUE_SETTINGS)
  for (const pool of cluster.pools.values()) {
    if (!queue.accounts.has(pool)) openQueueAccount(queue, pool)
    markStale(pool)
  }
  for (const child of [...queue.children.values()]) {
    if (own(config.queues, child.name) !== undefined) continue
    child.isDynamic = true
    if (config.template === undefined || child.appCount === 0) removeQueue(cluster, child)
    else configureQueue(cluster, child, config.template)
  }
  for (const [name, childConfig] of Object.entries(config.queues ?? {})) {
    const child = queue.children.get(name) ?? addQueue(cluster, queue, name)
    child.isDynamic = queue.isDynamic
    configureQueue(cluster, child, childConfig)
  }
}

function addQueue(cluster: Cluster, parent: Queue, name: string): Queue {
  const queue = new Queue(name, parent)
  parent.children.set(name, queue)
  cluster.queues.set(queue.path, queue)
  return queue
}

function removeQueue(cluster: Cluster, queue: Queue): void {
  assert(queue.appCount === 0, 'a removed queue is empty')
  for (const child of [...queue.children.values()]) removeQueue(cluster, child)
  for (const account of queue.accounts.values()) {
    closeAccount(account)
    markStale(account.pool)
  }
  queue.parent?.children.delete(queue.name)
  cluster.queues.delete(queue.path)
}

/** The queue at a full path, made from templates if it is not there. */
export function ensureQueue(cluster: Cluster, path: string): Queue {
  const known = cluster.queues.get(path)
  if (known !== undefined) return known
  const dot = path.lastIndexOf('.')
  const parent = ensureQueue(cluster, path.slice(0, dot))
  const declared = cluster.queues.get(path)
  if (declared !== undefined) return declared
  assert(parent.config.template !== undefined, 'a queue made on demand has a template')
  const queue = addQueue(cluster, parent, path.slice(dot + 1))
  queue.isDynamic = true
  configureQueue(cluster, queue, parent.config.template)
  return queue
}

/** The queue at a full path or, if there is none now, the nearest above it. */
export function nearestQueue(cluster: Cluster, path: string): Queue {
  const dot = path.lastIndexOf('.')
  return (
    cluster.queues.get(path) ?? (dot < 0 ? cluster.root : nearestQueue(cluster, path.slice(0, dot)))
  )
}

/** Removes the queues on this path that were made on demand and have no app left. */
export function pruneQueue(cluster: Cluster, queue: Queue): void {
  for (let at = queue; at.parent !== undefined && at.isDynamic; at = at.parent) {
    const isDeclared = own(at.parent.config.queues, at.name) !== undefined
    if (at.appCount === 0 && !isDeclared) removeQueue(cluster, at)
  }
}

/** Counts an app, in its present state, in (1) or out (-1) of its queue and those above. */
export function countApp(app: App, change: 1 | -1): void {
  for (let at: Queue | undefined = app.queue; at !== undefined; at = at.parent) {
    at.appCount += change
    if (app.state === 'waiting') at.waitingApps += change
    if (app.state !== 'running') continue
    at.runningApps += change
    at.runningByUser ??= new Map()
    tally(at.runningByUser, app.user, change)
  }
}
