import type { ClusterConfig } from '../../protocol/config.ts'
import { carryAcls } from '../acl.ts'
import {
  addChild,
  boundsOf,
  checkQueueCount,
  DEFAULT_POOL,
  type Draft,
  descend,
  isLeaf,
  nearest,
  newDraft,
} from '../draft.ts'
import type { Element } from '../files/xml.ts'
import { badValue, type Notes, refusal } from '../notes.ts'
import { toResources } from '../quantities.ts'
import type { Settings } from '../settings.ts'
import type { Site } from '../site.ts'
import {
  compact,
  JAVA_LARGEST_INT,
  readCount,
  readInteger,
  readNumber,
  readUserCount,
  toDuration,
  toPercent,
} from '../values.ts'
import { Fields } from './elements.ts'
import { readPlacement } from './placement.ts'
import {
  coverChildren,
  liftMaximum,
  readMinimum,
  readResources,
  relateMaximums,
} from './resources.ts'

interface Allocations {
  top: Fields<'allocations'>
  /** Only declared queues have any. */
  fields: Map<Draft, Fields<'queue'>>
  preempts: boolean
  site: Site
  notes: Notes
}

export function convertFair(
  document: Element,
  settings: Settings,
  site: Site,
): { root: Draft; cluster: ClusterConfig } {
  const { notes } = settings
  const top = new Fields('allocations', document.children, '', notes)
  const preempts = settings.flag('yarn.scheduler.fair.preemption') ?? false
  const file: Allocations = { top, fields: new Map(), preempts, site, notes }
  const root = newDraft('root', document)
  const outermost = top.all('queue')
  const roots = outermost.filter((element) => nameOf(element).toLowerCase() === 'root')
  const stray = outermost.find((element) => !roots.includes(element))
  if (roots.length > 0 && stray)
    throw refusal(stray, `the queue ${nameOf(stray)} must be inside root`)
  if (roots.length > 0) declare(file, root, roots)
  else declareChildren(file, root, outermost)
  const placement = readPlacement(root, top.one('queuePlacementPolicy'), settings)
  for (const queue of descend(root)) readQueue(file, queue)
  coverChildren(root, notes)
  relateMaximums(root, notes)
  carryAcls(root, notes)
  const graceMs = settings.number('yarn.scheduler.fair.waitTimeBeforeKill')
  const reservable = settings.number('yarn.scheduler.fair.reservable-nodes')
  const cluster = {
    preemption: graceMs === undefined ? undefined : { grace: toDuration(graceMs) },
    reservations: reservable === undefined ? undefined : { maxNodesPercent: toPercent(reservable) },
    maxRunningAppsPerUser: readCount(top.one('userMaxAppsDefault')),
    users: readUsers(file),
    placement,
  }
  return { root, cluster }
}

function nameOf(element: Element): string {
  return element.attributes.name?.trim() ?? ''
}

/** A queue may be declared more than once, and the declarations add up. */
function declare(file: Allocations, queue: Draft, elements: Element[]): void {
  const contents = elements.flatMap(({ children }) => children)
  const fields = new Fields('queue', contents, queue.key, file.notes)
  file.fields.set(queue, fields)
  checkQueueCount(file.fields.size, queue)
  declareChildren(file, queue, fields.all('queue'))
  const isParent = elements.some(({ attributes }) => attributes.type === 'parent')
  if (isParent && queue.children.length === 0) queue.template = newDraft('*', queue, queue)
}

function declareChildren(file: Allocations, parent: Draft, elements: Element[]): void {
  const byName = new Map<string, Element[]>()
  for (const element of elements) {
    const same = byName.get(nameOf(element)) ?? []
    byName.set(nameOf(element), same)
    same.push(element)
  }
  for (const [name, same] of byName)
    declare(file, addChild(parent, name, same[0] ?? parent, file.notes), same)
}

function policyOf({ top, fields, notes }: Allocations, queue: Draft): 'fair' | 'drf' | 'fifo' {
  const setting =
    fields.get(queue)?.one('schedulingPolicy') ?? top.one('defaultQueueSchedulingPolicy')
  const text = setting?.value.trim().toLowerCase() ?? 'fair'
  if (/^fair$|\.fairsharepolicy$/.test(text)) return 'fair'
  if (/^drf$|\.dominantresourcefairnesspolicy$/.test(text)) return 'drf'
  const isFifo = /^fifo$|\.fifopolicy$/.test(text)
  if (!setting || (isFifo && isLeaf(queue))) return 'fifo'
  if (isFifo)
    notes.add(setting, 'ignored', 'fifo is a policy for leaves; YARN cannot use it on a parent')
  else if (text.includes('.'))
    notes.add(setting, 'unsupported', 'a Java class cannot be run; the policy is fair')
  else throw badValue(setting, 'fair, drf or fifo')
  return 'fair'
}

