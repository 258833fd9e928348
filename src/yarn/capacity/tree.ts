import { LIMITS } from '../../protocol/limits.ts'
import { addChild, checkQueueCount, type Draft, nearest, newDraft } from '../draft.ts'
import { badValue, refusal } from '../notes.ts'
import { CAPACITY, type Settings } from '../settings.ts'
import { splitList } from '../values.ts'

const FLEXIBLE = 'auto-queue-creation-v2'

/** The queues of a capacity-scheduler file, and where each one's settings are found. */
export class CapacityTree {
  readonly root: Draft
  readonly settings: Settings
  /** Parents whose children come and go, and share by weight. */
  readonly #flexible = new Set<Draft>()
  readonly #prefixes = new Map<Draft, string[]>()
  #count = 0

  constructor(settings: Settings, file: string) {
    this.settings = settings
    this.root = newDraft('root', { file })
    this.#grow(this.root)
    if (this.root.children.length > 0 || this.root.template) return
    const first = settings.unread().find((setting) => setting.file === file) ?? { file, line: 1 }
    throw refusal(
      first,
      `${CAPACITY}root.queues is not set, so there are no queues; ` +
        'if this is yarn-site.xml, give it as --site; if it adds to another file, import the two as one',
    )
  }

  prefixesOf(queue: Draft): string[] {
    return this.#prefixes.get(queue) ?? [`${CAPACITY}${queue.key}.`]
  }

  isTemplate(queue: Draft): boolean {
    return this.#prefixes.has(queue)
  }

  isFlexibleTemplate(queue: Draft): boolean {
    return this.isTemplate(queue) && this.#flexible.has(queue.parent as Draft)
  }

  /** The labels that a queue names, itself or through the nearest queue above it. */
  accessibleLabels(queue: Draft): string[] {
    const listed = nearest(queue, (one) =>
      this.settings.take('accessible-node-labels', this.prefixesOf(one)),
    )
    // Root has every label, whatever it says.
    const isRoots = listed?.key === `${CAPACITY}root.accessible-node-labels`
    return listed && !isRoots ? splitList(listed.value) : ['*']
  }

  mayUse(queue: Draft, label: string): boolean {
    return label === '' || this.accessibleLabels(queue).some((one) => one === '*' || one === label)
  }

  /** The labels that any queue below root lists, defaults to or has a capacity in. */
  labels(queues: Draft[]): string[] {
    const below = queues.filter((queue) => queue.parent)
    const prefixes = new Set(below.flatMap((queue) => this.prefixesOf(queue)))
    const labels = new Set(below.flatMap((queue) => this.accessibleLabels(queue)))
    for (const queue of queues) labels.add(this.defaultLabel(queue))
    for (const key of this.settings.keys()) {
      const [, prefix = '', label = ''] =
        /^(.+?\.)accessible-node-labels\.([^.]+)\.(?:maximum-)?capacity$/.exec(key) ?? []
      if (prefixes.has(prefix)) labels.add(label)
    }
    const named = [...labels].filter((label) => label !== '*' && label !== '')
    if (named.length <= LIMITS.pools) return named
    throw refusal(this.root, `there are more than ${LIMITS.pools} node labels`)
  }

  defaultLabel(queue: Draft): string {
    const own = this.settings.take('default-node-label-expression', this.prefixesOf(queue))
    const label = own?.value.trim() ?? (queue.parent ? this.defaultLabel(queue.parent) : '')
    if (own && !/^[\w-]*$/.test(label)) throw badValue(own, 'the name of one label')
    if (this.mayUse(queue, label)) return label
    if (!own) return ''
    throw refusal(own, `${queue.key} defaults to the label ${label}, which it may not use`)
  }

  /** Lets a flexible parent make parents too, as `a.%primary_group.%user` needs. */
  deepenTemplate(parent: Draft): void {
    if (!this.#flexible.has(parent) || parent.template?.template) return
    const middle = this.#addTemplate(parent, flexiblePrefixes(parent.key, 'parent-template'))
    this.#addTemplate(middle, flexiblePrefixes(middle.key, 'leaf-template'))
    this.#flexible.add(middle)
  }

  #grow(queue: Draft): void {
    const { settings } = this
    const prefixes = this.prefixesOf(queue)
    const listed = settings.take('queues', prefixes)
    for (const name of splitList(listed?.value ?? '')) {
      checkQueueCount(++this.#count, listed ?? queue)
      this.#grow(addChild(queue, name, listed ?? queue, settings.notes))
    }
    const isManaged = settings.flag('auto-create-child-queue.enabled', prefixes)
    if (settings.flag(`${FLEXIBLE}.enabled`, prefixes)) {
      this.#flexible.add(queue)
      this.#addTemplate(queue, flexiblePrefixes(queue.key, 'leaf-template'))
      const depth = settings.number(`${FLEXIBLE}.maximum-queue-depth`, [...prefixes, CAPACITY]) ?? 2
      const parentPrefix = `${prefixes[0]}${FLEXIBLE}.parent-template.`
      const makesParents = settings.keys().some((key) => key.startsWith(parentPrefix))
      if (makesParents && depth > 1) this.deepenTemplate(queue)
    } else if (isManaged) this.#addTemplate(queue, [`${prefixes[0]}leaf-queue-template.`])
  }

  #addTemplate(parent: Draft, prefixes: string[]): Draft {
    parent.template = newDraft('*', parent, parent)
    this.#prefixes.set(parent.template, prefixes)
    return parent.template
  }
}

/** A template may be set on the parent's own path, or on one that ends in wildcards. */
function flexiblePrefixes(path: string, kind: string): string[] {
  const parts = path.split('.')
  const paths = parts.map((_, stars) =>
    [...parts.slice(0, parts.length - stars), ...Array(stars).fill('*')].join('.'),
  )
  return [kind, 'template'].flatMap((name) =>
    paths.map((one) => `${CAPACITY}${one}.${FLEXIBLE}.${name}.`),
  )
}
