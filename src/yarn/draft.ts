import type { People, QueueConfig } from '../protocol/config.ts'
import { LIMITS } from '../protocol/limits.ts'
import { type Notes, type Place, quote, refusal, type Setting } from './notes.ts'
import type { Vector } from './quantities.ts'
import { toName } from './values.ts'

export const DEFAULT_POOL = ''

/** Percentages are of the parent's guarantee and of the parent's maximum. */
export interface Bounds {
  guarantee: Vector
  max: Vector
}

/** What holds in a leaf, however YARN came by it. Writing lifts what siblings share. */
export interface LeafSettings
  extends Pick<
    QueueConfig,
    | 'order'
    | 'userLimit'
    | 'maxMasterPercent'
    | 'maxContainer'
    | 'maxLifetime'
    | 'defaults'
    | 'pool'
  > {
  submit?: People | undefined
  preemptionMode?: 'off' | 'guarantee' | 'fair' | undefined
  preemptionAfter?: string | undefined
  preemptible?: false | undefined
}

/** A queue on its way from YARN to Heddle. As a place, it is where the queue is declared. */
export interface Draft extends Place {
  /** YARN's name for it. */
  name: string
  /** YARN's path for it. */
  key: string
  parent: Draft | undefined
  children: Draft[]
  template?: Draft
  bounds: Map<string, Bounds>
  own: Pick<QueueConfig, 'weight' | 'state' | 'maxRunningApps' | 'absoluteFirst'>
  leaf: LeafSettings
  submitAcl?: Setting | undefined
  administerAcl?: Setting | undefined
  administer?: People
}

export function newDraft(name: string, { file, line }: Place, parent?: Draft): Draft {
  const key = parent ? `${parent.key}.${name}` : name
  const place = { file, ...(line === undefined ? {} : { line }) }
  if (key.split('.').length > LIMITS.queueDepth + 1) {
    throw refusal(place, `queues nest more than ${LIMITS.queueDepth} deep`)
  }
  return { ...place, name, key, parent, children: [], bounds: new Map(), own: {}, leaf: {} }
}

export function addChild(parent: Draft, name: string, place: Place, notes: Notes): Draft {
  if (name === '' || name.includes('.')) {
    throw refusal(place, `a queue's name must not be empty or hold a dot; found ${quote(name)}`)
  }
  if (name === 'root' && !parent.parent) throw refusal(place, 'root cannot hold a queue named root')
  const child = newDraft(name, place, parent)
  if (toName(name) !== name) {
    const reason = `renamed ${toName(name)}: names are letters, digits, "-" and "_"`
    notes.add(child, 'changed', reason)
  }
  parent.children.push(child)
  return child
}

export function checkQueueCount(count: number, place: Place): void {
  if (count > LIMITS.queues) throw refusal(place, `there are more than ${LIMITS.queues} queues`)
}

/** The children and the template. */
export function offspring(queue: Draft): Draft[] {
  return queue.template ? [...queue.children, queue.template] : queue.children
}

export function isLeaf(queue: Draft): boolean {
  return queue.parent !== undefined && queue.children.length === 0 && !queue.template
}

/** Parents first, templates included. */
export function descend(queue: Draft): Draft[] {
  return [queue, ...offspring(queue).flatMap(descend)]
}

/** The queue itself first, and root last. */
export function ancestry(queue: Draft): Draft[] {
  return queue.parent ? [queue, ...ancestry(queue.parent)] : [queue]
}

/** The first answer on the way up to root. */
export function nearest<T>(queue: Draft, read: (one: Draft) => T | undefined): T | undefined {
  // Every level is read, so that a value which all leaves override still counts as carried over.
  return ancestry(queue)
    .map(read)
    .find((value) => value !== undefined)
}

export function boundsOf(queue: Draft, pool: string): Bounds {
  const bounds = queue.bounds.get(pool) ?? { guarantee: new Map(), max: new Map() }
  queue.bounds.set(pool, bounds)
  return bounds
}