function readQueue(file: Allocations, queue: Draft): void {
  const { top, notes } = file
  const own = file.fields.get(queue)
  const { parent } = queue
  const policy = policyOf(file, queue)
  const bounds = boundsOf(queue, DEFAULT_POOL)
  const forChildren = own?.one('maxChildResources')
  if (forChildren && !queue.template)
    notes.add(forChildren, 'ignored', 'the queue makes no queues on demand')
  const adHoc =
    parent?.template === queue ? file.fields.get(parent)?.one('maxChildResources') : undefined
  const max = own?.one('maxResources') ?? adHoc ?? top.one('queueMaxResourcesDefault')
  if (max) bounds.max = readResources(max)
  const [minimum, weight, masters] = [
    own?.one('minResources'),
    own?.one('weight'),
    own?.one('maxAMShare'),
  ]
  if (parent) {
    if (minimum) bounds.guarantee = readMinimum(minimum, policyOf(file, parent) === 'fair', notes)
    if (minimum) liftMaximum(queue, readResources(minimum), notes)
    if (weight) queue.own.weight = Math.min(Math.max(0, readNumber(weight)), 1e9)
  } else {
    for (const setting of [minimum, weight])
      if (setting) notes.add(setting, 'unneeded', 'root always has everything')
  }
  queue.own.maxRunningApps = readCount(own?.one('maxRunningApps') ?? top.one('queueMaxAppsDefault'))
  queue.submitAcl = own?.one('aclSubmitApps')
  queue.administerAcl = own?.one('aclAdministerApps')
  if (!isLeaf(queue)) {
    if (masters)
      notes.add(masters, 'ignored', 'it is for leaves; Hadoop 3.5 refuses it on a parent')
    return
  }
  const masterShare = masters ?? top.one('queueMaxAMShareDefault')
  const fraction = masterShare ? readNumber(masterShare) : 0.5
  if (masterShare && fraction >= 0 && fraction < 1) {
    notes.add(
      masterShare,
      'changed',
      "it is now a part of the queue's maximum, not of its fair share",
    )
  }
  const largest = nearest(queue, (one) => file.fields.get(one)?.one('maxContainerAllocation'))
  const isSafe = nearest(queue, (one) => {
    const allowed = file.fields.get(one)?.one('allowPreemptionFrom')
    return allowed && allowed.value.trim().toLowerCase() !== 'true' ? true : undefined
  })
  Object.assign(queue.leaf, {
    order: policy === 'fifo' ? 'fifo' : 'fair',
    maxMasterPercent: fraction < 0 ? 100 : toPercent(fraction),
    maxContainer: compact({
      ...file.site.maxContainer,
      ...(largest && toResources(readResources(largest))),
    }),
    ...readPreemption(file, queue),
    preemptible: isSafe ? false : undefined,
  })
}

/** Each kind of preemption is off until it has a timeout. */
function readPreemption(
  { top, fields, preempts, notes }: Allocations,
  queue: Draft,
): Draft['leaf'] {
  const forMinimum =
    nearest(queue, (one) => fields.get(one)?.one('minSharePreemptionTimeout')) ??
    top.one('defaultMinSharePreemptionTimeout')
  const forShare =
    nearest(queue, (one) => fields.get(one)?.one('fairSharePreemptionTimeout')) ??
    top.one('defaultFairSharePreemptionTimeout') ??
    top.one('fairSharePreemptionTimeout')
  const hasMinimum = boundsOf(queue, DEFAULT_POOL).guarantee.size > 0
  const timeouts = [forShare, hasMinimum || !forShare ? forMinimum : undefined].flatMap(
    (one) => one ?? [],
  )
  if (!preempts) {
    for (const timeout of [forMinimum, forShare]) {
      if (timeout)
        notes.add(
          timeout,
          'changed',
          'it has no effect while yarn.scheduler.fair.preemption is not true',
        )
    }
  }
  const seconds = timeouts.map(readInteger).filter((one) => one >= 0 && one < JAVA_LARGEST_INT)
  if (seconds.length === 0) return { preemptionMode: 'off' }
  if (forMinimum && new Set(seconds).size > 1) {
    notes.add(forMinimum, 'changed', 'a queue has one preemption timeout, the shorter of the two')
  }
  const mode = forShare ? 'fair' : 'guarantee'
  return {
    preemptionMode: preempts ? mode : 'off',
    preemptionAfter: toDuration(Math.min(...seconds) * 1000),
  }
}

function readUsers({ top, notes }: Allocations): ClusterConfig['users'] {
  const users = top.all('user').flatMap((element) => {
    const name = nameOf(element)
    if (name === '') throw refusal(element, '<user> has no name')
    const limit = new Fields('user', element.children, `user ${name}`, notes).one('maxRunningApps')
    return limit ? [[name, readUserCount(limit)]] : []
  })
  return compact(Object.fromEntries(users))
}
