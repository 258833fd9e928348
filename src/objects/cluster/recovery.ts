import {
  type Cluster,
  createCluster,
  finishRecovery,
  type Observer,
  replay,
} from '../../core/index.ts'
import { Refusal } from '../../protocol/problems.ts'
import { logFailure } from '../../protocol/service-log.ts'
import type { History } from '../history/index.ts'
import type { FactLog } from './storage/fact-log.ts'
import { damaged, type Meta } from './storage/meta.ts'

/** Rebuilds the scheduler's state from the snapshot and the commits after it. */
export function recover(log: FactLog, history: History, observer: Observer): Cluster {
  const cluster = createCluster(observer)
  history.watch(cluster)
  log.read({
    snapshotChunk: (facts) => replay(cluster, facts, 0),
    commit: (commit, number) => {
      history.beginCommit(number)
      for (const [atMs, facts] of commit) {
        history.advance(atMs)
        replay(cluster, facts, atMs)
      }
    },
  })
  finishRecovery(cluster)
  history.beginCommit(Number.POSITIVE_INFINITY)
  return cluster
}

/** Whatever stops a recovery, the caller learns that the data is at fault and is still there. */
export function unreadableFor(error: unknown): Refusal {
  if (error instanceof Refusal && error.code === 'storageUnreadable') return error
  logFailure('recoveryFailed', error)
  return damaged("the service's log has the cause")
}

/**
 * Whether the object was stopped, where it might only have hibernated. Sockets outlive nothing but
 * a hibernation, and a self-hosted server names each of its runs. An overdue alarm is the third sign.
 */
export function wasRestarted(meta: Meta, runId: string, hasSockets: boolean): boolean {
  if (hasSockets) return false
  return meta.get('hasSockets') === true || (meta.get('runId') ?? runId) !== runId
}
