import type { AppEvent } from '../../protocol/apps.ts'
import type { AskTerms } from '../../protocol/asks.ts'
import { toMs } from '../../protocol/units.ts'
import type { AppState } from '../../protocol/views.ts'
import type { Entry } from '../placement/line.ts'
import type { Queue } from '../queues/queue.ts'
import { Outbox } from '../structures/outbox.ts'
import type { Account } from './account.ts'
import type { AppRecord, AskRecord, ContainerDetail, JobRecord, Retry } from './facts.ts'
import type { Hold, Node } from './node.ts'
import type { Size } from './sizes.ts'
import type { Timer } from './timers.ts'

export const JOB_ASK = 'tasks'

export class App implements AppRecord {
  number = 0
  name = ''
  queuePath = ''
  user = ''
  priority = 0
  askOrder = ''
  epoch = 0
  state: AppState = 'waiting'
  detail: string | null = null
  submittedAtMs = 0
  startedAtMs: number | null = null
  endedAtMs: number | null = null
  seenAtMs = 0
  seq = 0
  seqDigest = 0
  avoidNodes: string[] = []
  hasShelvedAsks = false
  revision = 0
  job: JobRecord | null = null
  /** A job's tasks that are to run again, soonest first. */
  readonly retries: Retry[] = []
  readonly outbox = new Outbox<AppEvent>()

  // The rest is derived.
  readonly id: string
  queue: Queue
  readonly asks = new Map<string, Ask>()
  increases: Set<Ask> | undefined = undefined
  readonly containers: Container[] = []
  /** One for each pool that it has asked in. */
  accounts: readonly Account[] = []
  reservedNodes = 0
  /** With more asks than this, it is time to look for settled ones. */
  shelveAbove = 0
  /** Exact, but kept only in memory; undefined until it calls after a recovery. */
  heardAtMs: number | undefined = undefined
  isChanged = false
  timer: Timer | undefined = undefined

  constructor(record: AppRecord, queue: Queue) {
    Object.assign(this, record)
    this.id = `app-${record.number}`
    this.queue = queue
  }
}

/** Shared, so that plain asks cost no memory for terms, and compare at once. */
export const NO_TERMS: AskTerms = {}

export class Ask {
  readonly number: number
  readonly id: string
  readonly app: App
  readonly size: Size
  readonly terms: AskTerms
  readonly launch: AskRecord['launch']
  /** Set on an increase: an ask for the difference, on the container's own node. */
  readonly grows: Container | undefined
  count: number
  granted: number
  priority: number
  pendingSinceMs: number
  progressAtMs: number
  /** The limit at which smaller asks have been passing it, and since when. */
  passed: { account: Account; atMs: number } | undefined = undefined

  // The rest is derived.
  readonly maxRuntimeMs: number
  liveCount = 0
  /** Its place in its own pool's line, then in each pool that lends to it. Empty unless pending. */
  entries: readonly Entry[] = []
  holds: Set<Hold> | undefined = undefined
  reservedCount = 0
  claimedCount = 0
  timer: Timer | undefined = undefined

  constructor(record: AskRecord, app: App, size: Size, grows: Container | undefined) {
    this.number = record.number
    this.id = record.id
    this.app = app
    this.size = size
    this.terms = Object.keys(record.terms).length === 0 ? NO_TERMS : record.terms
    this.launch = record.launch
    this.grows = grows
    this.count = record.count
    this.granted = record.granted
    this.priority = record.priority
    this.pendingSinceMs = record.pendingSinceMs
    this.progressAtMs = record.progressAtMs
    this.maxRuntimeMs = this.terms.maxRuntime === undefined ? Infinity : toMs(this.terms.maxRuntime)
  }

  get pending(): number {
    return Math.max(0, this.count - this.granted)
  }

  /** How many containers must be granted in one step. */
  get members(): number {
    return this.terms.gang ? this.pending : 1
  }

  get isJobs(): boolean {
    return this.app.job !== null && this.id === JOB_ASK
  }
}

export const CONTAINER_STATES = ['granted', 'launched', 'running', 'stopping'] as const

/** A gang's members have the ids from `first` on, in order of rank. */
export interface Gang {
  readonly first: number
  readonly peers: string[]
}

/** Kept small: a cluster holds hundreds of thousands. */
export class Container {
  readonly id: number
  readonly ask: Ask
  readonly node: Node
  readonly grantedAtMs: number
  size: Size
  state: (typeof CONTAINER_STATES)[number] = 'granted'
  devices: readonly string[] | undefined = undefined
  gang: Gang | undefined = undefined
  /** Replaced, never changed, so that a snapshot may keep it. */
  detail: Readonly<ContainerDetail> | undefined = undefined

  // The rest is derived.
  account: Account
  increase: Ask | undefined = undefined
  nodeSlot = -1
  appSlot = -1
  timer: Timer | undefined = undefined

  constructor(id: number, ask: Ask, node: Node, account: Account, grantedAtMs: number) {
    this.id = id
    this.ask = ask
    this.node = node
    this.grantedAtMs = grantedAtMs
    this.size = ask.size
    this.account = account
  }
}

export function containerId(id: number): string {
  return `c${id}`
}

function numberAfter(prefix: string, id: string): number {
  let number = 0
  if (!id.startsWith(prefix) || id.charAt(prefix.length) === '0') return 0
  for (let i = prefix.length; i < id.length; i++) {
    const digit = id.charCodeAt(i) - 48
    if (digit < 0 || digit > 9) return 0
    number = number * 10 + digit
  }
  return number
}

/** 0, which no container has, for text that is not a container's id. */
export function containerNumber(id: string): number {
  return numberAfter('c', id)
}

/** Rises with each app submitted; 0 for text that is not an app's id. */
export function appNumber(id: string): number {
  return numberAfter('app-', id)
}

export function hasEnded(app: App): boolean {
  return app.endedAtMs !== null
}

/** Its asks and its waiting increases. */
export function asksOf(app: App): Ask[] {
  return [...app.asks.values(), ...(app.increases ?? [])]
}

/** Its room is as good as free: it is stopping, or is a victim of preemption. */
export function isLeaving({ detail }: Container): boolean {
  if (detail === undefined) return false
  return detail.stop === null ? detail.warning?.cause === 'preemption' : !detail.stop.isStuck
}

/** When `maxRuntime` ends it; Infinity if nothing does. */
export function endsByMs(container: Container): number {
  return container.grantedAtMs + container.ask.maxRuntimeMs
}
