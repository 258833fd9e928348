import type { QueueConfig } from '../../protocol/config.ts'
import { ancestry, type Draft, isLeaf, nearest } from '../draft.ts'
import { badValue, type Setting } from '../notes.ts'
import { amounts, readPairs, toResources } from '../quantities.ts'
import { CAPACITY } from '../settings.ts'
import type { Site } from '../site.ts'
import { compact, readCount, readNumber, toDuration, toName, toPercent } from '../values.ts'
import type { CapacityTree } from './tree.ts'

const DEFAULT_MAX_APPLICATIONS = 10_000

/** Each user's weight, by the prefix of the queue that sets it. */
export type UserWeights = Map<string, [user: string, weight: number][]>

export function readUserWeights(tree: CapacityTree, queues: Draft[]): UserWeights {
  const prefixes = queues.flatMap((queue) => tree.prefixesOf(queue))
  const weights: UserWeights = new Map(prefixes.map((prefix) => [prefix, []]))
  for (const key of tree.settings.keys()) {
    const [, prefix = '', name = '', user = ''] =
      /^(.+?\.)(user-settings\.(.+)\.weight)$/.exec(key) ?? []
    const setting = weights.has(prefix) ? tree.settings.take(name, [prefix]) : undefined
    if (!setting) continue
    if (readNumber(setting) > 0) weights.get(prefix)?.push([user, readNumber(setting)])
    else tree.settings.notes.add(setting, 'unsupported', "a user's weight must be above 0")
  }
  return weights
}

/** Everything about a queue but its share. */
export function readQueue(
  tree: CapacityTree,
  queue: Draft,
  site: Site,
  weights: UserWeights,
): void {
  const { settings } = tree
  const prefixes = tree.prefixesOf(queue)
  queue.submitAcl = settings.take('acl_submit_applications', prefixes)
  queue.administerAcl = settings.take('acl_administer_queue', prefixes)
  const priorities = settings.take('acl_application_max_priority', prefixes)
  if (priorities?.value.trim() === '*')
    settings.notes.add(priorities, 'unneeded', 'anyone may use any priority')
  else if (priorities)
    settings.notes.add(priorities, 'unsupported', 'whoever may submit may use any priority')
  const state = settings.take('state', prefixes)
  const stateName = state?.value.trim().toUpperCase()
  if (stateName === 'STOPPED') queue.own.state = 'stopped'
  else if (state && stateName !== 'RUNNING') throw badValue(state, 'RUNNING or STOPPED')
  queue.own.maxRunningApps = readMaxRunningApps(tree, queue)
  const order = readOrder(tree, queue)
  if (!isLeaf(queue)) return
  const isFlexible = tree.isFlexibleTemplate(queue)
  // Queues made on demand have looser defaults of their own.
  const withDefault = isFlexible ? prefixes : [...prefixes, CAPACITY]
  const masters =
    settings.number('maximum-am-resource-percent', withDefault) ?? (isFlexible ? 1 : 0.1)
  const label = tree.defaultLabel(queue)
  const isSafe = nearest(queue, (one) => settings.flag('disable_preemption', tree.prefixesOf(one)))
  Object.assign(queue.leaf, {
    pool: label === '' ? undefined : toName(label),
    order,
    userLimit: readUserLimit(tree, queue, weights, isFlexible),
    maxMasterPercent: masters < 0 ? 100 : toPercent(masters),
    maxContainer: readMaxContainer(tree, queue, site),
    ...readLifetimes(tree, queue),
    preemptible: isSafe ? false : undefined,
  })
}

function readMaxRunningApps(tree: CapacityTree, queue: Draft): number | undefined {
  const { settings } = tree
  const prefixes = tree.prefixesOf(queue)
  const parallel = readCount(settings.take('max-parallel-apps', [...prefixes, CAPACITY]))
  let total: Setting | undefined
  if (!queue.parent) total = settings.take('maximum-applications', [CAPACITY])
  else if (isLeaf(queue)) {
    const everyQueue = settings.take('global-queue-max-application', [CAPACITY])
    total = settings.take('maximum-applications', prefixes) ?? everyQueue
  }
  const most = readCount(total)
  if (!total || most === undefined) return parallel
  if (!queue.parent && most === DEFAULT_MAX_APPLICATIONS) {
    settings.notes.add(
      total,
      'unneeded',
      "it guards the ResourceManager's memory; Heddle has its own limits",
    )
    return parallel
  }
  const reason =
    'it becomes maxRunningApps on that queue alone, and further apps wait instead of being refused'
  settings.notes.add(total, 'changed', reason)
  return Math.min(most, parallel ?? most)
}

