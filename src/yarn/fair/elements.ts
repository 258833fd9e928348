import { suggestion } from '../../protocol/suggestion.ts'
import type { Element } from '../files/xml.ts'
import type { Notes } from '../notes.ts'
import { FAIR_REASONS, findVerdict } from '../reasons.ts'

const TAGS = {
  allocations: [
    'queue',
    'user',
    'queuePlacementPolicy',
    'userMaxAppsDefault',
    'queueMaxAppsDefault',
    'queueMaxResourcesDefault',
    'queueMaxAMShareDefault',
    'defaultMinSharePreemptionTimeout',
    'defaultFairSharePreemptionTimeout',
    'fairSharePreemptionTimeout',
    'defaultQueueSchedulingPolicy',
  ],
  queue: [
    'queue',
    'minResources',
    'maxResources',
    'maxChildResources',
    'maxContainerAllocation',
    'maxRunningApps',
    'maxAMShare',
    'weight',
    'schedulingPolicy',
    'minSharePreemptionTimeout',
    'fairSharePreemptionTimeout',
    'allowPreemptionFrom',
    'aclSubmitApps',
    'aclAdministerApps',
  ],
  user: ['maxRunningApps'],
} as const

const ALIASES = new Map([
  ['pool', 'queue'],
  ['schedulingMode', 'schedulingPolicy'],
  ['defaultQueueSchedulingMode', 'defaultQueueSchedulingPolicy'],
])

type Holder = keyof typeof TAGS
type Tag<H extends Holder> = (typeof TAGS)[H][number]

/** The children of one element that YARN reads. The others are noted as they are met. */
export class Fields<H extends Holder> {
  readonly #byTag = new Map<string, Element[]>()
  readonly #notes: Notes

  /** `owner` names the queue or user in messages. */
  constructor(holder: H, elements: Element[], owner: string, notes: Notes) {
    this.#notes = notes
    const known: readonly string[] = TAGS[holder]
    for (const element of elements) {
      const tag = ALIASES.get(element.key) ?? element.key
      const field = { ...element, key: `<${element.key}>${owner && ` of ${owner}`}` }
      if (known.includes(tag)) {
        const same = this.#byTag.get(tag) ?? []
        this.#byTag.set(tag, same)
        same.push(field)
        continue
      }
      const home = Object.entries(TAGS).find(([, tags]) => tags.some((one) => one === tag))?.[0]
      const reason = home
        ? `it belongs directly in <${home}>`
        : `not an element that YARN knows${suggestion(tag, known)}`
      notes.add(field, ...(findVerdict(FAIR_REASONS, tag) ?? ['ignored', reason]))
    }
  }

  all(tag: Tag<H>): Element[] {
    return this.#byTag.get(tag) ?? []
  }

  /** Of several, the last holds. */
  one(tag: Tag<H>): Element | undefined {
    const same = this.all(tag)
    for (const lost of same.splice(0, same.length - 1)) {
      this.#notes.add(lost, 'ignored', 'a later element of this name replaces it')
    }
    return same[0]
  }
}
