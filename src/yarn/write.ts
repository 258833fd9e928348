import type { QueueConfig } from '../protocol/config.ts'
import { type Bounds, DEFAULT_POOL, type Draft, type LeafSettings, offspring } from './draft.ts'
import { refusal } from './notes.ts'
import { toPortion } from './quantities.ts'
import { compact, toName } from './values.ts'

/** A child cannot undo these, so they rise only if every sibling has the same. */
const BINDING = new Set(['submit', 'preemptible'])

/** Moves what most siblings say up to their parent, to say it once. */
function lift(queue: Draft): void {
  const children = offspring(queue)
  children.forEach(lift)
  for (const field of Object.keys(children[0]?.leaf ?? {}) as (keyof LeafSettings)[]) {
    const values = children.map(({ leaf }) => leaf[field])
    if (values.includes(undefined) || (field === 'pool' && !queue.parent)) continue
    const texts = values.map((value) => JSON.stringify(value))
    const counts = new Map<string, number>()
    for (const text of texts) counts.set(text, (counts.get(text) ?? 0) + 1)
    const [commonest, count] = [...counts].reduce((best, next) => (next[1] > best[1] ? next : best))
    const value = values[texts.indexOf(commonest)]
    const mayDiffer = count > 1 && !BINDING.has(field) && values.every((one) => covers(one, value))
    if (count < children.length && !mayDiffer) continue
    Object.assign(queue.leaf, { [field]: value })
    for (const [index, child] of children.entries()) {
      if (texts[index] === commonest) child.leaf[field] = undefined
    }
  }
}

/** Whether `one` overrides every field of `other`, so that nothing leaks down to it. */
function covers(one: unknown, other: unknown): boolean {
  if (typeof other !== 'object') return true
  return Object.keys(other ?? {}).every(
    (key) => key !== 'weights' && Object.hasOwn(Object(one), key),
  )
}

function writeBounds(bounds: Bounds | undefined): Pick<QueueConfig, 'guarantee' | 'max'> {
  if (!bounds) return {}
  return {
    guarantee: toPortion(bounds.guarantee, ({ value }) => value === 0),
    max: toPortion(bounds.max, ({ unit, value }) => unit === 'percent' && value >= 100),
  }
}

function writeChildren(queue: Draft, above: Above): Record<string, QueueConfig> | undefined {
  const queues = new Map<string, QueueConfig>()
  for (const child of queue.children) {
    const name = toName(child.name)
    if (queues.has(name)) throw refusal(child, `${child.key} and a sibling both become ${name}`)
    queues.set(name, writeQueue(child, above))
  }
  return queues.size > 0 ? Object.fromEntries(queues) : undefined
}

/** What holds already, and so need not be said again. */
interface Above {
  leaf: LeafSettings
  maxRunningApps: number
}

function writeQueue(queue: Draft, above: Above): QueueConfig {
  const news = Object.entries(queue.leaf).filter(
    ([field, value]) => value !== above.leaf[field as keyof LeafSettings],
  )
  const leaf: LeafSettings = Object.fromEntries(news)
  const { submit, preemptionMode, preemptionAfter, preemptible, ...inherited } = leaf
  const { weight, state, absoluteFirst, maxRunningApps = Infinity } = queue.own
  const here = {
    leaf: { ...above.leaf, ...compact(queue.leaf) },
    maxRunningApps: Math.min(above.maxRunningApps, maxRunningApps),
  }
  const pools = [...queue.bounds]
    .filter(([pool]) => pool !== DEFAULT_POOL)
    .map(([pool, bounds]) => [toName(pool), compact(writeBounds(bounds))])
  const config: QueueConfig = {
    ...writeBounds(queue.bounds.get(DEFAULT_POOL)),
    weight: weight === 1 ? undefined : weight,
    pools: compact(Object.fromEntries(pools)),
    absoluteFirst,
    state,
    ...inherited,
    maxRunningApps: maxRunningApps < above.maxRunningApps ? maxRunningApps : undefined,
    acl: compact({ submit, administer: queue.administer }),
    preemption: compact({ mode: preemptionMode, after: preemptionAfter, preemptible }),
    queues: writeChildren(queue, here),
    template: queue.template && writeQueue(queue.template, here),
  }
  return compact(config) ?? {}
}

/** The tree in as few words as say the same. */
export function writeTree(root: Draft): QueueConfig {
  lift(root)
  return writeQueue(root, { leaf: { order: 'fair' }, maxRunningApps: Infinity })
}