function readOrder(tree: CapacityTree, queue: Draft): QueueConfig['order'] {
  const { notes } = tree.settings
  const setting = tree.settings.take('ordering-policy', tree.prefixesOf(queue))
  if (!setting) return 'fifo'
  const policy = setting.value.trim()
  const forApps = /(?:^|\.)(fair|fifo)(?:$|-|OrderingPolicy)/i.exec(policy)?.[1]?.toLowerCase()
  const isForQueues = /^(priority-)?utilization$/.test(policy)
  if (isLeaf(queue) && forApps) return forApps === 'fair' ? 'fair' : 'fifo'
  if (isLeaf(queue) ? isForQueues : forApps) {
    const kind = isLeaf(queue) ? 'parents' : 'leaves'
    notes.add(setting, 'ignored', `${policy} is a policy for ${kind}; Hadoop 3.5 refuses it here`)
  } else if (policy === 'utilization')
    notes.add(setting, 'unneeded', 'the least served queue always goes first')
  else if (isForQueues) notes.add(setting, 'unsupported', 'queues have weights, not priorities')
  else if (policy.includes('.'))
    notes.add(setting, 'unsupported', "a Java class cannot be run; YARN's default holds")
  else
    throw badValue(setting, isLeaf(queue) ? 'fifo or fair' : 'utilization or priority-utilization')
  return 'fifo'
}

function readUserLimit(
  tree: CapacityTree,
  queue: Draft,
  userWeights: UserWeights,
  isFlexible: boolean,
): QueueConfig['userLimit'] {
  const { settings } = tree
  const prefixes = tree.prefixesOf(queue)
  const factor = settings.take('user-limit-factor', isFlexible ? prefixes : [...prefixes, CAPACITY])
  const times = factor ? readNumber(factor) : isFlexible ? -1 : 1
  const percent = settings.number('minimum-user-limit-percent', [...prefixes, CAPACITY]) ?? 100
  const weights = ancestry(queue)
    .flatMap((one) => tree.prefixesOf(one))
    .reverse()
    .flatMap((prefix) => userWeights.get(prefix) ?? [])
  return compact({
    // At 0, YARN still lets each user have a first container, as Heddle does under any factor.
    factor: times < 0 ? undefined : Math.min(Math.max(times, 1e-9), 1e9),
    // At 100, users do not limit one another.
    minPercent: percent < 100 ? Math.max(0, percent) : undefined,
    weights: compact(Object.fromEntries(weights)),
  })
}

function readMaxContainer(
  tree: CapacityTree,
  queue: Draft,
  site: Site,
): QueueConfig['maxContainer'] {
  const { settings } = tree
  const sizes = ancestry(queue).map((one) => {
    const prefixes = tree.prefixesOf(one)
    const positive = (name: string): number | undefined => {
      const value = settings.number(name, prefixes) ?? 0
      return value > 0 ? value : undefined
    }
    const older = amounts({
      memory: positive('maximum-allocation-mb'),
      cpu: positive('maximum-allocation-vcores'),
    })
    const newer = settings.take('maximum-allocation', prefixes)
    return toResources(newer ? readPairs(newer) : older)
  })
  return compact(Object.assign({}, site.maxContainer, ...sizes.reverse()))
}

function readLifetimes(
  tree: CapacityTree,
  queue: Draft,
): Pick<QueueConfig, 'maxLifetime' | 'defaults'> {
  // -1 defers to the parent, and 0 lifts the parent's limit.
  const read = (name: string): Setting | undefined => {
    const found = nearest(queue, (one) => {
      const setting = tree.settings.take(name, tree.prefixesOf(one))
      return setting && readNumber(setting) >= 0 ? setting : undefined
    })
    return found && readNumber(found) > 0 ? found : undefined
  }
  const [most, usual] = [read('maximum-application-lifetime'), read('default-application-lifetime')]
  if (usual) {
    const reason = 'it becomes the default maxRuntime of jobs, counted from the start of each task'
    tree.settings.notes.add(usual, 'changed', reason)
  }
  return {
    maxLifetime: most && toDuration(readNumber(most) * 1000),
    defaults: usual && { maxRuntime: toDuration(readNumber(usual) * 1000) },
  }
}
