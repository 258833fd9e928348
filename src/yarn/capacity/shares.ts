import { boundsOf, DEFAULT_POOL, type Draft, offspring } from '../draft.ts'
import { badValue, type Notes, refusal, type Setting } from '../notes.ts'
import { OTHERS, type Quantity, quantityOf, readPairs, type Vector } from '../quantities.ts'
import { CAPACITY } from '../settings.ts'
import { toNumber, trimDigits } from '../values.ts'
import type { CapacityTree } from './tree.ts'

/** How far from 100 YARN lets siblings' percentages add up. */
const SUM_TOLERANCE = 0.05

interface Sharing {
  tree: CapacityTree
  pool: string
  isMemoryOnly: boolean
  isLegacy: boolean
}

/** A queue among its siblings, with its capacity as the file gives it. */
interface Sibling {
  queue: Draft
  setting: Setting | undefined
  capacity: Vector
}

function uniform(unit: Quantity['unit'], value: number): Vector {
  return new Map([[OTHERS, { unit, value }]])
}

function take({ tree, pool }: Sharing, queue: Draft, name: string): Setting | undefined {
  const key = pool === DEFAULT_POOL ? name : `accessible-node-labels.${pool}.${name}`
  return tree.mayUse(queue, pool) ? tree.settings.take(key, tree.prefixesOf(queue)) : undefined
}

function readCapacity(setting: Setting | undefined): Vector {
  const text = setting?.value.trim() ?? '0'
  if (setting && text.startsWith('[')) return readPairs(setting)
  const isWeight = text.endsWith('w')
  const value = toNumber(isWeight ? text.slice(0, -1) : text)
  if (setting && !(value >= 0 && value <= (isWeight ? 1e9 : 100))) {
    throw badValue(setting, 'a number from 0 to 100, a weight such as 2w, or [memory=…,vcores=…]')
  }
  return uniform(isWeight ? 'weight' : 'percent', value)
}

/** Access to a label is not enough: YARN gives none of it to a queue with no figure for it. */
function isClosed(sharing: Sharing, queue: Draft): boolean {
  if (sharing.pool === DEFAULT_POOL || !queue.parent) return false
  return !take(sharing, queue, 'capacity') && !take(sharing, queue, 'maximum-capacity')
}

function readMax(sharing: Sharing, queue: Draft): Vector {
  if (isClosed(sharing, queue)) return uniform('percent', 0)
  const setting = take(sharing, queue, 'maximum-capacity')
  if (!setting) return new Map()
  const value = toNumber(setting.value)
  const max = setting.value.includes('[') ? readPairs(setting) : undefined
  if (
    max ? [...max.values()].some(({ unit }) => unit === 'weight') : !(value >= 0 || value === -1)
  ) {
    throw badValue(setting, 'a number from 0 to 100, -1, or [memory=…,vcores=…]')
  }
  const vector = max ?? uniform('percent', value < 0 ? 100 : Math.min(value, 100))
  const memory = quantityOf(vector, 'memory')
  return sharing.isMemoryOnly ? new Map(memory && [['memory', memory]]) : vector
}

/** The rules of YARN's legacy queue mode. */
function checkSiblings(sharing: Sharing, parent: Draft, siblings: Sibling[]): void {
  const set = siblings.filter(({ capacity }) =>
    [...capacity.values()].some(({ value }) => value > 0),
  )
  const units = new Set(
    set.flatMap(({ capacity }) => [...capacity.values()].map(({ unit }) => unit)),
  )
  const place = set.at(-1)?.setting ?? siblings[0]?.queue ?? parent
  const label = sharing.pool === DEFAULT_POOL ? '' : ` for the label ${sharing.pool}`
  const subject = `the capacities of ${parent.key}'s children${label}`
  const listing = siblings
    .slice(0, 20)
    .map(({ queue, setting }) => `${queue.name} ${setting?.value.trim() ?? 'not set'}`)
    .join(', ')
  if (units.size > 1) {
    const mend = `use one, or set ${CAPACITY}legacy-queue-mode.enabled to false`
    throw refusal(place, `${subject} mix notations (${listing}); ${mend}`)
  }
  const { settings } = sharing.tree
  const mayBeZero =
    settings.flag('allow-zero-capacity-sum', sharing.tree.prefixesOf(parent)) ||
    sharing.pool !== DEFAULT_POOL ||
    parent.template !== undefined ||
    (parent.parent !== undefined && !hasGuarantee(parent, DEFAULT_POOL))
  if (units.has('amount') || units.has('weight') || (set.length === 0 && mayBeZero)) return
  const sum = set.reduce(
    (total, one) => total + (quantityOf(one.capacity, 'memory')?.value ?? 0),
    0,
  )
  if (siblings.length === 0 || Math.abs(sum - 100) <= SUM_TOLERANCE) return
  throw refusal(place, `${subject} add up to ${trimDigits(sum)}, not 100 (${listing})`)
}

function hasGuarantee(queue: Draft, pool: string): boolean {
  return [...boundsOf(queue, pool).guarantee.values()].some(({ value }) => value > 0)
}

