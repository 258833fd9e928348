import type { People, PlacementRule } from '../../protocol/config.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import { NAME_PATTERN } from '../../protocol/scalars.ts'
import type { Person } from '../commands.ts'
import type { App } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import {
  ancestry,
  fullPath,
  isLeaf,
  leadsToLeaf,
  type Queue,
  type Step,
  walkConfig,
} from './queue.ts'

export const PLACEHOLDER = /\{(user|group|secondaryGroup|name|queue)\}/g

interface Submission {
  owner: Person
  name: string
  queue: string | undefined
}

/** The way from root to the leaf that a new app goes to. */
export function routeApp(cluster: Cluster, submission: Submission): Step[] {
  for (const [index, rule] of (cluster.settings.config.placement ?? []).entries()) {
    if (submission.queue !== undefined && !rule.override) continue
    if (!matches(rule, submission)) continue
    if (rule.queue === undefined) {
      throw new Refusal('forbidden', `queue: placement[${index}] rejects this app; ask an admin`)
    }
    for (const path of targetsOf(rule.queue, rule, submission)) {
      const steps = stepsTo(cluster, path)
      const mayUse = rule.create !== false || cluster.queues.has(fullPath(path))
      if (leadsToLeaf(steps) && mayUse) return steps
    }
  }
  if (submission.queue !== undefined) return routeTo(cluster, submission.queue)
  const leaves = cluster.queues.has('root.default') ? [] : leafPaths(cluster)
  return routeTo(cluster, leaves.length === 1 ? (leaves[0] as string) : 'default')
}

export function routeTo(cluster: Cluster, path: string): Step[] {
  const steps = stepsTo(cluster, path)
  if (leadsToLeaf(steps)) return steps
  const problem = steps === undefined ? 'there is no queue' : 'apps run in leaf queues, not in'
  const choices = leafPaths(cluster).slice(0, 10).join(', ')
  const mend = choices === '' ? '' : `; name one such as ${choices}`
  throw new Refusal('unknownQueue', `queue: ${problem} ${JSON.stringify(path)}${mend}`)
}

function leafPaths(cluster: Cluster): string[] {
  const leaves = [...cluster.queues.values()].filter((q) => !q.isDynamic && isLeaf(q.config))
  return leaves.map((queue) => queue.path)
}

function stepsTo(cluster: Cluster, path: string): Step[] | undefined {
  if (!path.split('.').every((name) => NAME_PATTERN.test(name))) return undefined
  return walkConfig(cluster.root.config, fullPath(path))
}

/** `*` is any text. Matched piece by piece, so that no pattern can take long. */
function isLike(pattern: string | undefined, text: string): boolean {
  if (pattern === undefined) return true
  const [head = '', ...pieces] = pattern.split('*')
  const tail = pieces.pop()
  if (tail === undefined) return text === head
  let from = head.length
  for (const piece of pieces) {
    const found = text.indexOf(piece, from)
    if (found < 0) return false
    from = found + piece.length
  }
  return text.startsWith(head) && text.endsWith(tail) && from <= text.length - tail.length
}

function matches(rule: PlacementRule, { owner, name }: Submission): boolean {
  const inGroup = rule.group === undefined || owner.groups.some((g) => isLike(rule.group, g))
  return inGroup && isLike(rule.user, owner.user) && isLike(rule.name, name)
}

/** As in YARN, a dot becomes `_dot_`; another odd character becomes its code, so names stay apart. */
function asQueueName(text: string | undefined): string | undefined {
  return text
    ?.replaceAll('.', '_dot_')
    .replace(/[^\w-]/g, (odd) => `_${odd.charCodeAt(0).toString(16)}_`)
}

/** One path, or one for each secondary group; none if a placeholder has no value. */
function targetsOf(target: string, rule: PlacementRule, submission: Submission): string[] {
  const { owner, name, queue } = submission
  const secondaries = target.includes('{secondaryGroup}') ? owner.groups.slice(1) : ['']
  return secondaries.flatMap((secondary) => {
    const values: Record<string, string | undefined> = {
      user: asQueueName(owner.user),
      group: asQueueName(owner.groups.find((group) => isLike(rule.group, group))),
      secondaryGroup: asQueueName(secondary),
      name: asQueueName(name),
      queue,
    }
    const path = target.replace(PLACEHOLDER, (whole, key: string) => values[key] ?? whole)
    return path.includes('{') ? [] : [path]
  })
}

function includes({ users = [], groups = [] }: People, person: Person): boolean {
  const isNamed = users.includes('*') || users.includes(person.user)
  return isNamed || groups.some((group) => person.groups.includes(group))
}

/** Refuses unless every queue on the way is open and lets this person submit. Returns the path. */
export function checkEntry(cluster: Cluster, steps: Step[], person: Person): string {
  for (const { path, config } of steps) {
    const submit = config.acl?.submit
    if (submit !== undefined && !person.isAdmin && !includes(submit, person)) {
      throw new Refusal(
        'forbidden',
        `queue: ${person.user} may not submit to ${path}; use another, or ask to join its acl.submit`,
      )
    }
    if (config.state === 'stopped') {
      throw new Refusal('queueStopped', `queue: ${path} is stopped and takes no new apps`)
    }
  }
  const { path } = steps.at(-1) as Step
  const queueCount = cluster.queues.size
  const isFull = queueCount > LIMITS.queues || queueCount * cluster.pools.size > 2 * LIMITS.queues
  if (isFull && !cluster.queues.has(path)) {
    throw new Refusal('clusterFull', `queue: the cluster has its limit of ${queueCount} queues`)
  }
  return path
}

export function administers(person: Person, app: App): boolean {
  return person.user === app.user || administersQueue(person, app.queue)
}

export function administersQueue(person: Person, queue: Queue): boolean {
  const isListed = ({ config }: Queue): boolean => includes(config.acl?.administer ?? {}, person)
  return person.isAdmin || ancestry(queue).some(isListed)
}
