import type { ClusterConfig, QueueConfig } from '../../protocol/config.ts'
import type { Account } from '../state/account.ts'
import type { Pool } from '../state/pool.ts'
import { own } from '../structures/support.ts'
import { DEFAULT_QUEUE_SETTINGS } from './settings.ts'

/** A queue as configured. What it uses and may use is in its accounts, one for each pool. */
export class Queue {
  readonly name: string
  readonly path: string
  readonly parent: Queue | undefined
  readonly children = new Map<string, Queue>()
  readonly accounts = new Map<Pool, Account>()
  config: QueueConfig = {}
  settings = DEFAULT_QUEUE_SETTINGS
  isDynamic = false
  // In its whole subtree. `appCount` includes ended apps that are still in memory.
  appCount = 0
  waitingApps = 0
  runningApps = 0
  runningByUser: Map<string, number> | undefined = undefined

  constructor(name: string, parent: Queue | undefined) {
    this.name = name
    this.path = parent === undefined ? name : `${parent.path}.${name}`
    this.parent = parent
  }
}

export function isLeaf(config: QueueConfig): boolean {
  return config.template === undefined && Object.keys(config.queues ?? {}).length === 0
}

/** The queue and those above it, nearest first. */
export function ancestry(queue: Queue): Queue[] {
  return queue.parent === undefined ? [queue] : [queue, ...ancestry(queue.parent)]
}

export function rootConfig(config: ClusterConfig): QueueConfig {
  const { pools: _declared, ...root } = config
  return isLeaf(root) ? { ...root, queues: { default: {} } } : root
}

export function fullPath(path: string): string {
  return path === 'root' || path.startsWith('root.') ? path : `root.${path}`
}

/** Whether a full path is the queue's or one beneath it. */
export function isWithinQueue(path: string, queue: string): boolean {
  return `${path}.`.startsWith(`${fullPath(queue)}.`)
}

export interface Step {
  path: string
  config: QueueConfig
  isDynamic: boolean
}

/** Each queue from root down a full path, made from templates where need be. */
export function walkConfig(root: QueueConfig, path: string): Step[] | undefined {
  let step: Step = { path: 'root', config: root, isDynamic: false }
  const steps = [step]
  for (const name of path.split('.').slice(1)) {
    const declared = own(step.config.queues, name)
    const config = declared ?? step.config.template
    if (config === undefined) return undefined
    step = { path: `${step.path}.${name}`, config, isDynamic: step.isDynamic || !declared }
    steps.push(step)
  }
  return steps
}

export function leadsToLeaf(steps: Step[] | undefined): steps is Step[] {
  return steps !== undefined && isLeaf((steps.at(-1) as Step).config)
}
