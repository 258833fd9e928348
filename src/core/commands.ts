import type {
  AllocateReply,
  AllocateRequest,
  AppChange,
  AttachReply,
  FinishRequest,
  SubmitRequest,
} from '../protocol/apps.ts'
import type { Launch } from '../protocol/asks.ts'
import type { ClusterConfig } from '../protocol/config.ts'
import type {
  DrainRequest,
  NodeBatch,
  NodeChange,
  NodeEvent,
  SyncReply,
  SyncRequest,
} from '../protocol/nodes.ts'
import type { AppState, AppView, NodeView } from '../protocol/views.ts'
import type { Fact, ShelvedAsk } from './state/facts.ts'

/** Whom an app belongs to, or who acts on one. An admin passes every ACL. */
export interface Person {
  user: string
  groups: readonly string[]
  isAdmin: boolean
}

/** What each command carries and answers. Bodies have passed their schemas already. */
interface Commands {
  configure: { takes: { config: ClusterConfig }; gives: undefined }
  /** An `epoch` belongs in the caller's token, which holds only while the epoch is current. */
  registerNodes: { takes: NodeBatch; gives: { id: string; epoch: number }[] }
  changeNode: { takes: { node: string; change: NodeChange }; gives: NodeView }
  drainNode: { takes: { node: string } & DrainRequest; gives: NodeView }
  restoreNode: { takes: { node: string }; gives: NodeView }
  removeNode: { takes: { node: string }; gives: undefined }
  /** The node's socket closed. It gets no new work until its next sync. */
  disconnectNode: { takes: { node: string }; gives: undefined }
  sync: { takes: { node: string; request: SyncRequest }; gives: CoreSyncReply }
  submit: {
    takes: {
      request: SubmitRequest
      owner: Person
      /** How each app in `job.after` ended, for those that have left memory. */
      endedBefore?: ReadonlyMap<string, AppState> | undefined
    }
    gives: { id: string; queue: string; epoch: number }
  }
  allocate: {
    takes: {
      app: string
      request: AllocateRequest
      /** The stored records of the asks that `shelvedAskIds` names. */
      shelved?: readonly ShelvedAsk[] | undefined
    }
    gives: AllocateReply
  }
  /** `asks` leaves out the shelved ones. */
  attach: { takes: { app: string }; gives: Omit<AttachReply, 'token'> & { epoch: number } }
  changeApp: { takes: { app: string; change: AppChange; by: Person }; gives: AppView }
  finishApp: { takes: { app: string } & FinishRequest; gives: AppView }
  killApp: { takes: { app: string; by: Person }; gives: AppView }
  /** Acts on the deadlines that are due, and goes on with a cut pass unless a call waits for this. */
  tick: { takes: { isBeforeCall?: boolean }; gives: undefined }
  /** After an outage: every caller gets a full timeout to come back. */
  resume: { takes: unknown; gives: undefined }
  /** After a restore from an export: skips past every id that the original could have used. */
  skipIds: { takes: unknown; gives: undefined }
}

export type CommandType = keyof Commands
export type Command<T extends CommandType = CommandType> = {
  [K in T]: { type: K } & Commands[K]['takes']
}[T]
export type Reply<T extends CommandType> = Commands[T]['gives']

type LaunchEvent = Extract<NodeEvent, { type: 'launch' }>

/** A launch without its command and environment, which are stored apart under `launchId`. */
export type LaunchOrder = Omit<LaunchEvent, keyof Launch | 'appToken'> & {
  launchId: number
  /** Present for an app master that runs as a job: it is handed a token of this epoch. */
  appEpoch?: number | undefined
}
export type CoreNodeEvent = Exclude<NodeEvent, LaunchEvent> | LaunchOrder
export type CoreSyncReply = Omit<SyncReply, 'events'> & { events: CoreNodeEvent[] }

export interface Result<T> {
  reply: T
  /** Already applied. They must be stored before anyone hears the reply. */
  facts: Fact[]
  /** Commands and environments that the facts refer to, to be stored with them. */
  launches: { id: number; app: string; launch: Launch }[]
}
