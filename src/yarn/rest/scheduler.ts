import type { Resources } from '../../protocol/scalars.ts'
import type { QueueView } from '../../protocol/views.ts'
import { percentOf, toYarnResources } from './resources.ts'

const STATES = { open: 'RUNNING', draining: 'DRAINING', stopped: 'STOPPED' }

interface YarnQueue extends Record<string, unknown> {
  queues?: { queue: YarnQueue[] }
}

/** The maximum in each resource of the pool. */
function reachOf(max: Resources, pool: Resources): Resources {
  return Object.fromEntries(
    Object.entries(pool).map(([name, all]) => [name, Math.min(all, max[name] ?? all)]),
  )
}

/** In the resource that is limited most. */
function maxPercent(max: Resources, whole: Resources): number {
  const percents = Object.entries(whole)
    .filter(([, all]) => all > 0)
    .map(([name, all]) => percentOf(max, { [name]: all }))
  return Math.min(100, ...percents)
}

function toYarnQueue(queue: QueueView, parent: QueueView, pool: Resources): YarnQueue {
  const reach = reachOf(queue.max, pool)
  const shares = {
    capacity: percentOf(queue.guarantee, parent.guarantee),
    usedCapacity: percentOf(queue.used, queue.guarantee),
    maxCapacity: maxPercent(reach, reachOf(parent.max, pool)),
    absoluteCapacity: percentOf(queue.guarantee, pool),
    absoluteMaxCapacity: maxPercent(reach, pool),
    absoluteUsedCapacity: percentOf(queue.used, pool),
  }
  const described = {
    queueName: queue.path.split('.').at(-1),
    queuePath: queue.path,
    ...shares,
    capacities: { queueCapacitiesByPartition: [{ partitionName: '', ...shares }] },
    weight: queue.weight,
    state: STATES[queue.state],
    numApplications: queue.apps.running + queue.apps.waiting,
    resourcesUsed: toYarnResources(queue.used),
    allocatedContainers: queue.containers,
    minEffectiveCapacity: toYarnResources(queue.guarantee),
    maxEffectiveCapacity: toYarnResources(reach),
  }
  if (!queue.leaf) return { ...described, queues: { queue: [] } }
  const user = queue.users.map(({ name, used, limit }) => ({
    username: name,
    resourcesUsed: toYarnResources(used),
    userResourceLimit: toYarnResources(reachOf(limit, reach)),
  }))
  return {
    type: 'capacitySchedulerLeafQueueInfo',
    ...described,
    numActiveApplications: queue.apps.running,
    numPendingApplications: queue.apps.waiting,
    numContainers: queue.containers,
    orderingPolicyInfo: queue.order,
    isAutoCreatedLeafQueue: queue.dynamic,
    users: user.length > 0 ? { user } : {},
  }
}

/** The queues, parents first, in CapacityScheduler's form. `pool` is the default pool's size. */
export function toScheduler(views: QueueView[], pool: Resources): object {
  const seen = new Map<string, { view: QueueView; children: YarnQueue[] | undefined }>()
  const top: YarnQueue[] = []
  for (const view of views) {
    const parent = seen.get(view.path.split('.').slice(0, -1).join('.'))
    if (!parent) {
      seen.set(view.path, { view: { ...view, guarantee: pool }, children: top })
      continue
    }
    const queue = toYarnQueue(view, parent.view, pool)
    parent.children?.push(queue)
    seen.set(view.path, { view, children: queue.queues?.queue })
  }
  const schedulerInfo = {
    type: 'capacityScheduler',
    queueName: 'root',
    queuePath: 'root',
    capacity: 100,
    usedCapacity: percentOf(views[0]?.used ?? {}, pool),
    maxCapacity: 100,
    queues: { queue: top },
  }
  return { scheduler: { schedulerInfo } }
}
