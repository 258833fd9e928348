import { suggestion } from '../protocol/suggestion.ts'
import { type Draft, descend } from './draft.ts'
import type { Setting, Verdict } from './notes.ts'
import {
  CAPACITY_QUEUE_REASONS,
  CAPACITY_REASONS,
  findVerdict,
  namesIn,
  SITE_REASONS,
} from './reasons.ts'
import { CAPACITY, type Settings } from './settings.ts'
import type { Scheduler } from './site.ts'

const UNKNOWN = 'not a setting that YARN knows'
/** Bounds the work of suggesting a word, which is done for each unknown key. */
const MOST_CANDIDATES = 300
const TEMPLATE = /^(leaf-queue-template|auto-queue-creation-v2\.(leaf-|parent-)?template)\./

interface Known {
  queues: Map<string, Draft>
  siteKeys: string[]
  capacityNames: string[]
}

/** Gives a reason for every property that the conversion did not read. */
export function noteLeftovers(settings: Settings, root: Draft, scheduler: Scheduler): void {
  const sought = [...settings.soughtNames]
  const isSiteKey = (name: string): boolean => name.startsWith('yarn.')
  const known = {
    queues: new Map(descend(root).map((queue) => [queue.key, queue])),
    siteKeys: [...sought.filter(isSiteKey), ...namesIn(SITE_REASONS)],
    capacityNames: [
      ...sought.filter((name) => !isSiteKey(name) && !name.startsWith('user-settings.')),
      ...namesIn([...CAPACITY_REASONS, ...CAPACITY_QUEUE_REASONS]),
    ].slice(-MOST_CANDIDATES),
  }
  for (const setting of settings.unread()) {
    const [kind, reason] = judge(setting, known, scheduler)
    const isOff = kind === 'unsupported' && /^(false|0|)$/.test(setting.value.trim())
    if (isOff) settings.notes.add(setting, 'unneeded', 'it is switched off')
    else settings.notes.add(setting, kind, reason)
  }
}

function judge({ key }: Setting, known: Known, scheduler: Scheduler): Verdict {
  if (key.startsWith(scheduler === 'fair' ? CAPACITY : 'yarn.scheduler.fair.')) {
    return ['ignored', 'a setting of the other scheduler']
  }
  if (key.startsWith(CAPACITY)) return judgeCapacityKey(key.slice(CAPACITY.length), known)
  const isListed = known.siteKeys.includes(key)
  const prefix = `${key.split('.', 3).join('.')}.`
  const hint = suggestion(key, known.siteKeys) || suggestion(prefix, [CAPACITY])
  const verdict = findVerdict(SITE_REASONS, key)
  if (hint && !isListed) return ['ignored', UNKNOWN + hint]
  if (verdict) return verdict
  if (key.startsWith('root.')) return ['ignored', `${UNKNOWN}; did you mean ${CAPACITY}${key}?`]
  return ['unneeded', "it sets up Hadoop's own services, not how the cluster is shared"]
}

function judgeCapacityKey(name: string, known: Known): Verdict {
  const parts = name.split('.')
  if (parts[0] !== 'root') {
    if (known.queues.has(`root.${parts[0]}`)) {
      return ['ignored', `a queue's path starts with root; did you mean ${CAPACITY}root.${name}?`]
    }
    if (known.capacityNames.includes(name) && !findVerdict(CAPACITY_REASONS, name)) {
      return ['ignored', 'it does not apply to the whole cluster in this set-up']
    }
    const hint = suggestion(name, known.capacityNames) || suggestion(parts[0] ?? '', ['root'])
    return findVerdict(CAPACITY_REASONS, name) ?? ['ignored', UNKNOWN + hint]
  }
  let depth = 1
  while (depth < parts.length - 1 && known.queues.has(parts.slice(0, depth + 1).join('.'))) depth++
  const queue = known.queues.get(parts.slice(0, depth).join('.'))
  return judgeQueueKey(queue, parts.slice(depth).join('.'), known.capacityNames)
}

function judgeQueueKey(queue: Draft | undefined, name: string, names: string[]): Verdict {
  if (TEMPLATE.test(name) && !queue?.template)
    return ['ignored', 'the queue makes no queues on demand']
  const bare = name.replace(TEMPLATE, '')
  const verdict = findVerdict(CAPACITY_QUEUE_REASONS, bare)
  if (verdict) return verdict
  if (/^accessible-node-labels\..+\.maximum-am-resource-percent$/.test(bare)) {
    return ['unsupported', 'one limit on app masters covers every pool']
  }
  if (/^accessible-node-labels\..+\.(maximum-)?capacity$/.test(bare)) {
    return [
      'ignored',
      queue?.parent ? 'the queue may not use this label' : 'root has all of every label',
    ]
  }
  if (names.includes(bare)) return ['ignored', 'it does not apply to this kind of queue']
  const [child = '', ...rest] = bare.split('.')
  const isQueueKey = (_: string, index: number): boolean => {
    const tail = rest.slice(index).join('.')
    return names.includes(tail) || TEMPLATE.test(tail) || tail.startsWith('accessible-node-labels.')
  }
  if (!rest.slice(0, 20).some(isQueueKey) || suggestion(child, ['accessible-node-labels'])) {
    return ['ignored', UNKNOWN + suggestion(bare, names)]
  }
  const hint = suggestion(
    child,
    queue?.children.slice(0, MOST_CANDIDATES).map((sibling) => sibling.name) ?? [],
  )
  return ['ignored', `the queue ${child} is not listed in ${queue?.key}.queues${hint}`]
}
