import type { AppEvent, FinishReason, RejectionCode, WarningCause } from '../../protocol/apps.ts'
import type { AskTerms } from '../../protocol/asks.ts'
import type { ClusterConfig } from '../../protocol/config.ts'
import type { NodeFaults, NodeRegistration } from '../../protocol/nodes.ts'
import type { Resources } from '../../protocol/scalars.ts'
import type { AppState, ClusterSummary, TaskEnd } from '../../protocol/views.ts'

// This file is the stored format: JSON, with null for "none". Changing it needs a migration.
// Facts name nodes, apps, asks and containers by number.

export interface NodeRecord {
  number: number
  id: string
  epoch: number
  registration: NodeRegistration
  seenAtMs: number
  lostAtMs: number | null
  drain: { deadlineMs: number | null } | null
  faults: NodeFaults | null
  isConnected: boolean
  /** It was lost with work on it, and has not said what still runs. */
  owesFullReport: boolean
  /** Containers that it came back with and the cluster does not hold. */
  strays: string[]
  /** It was made smaller than what it holds. */
  isOverfull: boolean
  idleSinceMs: number
}

export interface Task {
  index: number
  attempt: number
  failures: number
}

export interface Retry extends Task {
  readyAtMs: number
}

export type Verdict = 'succeeded' | 'interrupted' | 'failed'

/** A gang is one task whose members are its containers. */
export interface JobRecord {
  tasks: number
  members: number
  parallel: number
  retries: number
  retryDelayMs: number
  isMemorySoft: boolean
  after: string[]
  started: number
  running: number
  succeeded: number
  failed: number
  /** The worst end so far among the running gang's members. */
  verdict: Verdict
  lastEnd: TaskEnd | null
  firstFailure: TaskEnd | null
}

export interface AppRecord {
  number: number
  name: string
  queuePath: string
  user: string
  priority: number
  askOrder: string
  epoch: number
  state: AppState
  detail: string | null
  submittedAtMs: number
  startedAtMs: number | null
  endedAtMs: number | null
  seenAtMs: number
  seq: number
  seqDigest: number
  avoidNodes: string[]
  hasShelvedAsks: boolean
  revision: number
  job: JobRecord | null
}

/** All that is kept of an ask with nothing pending or live. */
export interface ShelvedAsk {
  id: string
  count: number
  granted: number
  priority: number
  resources: Resources
  terms: AskTerms
  launch: { id: number; digest: number } | null
}

export interface AskRecord extends ShelvedAsk {
  number: number
  app: number
  /** The container that it would enlarge by `resources`, if it is an increase. */
  grows: number | null
  pendingSinceMs: number
  /** Its last grant, or `pendingSinceMs`. */
  progressAtMs: number
}

export interface IncreaseToken {
  version: number
  resources: Resources
  expiresAtMs: number
  isRedeemed: boolean
}

/** What only some containers have. */
export interface ContainerDetail {
  version: number
  /** The size to go back to, and when, while an increase is unconfirmed. */
  rollback: { resources: Resources; atMs: number } | null
  tokens: IncreaseToken[]
  warning: { cause: WarningCause; deadlineMs: number; isSignalled: boolean } | null
  /** `isStuck` once the node has taken a whole timeout without reporting the exit. */
  stop: { reason: FinishReason; atMs: number; isStuck: boolean } | null
  task: Task | null
  ports: Record<string, number> | null
}

export type NodeOrder = { cursor: number; container: string } & (
  | { type: 'launch'; launchId: number }
  | { type: 'resize'; resources: Resources }
  | { type: 'warn'; signal: string; deadline: number; cause: WarningCause }
  | { type: 'stop'; graceMs: number }
)

export interface Counters {
  nextNode: number
  nextApp: number
  nextAsk: number
  nextContainer: number
  nextLaunch: number
  nextEpoch: number
  createdAtMs: number
  resumedAtMs: number
  totals: ClusterSummary['totals']
}

