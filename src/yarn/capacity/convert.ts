import type { ClusterConfig } from '../../protocol/config.ts'
import { carryAcls } from '../acl.ts'
import { DEFAULT_POOL, type Draft, descend } from '../draft.ts'
import { badValue } from '../notes.ts'
import { CAPACITY, type Settings } from '../settings.ts'
import type { Site } from '../site.ts'
import { compact, readCount, readUserCount, toDuration, toName } from '../values.ts'
import { readPlacement } from './mappings.ts'
import { readQueue, readUserWeights } from './queue.ts'
import { shareRoot } from './shares.ts'
import { CapacityTree } from './tree.ts'

const PREEMPTION = 'yarn.resourcemanager.monitor.capacity.preemption.'

export function convertCapacity(
  settings: Settings,
  file: string,
  site: Site,
): { root: Draft; cluster: ClusterConfig } {
  const tree = new CapacityTree(settings, file)
  const placement = readPlacement(tree)
  const queues = descend(tree.root)
  const labels = tree.labels(queues)
  const isMemoryOnly = readIsMemoryOnly(settings, file)
  const isLegacy = settings.flag('legacy-queue-mode.enabled', [CAPACITY]) ?? true
  for (const pool of [DEFAULT_POOL, ...labels]) shareRoot({ tree, pool, isMemoryOnly, isLegacy })
  const weights = readUserWeights(tree, queues)
  for (const queue of queues) readQueue(tree, queue, site, weights)
  carryAcls(tree.root, settings.notes)
  for (const label of labels) {
    const reason =
      'a label becomes an exclusive pool: give its nodes the label pool=NAME, ' +
      'and set "shared: true" if YARN lent it out'
    settings.notes.add({ file, key: `node label ${label}` }, 'changed', reason)
  }
  const cluster = {
    preemption: readPreemption(settings),
    ...readAppsPerUser(settings),
    pools: compact(Object.fromEntries(labels.map((label) => [toName(label), {}]))),
    placement,
  }
  return { root: tree.root, cluster }
}

function readIsMemoryOnly(settings: Settings, file: string): boolean {
  const calculator = settings.take('resource-calculator', [CAPACITY])
  if (calculator?.value.includes('DominantResourceCalculator')) return false
  if (calculator && !calculator.value.includes('DefaultResourceCalculator')) {
    throw badValue(calculator, 'DefaultResourceCalculator or DominantResourceCalculator')
  }
  settings.notes.add(
    calculator ?? { file, key: `${CAPACITY}resource-calculator (default)` },
    'changed',
    'YARN shared memory alone, so guarantees and maximums name only memory; ' +
      'unlike YARN, Heddle never grants more CPUs than a node has',
  )
  return true
}

function readPreemption(settings: Settings): ClusterConfig['preemption'] {
  const isOn = settings.flag('yarn.resourcemanager.scheduler.monitor.enable')
  const observe = settings.flag(`${PREEMPTION}observe_only`) || undefined
  const afterMs = settings.number(`${PREEMPTION}monitoring_interval`)
  const graceMs = settings.number(`${PREEMPTION}max_wait_before_kill`)
  const balances = ['intra-queue-preemption', 'preemption-to-balance-queue-after-satisfied']
    .map((name) => settings.flag(`${PREEMPTION}${name}.enabled`))
    .includes(true)
  const spanMs = afterMs ?? (isOn ? 3000 : undefined)
  return compact({
    mode: isOn ? (balances ? 'fair' : 'guarantee') : 'off',
    observe,
    after: spanMs === undefined ? undefined : toDuration(spanMs),
    grace: graceMs === undefined ? undefined : toDuration(graceMs),
  })
}

function readAppsPerUser(
  settings: Settings,
): Pick<ClusterConfig, 'maxRunningAppsPerUser' | 'users'> {
  const users = settings.keys().flatMap((key) => {
    const user = /^yarn\.scheduler\.capacity\.user\.(.+)\.max-parallel-apps$/.exec(key)?.[1]
    const setting = user && settings.take(key.slice(CAPACITY.length), [CAPACITY])
    return setting ? [[user, readUserCount(setting)]] : []
  })
  return {
    maxRunningAppsPerUser: readCount(settings.take('user.max-parallel-apps', [CAPACITY])),
    users: compact(Object.fromEntries(users)),
  }
}
