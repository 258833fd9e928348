import { Refusal } from '../../protocol/problems.ts'
import { log } from '../../protocol/service-log.ts'
import { Access, noSuchCluster } from '../access/access.ts'
import type { SharedQuota } from '../access/shares.ts'
import type { Env } from '../env.ts'
import { Host } from './host.ts'
import { unreadableFor, wasRestarted } from './recovery.ts'
import { FORMAT, Meta } from './storage/meta.ts'
import { createTables, dropTables, openStore, sealTables } from './storage/store.ts'
import type { BodyReader } from './transfer/lines.ts'
import { stageExport } from './transfer/restore.ts'
import { usageOf } from './usage.ts'

/** Data that could not be read is not read again for this long. */
const RETRY_READING_MS = 10_000

/** Brings a cluster into memory when it is first needed. For an unknown one it writes nothing. */
export class Loader {
  access: Access
  readonly #state: DurableObjectState
  readonly #env: Env
  #host: Host | undefined
  #restoring: AbortController | undefined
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
    const isRestart = wasRestarted(meta, runId, hasSockets || options?.bySocket === true)
    if (isRestart) {
      host.run({ type: 'resume' })
      host.commit()
    }
    meta.set('runId', runId)
    meta.set('hasSockets', hasSockets)
    this.#host = host
    const { tenant, cluster } = this.access.membership
    log('info', 'loaded', { tenant, cluster, isRestart, commit: host.store.log.lastCommit })
    return host
  }

  loadOrCreate(): Host {
    const { storage } = this.#state
    this.#refuseIfRestoring()
    if (!this.exists) {
      storage.transactionSync(() => {
        createTables(storage.sql)
        sealTables(storage.sql, FORMAT, 0, 0)
      })
    }
    return this.load()
  }

  /** Makes the cluster from an export. Until that has arrived whole, there is no cluster. */
  async restore(body: BodyReader): Promise<Host> {
    const { storage } = this.#state
    const { access } = this
    this.#refuseIfRestoring()
    if (this.exists) {
      throw new Refusal(
        'alreadyExists',
        'the cluster exists: restore under a new name, or delete it first',
      )
    }
    const stop = new AbortController()
    this.#restoring = stop
    try {
      const { format, chunks, commit, usage } = await stageExport(storage.sql, body, stop.signal)
      return await access.within(usage, () => {
        stop.signal.throwIfAborted()
        sealTables(storage.sql, format, chunks, commit)
        const host = this.load()
        host.run({ type: 'skipIds' })
        host.run({ type: 'resume' })
        host.commit()
        return host
      })
    } catch (error) {
      if (!stop.signal.aborted) {
        this.#forget()
        dropTables(storage.sql)
      }
      throw error
    } finally {
      if (this.#restoring === stop) this.#restoring = undefined
    }
  }

  async erase(refusal: Refusal): Promise<void> {
    this.#restoring?.abort(refusal)
    this.#restoring = undefined
    this.#forget(refusal)
    await this.#state.storage.deleteAlarm()
    await this.#state.storage.deleteAll()
    this.access = this.#newAccess()
  }

  #forget(refusal?: Refusal): void {
    this.#host?.discard(refusal)
    this.#host = undefined
    this.#unreadable = undefined
  }

  #refuseIfRestoring(): void {
    if (this.#restoring)
      throw new Refusal('conflict', 'the cluster is being restored: wait for that')
  }

  #recover(): Host {
    if (this.#unreadable && Date.now() < this.#unreadable.untilMs) throw this.#unreadable.refusal
    if (!this.exists) throw noSuchCluster(this.#state.id)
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
    return new Access(this.#state, this.#env, (quota) => this.#usageOf(quota))
  }

  #usageOf(quota: SharedQuota): number {
    try {
      return usageOf(this.load().cluster)[quota] ?? 0
    } catch (error) {
      // A cluster that is not there, or cannot be read, uses none of its tenant's quotas.
      if (error instanceof Refusal) return 0
      throw error
    }
  }
}