export type HoldKind = 'reservation' | 'claim'
export type Rejection = { code: RejectionCode; detail: string; container?: string; ask?: string }

export type ClusterFact =
  | [type: 'configured', config: ClusterConfig]
  | [type: 'counters', counters: Partial<Counters>]
  | [type: 'resumed']
  /** Pairs of a number and a time. */
  | [type: 'seen', nodes: number[], apps: number[]]

export type NodeFact =
  | [type: 'nodeJoined', node: NodeRecord]
  | [type: 'nodeChanged', node: number, change: Partial<NodeRecord>]
  | [type: 'nodeRemoved', node: number]
  | [type: 'nodeAcked', node: number, cursor: number]
  | [type: 'toldToStop', node: number, containers: string[]]

export type AppFact =
  | [type: 'submitted', app: AppRecord]
  | [type: 'appChanged', app: number, change: Partial<AppRecord>]
  | [type: 'appRemoved', app: number]
  | [type: 'sequenced', app: number, seq: number, digest: number]
  | [type: 'acked', app: number, cursor: number]
  | [type: 'rejected', app: number, rejection: Rejection]
  | [type: 'jobChanged', app: number, change: Partial<JobRecord>]
  | [type: 'retryAdded', app: number, retry: Retry]
  | [type: 'retryTaken', app: number]

export type AskFact =
  | [type: 'asked', ask: AskRecord]
  | [type: 'askChanged', ask: number, count: number, priority: number]
  | [type: 'askShelved', ask: number, app: string, shelved: ShelvedAsk]
  | [type: 'increaseEnded', ask: number]
  /** Smaller asks began to pass it at the limit of the account at this depth. */
  | [type: 'passed', ask: number, depth: number, atMs: number]
  | [type: 'held', ask: number, node: number, kind: HoldKind, count: number]
  | [type: 'holdDropped', ask: number, node: number, kind: HoldKind, count: number]

export type ContainerFact =
  | [type: 'granted', ask: number, node: number, first: number, count: number, devices?: string[]]
  | [type: 'ganged', first: number, peers: string[]]
  | [type: 'tasked', container: number, task: Task]
  | [type: 'launched', container: number, launchId: number]
  | [type: 'started', container: number, ports: Record<string, number> | null]
  | [type: 'warned', container: number, cause: WarningCause, deadlineMs: number]
  | [type: 'spared', container: number]
  | [type: 'stopped', container: number, reason: FinishReason, graceMs: number]
  | [type: 'stuck', container: number]
  | [type: 'finished', containers: number[], end: ContainerEnd]

export type ResizeFact =
  | [type: 'increased', container: number, resources: Resources, expiresAtMs: number]
  | [type: 'decreased', container: number, resources: Resources]
  | [type: 'rolledBack', container: number, resources: Resources]
  | [type: 'redeemed', container: number, version: number]
  | [type: 'confirmed', container: number, resources: Resources]
  | [type: 'toldSize', container: number, resources: Resources]

export interface ContainerEnd {
  reason: FinishReason
  exitCode?: number | undefined
  detail?: string | undefined
}

/** Found only in snapshots: these put state back without telling anyone. */
export type SnapshotFact =
  | [type: 'node', node: NodeRecord, newestCursor: number, ackedCursor: number]
  | [type: 'app', app: AppRecord, newestCursor: number, ackedCursor: number]
  /** Five numbers each: id, ask, node, state and time of grant. */
  | [type: 'containers', rows: number[]]
  | [
      type: 'container',
      container: number,
      resources: Resources,
      devices: readonly string[] | null,
      detail: ContainerDetail | null,
    ]
  | [type: 'appEvents', app: number, events: AppEvent[]]
  | [type: 'nodeOrders', node: number, orders: NodeOrder[]]
  | [type: 'pastUse', pool: string, key: string, resources: [string, number][], atMs: number]

export type Fact =
  ClusterFact | NodeFact | AppFact | AskFact | ContainerFact | ResizeFact | SnapshotFact