/** Amounts stand. Percentages are served in order, and weights split what they leave. */
function divide(siblings: Sibling[], resource: string): (Quantity | undefined)[] {
  let leftPercent = 100
  const served = siblings.map(({ capacity }) => {
    const quantity = quantityOf(capacity, resource)
    if (quantity?.unit !== 'percent') return quantity && { ...quantity }
    const value = Math.min(quantity.value, leftPercent)
    leftPercent = Math.max(0, leftPercent - value)
    return { ...quantity, value }
  })
  const weights = served.reduce((sum, one) => sum + (one?.unit === 'weight' ? one.value : 0), 0)
  return served.map((one) =>
    one?.unit === 'weight'
      ? { unit: 'percent', value: (leftPercent * one.value) / (weights || 1) }
      : one,
  )
}

/** Whether some claim an amount of the resource, and others a part of what is left. */
function isMixed(siblings: Sibling[], resource: string): boolean {
  const set = siblings
    .flatMap(({ capacity }) => quantityOf(capacity, resource) ?? [])
    .filter(({ value }) => value > 0)
  return set.some(({ unit }) => unit === 'amount') && set.some(({ unit }) => unit !== 'amount')
}

/** YARN lends idle room in proportion to guarantees, which Heddle does by weight. */
function setWeights(
  parent: Draft,
  siblings: Sibling[],
  template: Sibling | undefined,
  notes: Notes,
): void {
  const all = template ? [...siblings, template] : siblings
  const written = all.map(({ capacity }) => quantityOf(capacity, 'memory'))
  const isByWeight = written.every((one) => one?.unit !== 'percent' || one.value === 0)
  const shares = isByWeight ? written : [...divide(siblings, 'memory'), written[siblings.length]]
  const parts = shares.flatMap((one) => (one && one.unit !== 'amount' ? [one.value] : []))
  // An amount and a percentage cannot be compared before the cluster's size is known.
  const mean = isMixed(all, 'memory') ? parts.reduce((a, b) => a + b) / parts.length : undefined
  if (mean !== undefined) {
    notes.add(
      parent,
      'changed',
      'children with absolute guarantees borrow idle room with the mean weight of the others',
    )
  }
  const weights = all.map((_, index) => {
    const share = shares[index]
    return trimDigits(share?.unit === 'amount' ? (mean ?? share.value / 1024) : (share?.value ?? 0))
  })
  if (new Set(weights).size === 1) return
  for (const [index, queue] of offspring(parent).entries()) queue.own.weight = weights[index]
}

function readSibling(sharing: Sharing, queue: Draft): Sibling {
  const setting = take(sharing, queue, 'capacity')
  const isByWeight = !setting && sharing.tree.isFlexibleTemplate(queue)
  return { queue, setting, capacity: isByWeight ? uniform('weight', 1) : readCapacity(setting) }
}

const BY_WEIGHT =
  'its children share by weight with the queues made on demand, so no fixed guarantee holds ' +
  'in or below them, nor a user-limit-factor of one'

/** Sets the guarantee, maximum and weight of every queue below `parent`, in one pool. */
function shareAmongChildren(sharing: Sharing, parent: Draft, isGuaranteed = true): void {
  const { tree, pool, isMemoryOnly } = sharing
  const siblings = parent.children.map((queue) => readSibling(sharing, queue))
  const template = parent.template && readSibling(sharing, parent.template)
  const all = template ? [...siblings, template] : siblings
  if (sharing.isLegacy) checkSiblings(sharing, parent, siblings)
  if (pool === DEFAULT_POOL) setWeights(parent, siblings, template, tree.settings.notes)
  const named = all.flatMap(({ capacity }) => [...capacity.keys()])
  for (const resource of isMemoryOnly ? ['memory'] : new Set(['memory', 'cpu', ...named])) {
    if (isMixed(siblings, resource)) parent.own.absoluteFirst = true
    const shares = [
      ...divide(siblings, resource),
      ...(template ? divide([template], resource) : []),
    ]
    for (const [index, { queue, capacity }] of all.entries()) {
      const share = shares[index]
      const floats = template && quantityOf(capacity, resource)?.unit === 'weight'
      if (floats && pool === DEFAULT_POOL) tree.settings.notes.add(parent, 'changed', BY_WEIGHT)
      if (share && !floats && (isGuaranteed || share.unit === 'amount')) {
        boundsOf(queue, pool).guarantee.set(resource, share)
      }
    }
  }
  for (const { queue } of all) {
    if (!isClosed(sharing, parent)) boundsOf(queue, pool).max = readMax(sharing, queue)
    shareAmongChildren(sharing, queue, hasGuarantee(queue, pool))
  }
}

export function shareRoot(sharing: Sharing): void {
  const { root, settings } = sharing.tree
  const capacity = take(sharing, root, 'capacity')
  if (capacity) settings.notes.add(capacity, 'unneeded', 'root always has everything')
  const max = readMax(sharing, root)
  const written = take(sharing, root, 'maximum-capacity')
  if (sharing.pool === DEFAULT_POOL) boundsOf(root, DEFAULT_POOL).max = max
  else if (
    written &&
    [...max.values()].some(({ unit, value }) => unit !== 'percent' || value < 100)
  ) {
    settings.notes.add(written, 'unsupported', 'root has no maximum in a named pool')
  }
  shareAmongChildren(sharing, root)
}
