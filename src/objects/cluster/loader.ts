import { summary } from '../../core/index.ts'
import { Refusal } from '../../protocol/problems.ts'
import { Access } from '../access/access.ts'
import type { SharedQuota } from '../access/shares.ts'
import type { Env } from '../env.ts'
import { Host } from './host.ts'
import { unreadableFor, wasRestarted } from './recovery.ts'
import { FactLog, snapshotTable } from './storage/fact-log.ts'
import { Meta } from './storage/meta.ts'
import { createTables, openStore } from './storage/store.ts'

/** Data that could not be read is not read again for this long. */
const RETRY_READING_MS = 10_000

/** Brings a cluster into memory when it is first needed. For an unknown one it writes nothing. */
export class Loader {
  access: Access
  readonly #state: DurableObjectState
  readonly #env: Env
  #host: Host | undefined
  #unreadable: { refusal: Refusal; untilMs: number } | undefined

  constructor(state: DurableObjectState, env: Env) {
    this.#state = state
    this.#env = env
    this.access = this.#newAccess()
  }

  get isLoaded(): boolean {
    return this.#host?.isDiscarded === false
  }

  get exists(): boolean {
    return this.isLoaded || Meta.exists(this.#state.storage.sql)
  }

  /** `bySocket`: a socket that is no longer listed woke the object, so it had only hibernated. */
  load(options?: { bySocket: boolean }): Host {
    if (this.#host && !this.#host.isDiscarded) return this.#host
    // The old state must be collectable before the new one is built.
    this.#host = undefined
    const host = this.#recover()
    const { meta } = host.store
    const runId = this.#env.HEDDLE_RUN_ID ?? ''
    const hasSockets = host.sockets.count > 0
    if (wasRestarted(meta, runId, hasSockets || options?.bySocket === true))
      host.run({ type: 'resume' })
    host.commit()
    meta.set('runId', runId)
    meta.set('hasSockets', hasSockets)
    this.#host = host
    return host
  }

  loadOrCreate(): Host {
    const { storage } = this.#state
    if (!this.exists) {
      storage.transactionSync(() => {
        const meta = createTables(storage.sql)
        snapshotTable(storage.sql, 0).create()
        FactLog.create(storage.sql, meta, 0, 0)
      })
    }
    return this.load()
  }

  async erase(refusal: Refusal): Promise<void> {
    this.#host?.discard(refusal)
    this.#host = undefined
    this.#unreadable = undefined
    await this.#state.storage.deleteAlarm()
    await this.#state.storage.deleteAll()
    this.access = this.#newAccess()
  }

  #recover(): Host {
    if (this.#unreadable && Date.now() < this.#unreadable.untilMs) throw this.#unreadable.refusal
    if (!this.exists) {
      throw new Refusal('notFound', 'no such cluster: check its name, or have an admin create it')
    }
    const { storage } = this.#state
    try {
      // The transaction undoes a migration of data that then proves unreadable.
      return storage.transactionSync(
        () => new Host(this.#state, this.access, openStore(storage.sql)),
      )
    } catch (error) {
      const refusal = unreadableFor(error)
      this.#unreadable = { refusal, untilMs: Date.now() + RETRY_READING_MS }
      throw refusal
    }
  }

  #newAccess(): Access {
    return new Access(this.#state.storage, this.#env, (quota) => this.#usageOf(quota))
  }

  #usageOf(quota: SharedQuota): number {
    let host: Host
    try {
      host = this.load()
    } catch (error) {
      // A cluster that is not there, or cannot be read, uses none of its tenant's quotas.
      if (error instanceof Refusal) return 0
      throw error
    }
    const { nodes, apps, containers } = summary(host.cluster)
    if (quota === 'nodes') return nodes.running + nodes.draining + nodes.drained + nodes.lost
    return quota === 'apps' ? apps.waiting + apps.running : containers.pending
  }
}
