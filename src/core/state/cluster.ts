import type { AppEvent } from '../../protocol/apps.ts'
import type { AppView } from '../../protocol/views.ts'
import type { Result } from '../commands.ts'
import type { Shape } from '../placement/shapes.ts'
import { Queue } from '../queues/queue.ts'
import { type ClusterSettings, clusterSettings } from '../queues/settings.ts'
import { IdTable } from '../structures/id-table.ts'
import type { App, Ask, Container } from './app.ts'
import type { Counters, Fact } from './facts.ts'
import type { Node } from './node.ts'
import type { Pool } from './pool.ts'
import { ResourceTable } from './sizes.ts'
import { Timers } from './timers.ts'

/** Hears of changes as their facts are applied, in replay too, but not from snapshots. */
export interface Observer {
  /** A job's events too. For `resized` and `rolledBack`, the container still has its old size. */
  appEvent(app: App, event: AppEvent, atMs: number, container: Container | undefined): void
  /** `moved` is a new queue or priority; `fromQueuePath` is the queue that it was in before. */
  appChanged(
    app: App,
    change: 'submitted' | 'admitted' | 'moved' | 'ended',
    atMs: number,
    fromQueuePath: string,
  ): void
  /** The ask's `count` was lowered, and so it waits for this many containers fewer. */
  askWithdrawn?(ask: Ask, count: number, atMs: number): void
  /** The app leaves memory, and this is its last view. */
  appRemoved(view: AppView, atMs: number): void
  nodeChanged(
    node: Node,
    change: 'joined' | 'changed' | 'draining' | 'restored' | 'lost' | 'removed',
    atMs: number,
  ): void
}

/** Where the containers with one tag are, and the shapes that care. */
export interface TagCounts {
  byNode: Map<Node, number>
  byRack: Map<string, number>
  watchers: Set<Shape>
}

/** One cluster's state: data alone. Only applying a fact changes what a snapshot holds. */
export class Cluster {
  /** The time of the command or fact in hand. It never runs backwards. */
  nowMs = 0
  settings: ClusterSettings = clusterSettings({})
  readonly counters: Counters = {
    nextNode: 1,
    nextApp: 1,
    nextAsk: 1,
    nextContainer: 1,
    nextLaunch: 1,
    nextEpoch: 1,
    createdAtMs: 0,
    resumedAtMs: 0,
    totals: {
      appsSubmitted: 0,
      appsSucceeded: 0,
      appsFailed: 0,
      appsKilled: 0,
      grants: 0,
      preemptions: 0,
      rollbacks: 0,
    },
  }

  readonly resources = new ResourceTable()
  readonly root = new Queue('root', undefined)
  readonly queues = new Map<string, Queue>([['root', this.root]])
  /** The default pool, named '', is first. */
  readonly pools = new Map<string, Pool>()
  readonly nodes = new Map<number, Node>()
  readonly nodesById = new Map<string, Node>()
  readonly nodeCounts = { running: 0, draining: 0, drained: 0, lost: 0 }
  readonly apps = new Map<number, App>()
  readonly asks = new Map<number, Ask>()
  readonly containers = new IdTable<Container>()
  readonly tags = new Map<string, TagCounts>()
  readonly timers = new Timers()
  /** Apps that are not admitted yet, oldest first. */
  readonly waitingApps = new Set<App>()
  /** The jobs that wait for an app to succeed, by that app's id. */
  readonly dependents = new Map<string, Set<App>>()
  /** Events in all outboxes, and the text that users chose, for the estimate of memory. */
  eventCount = 0
  shapeCount = 0
  textBytes = 0

  // What the command in hand has made, and has left to do.
  facts: Fact[] = []
  launches: Result<unknown>['launches'] = []
  readonly appsToTend = new Set<App>()
  mayAdmit = false
  stepsLeft = 0
  isPassCut = false
  passes = 0

  // For the service: whom to wake, and whose last-seen time is not written yet.
  readonly changedApps: App[] = []
  readonly changedNodes: Node[] = []
  readonly unwritten = new Set<App | Node>()
  readonly observer: Observer | undefined

  constructor(observer: Observer | undefined) {
    this.observer = observer
  }
}
