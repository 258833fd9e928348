import { DurableObject } from 'cloudflare:workers'
import { type Answer, attempt } from '../../protocol/answer.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { LogQuery, LogReceipt, Output, Upload } from '../../protocol/logs.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import { refuseIfExpired } from '../../protocol/tokens.ts'
import { type SharedQuota, Shares } from '../access/shares.ts'
import { Waiters } from '../cluster/waiters.ts'
import type { Env } from '../env.ts'
import type { Archive, NewArchive } from './archives.ts'
import { Callers, type LogCall } from './callers.ts'
import type { HeldChunk, IncomingChunk, StoredPage } from './chunks.ts'
import type { Holding } from './gate.ts'
import { LogStore } from './store.ts'

export interface NodeContainer {
  node: string
  container: string
}

/** The Worker fetches the parts one by one, so that no archive is ever whole in memory. */
export type Download = Pick<Archive, 'key' | 'parts' | 'bytes'>

/** One cluster's logs, uploads and outputs, apart from it so that they cannot slow scheduling. */
export class LogObject extends DurableObject<Env> {
  readonly #callers = new Callers(this.env)
  readonly #readers = new Waiters()
  readonly #shares = new Shares({
    usageOf: () => this.#open()?.totals.bytes ?? 0,
    claim: (quota, needed) => {
      const [tenant = '', cluster = ''] = this.ctx.id.name?.split('/') ?? []
      return this.env.TENANTS.getByName(tenant).claimShare(cluster, quota, needed)
    },
  })
  /** The archives on their way whose senders were admitted under the present policy. */
  readonly #arriving = new Set<number>()
  #waitingReads = 0
  #store: LogStore | undefined
  #sweepAtMs = Number.POSITIVE_INFINITY

  write(call: LogCall, node: string, chunks: IncomingChunk[]): Promise<Answer<LogReceipt>> {
    return attempt(async () => {
      const containers = [...new Set(chunks.map(({ container }) => container))]
      const held = await this.#callers.holdings(call, node, containers)
      const allowed = chunks.flatMap((chunk) => {
        const holding = held.get(chunk.container)
        return holding ? [{ ...holding, ...chunk }] : []
      })
      const fresh = this.#open()?.chunks.withoutRepeats(allowed) ?? allowed
      const bytes = fresh.reduce((sum, { data }) => sum + data.length, 0)
      if (bytes > 0) await this.#grow(bytes, (store) => this.#append(store, fresh))
      return { refused: containers.filter((container) => !held.has(container)) }
    })
  }

  read(
    call: LogCall,
    app: string,
    query: LogQuery,
  ): Promise<Answer<StoredPage & { complete: boolean }>> {
    return attempt(async () => {
      const untilMs = Date.now() + Math.min(query.waitMs ?? 0, LIMITS.logWaitMs)
      let { cursor } = query
      let isOver = false
      let judgedIn: number | undefined
      let hasWaited = false
      for (;;) {
        if (judgedIn !== this.#callers.generation) {
          // Asked before reading: if the app is over by now, all that it wrote is here.
          isOver = (await this.#callers.admit(call, 'admitLogReader', { app })).isOver
          judgedIn = this.#callers.generation
          hasWaited = false
        }
        refuseIfExpired(call.caller, Date.now())
        const page = this.#page(app, { ...query, cursor })
        const isDue = Date.now() >= untilMs || this.#waitingReads >= LIMITS.waitingLogReads
        // To wait again after making way for a newer reader would evict the next, without end.
        const wasCutShort = hasWaited && page.cursor === cursor
        if (page.chunks.length > 0 || isOver || isDue || wasCutShort)
          return { ...page, complete: isOver && !page.more }
        cursor = page.cursor
        await this.#nextWrite(call, app, untilMs)
        hasWaited = true
      }
    })
  }

  deleteApp(call: LogCall, app: string): Promise<Answer<void>> {
    return attempt(async () => {
      await this.#callers.admit(call, 'admitLogReader', { app })
      const store = this.#open()
      store?.account(-store.chunks.deleteApp(app) - store.archives.deleteApp(app))
    })
  }

  /** Gives the key that `addPart` and `finishArchive` take. */
  beginUpload(call: LogCall, declaredBytes: number): Promise<Answer<number>> {
    return attempt(async () => {
      await this.#callers.admit(call, 'admitUploader', {})
      const { user, role } = call.caller
      const name = `upload-${crypto.randomUUID()}`
      const byAdmin = Number(role === 'admin')
      return this.#begin({ name, app: null, task: null, user, byAdmin }, declaredBytes)
    })
  }

  beginOutput(call: LogCall, from: NodeContainer, declaredBytes: number): Promise<Answer<number>> {
    return attempt(async () => {
      const { container: name, app, user, task } = await this.#holding(call, from)
      const archive = { name, app, user, task: task ? JSON.stringify(task) : null, byAdmin: 0 }
      return this.#begin(archive, declaredBytes)
    })
  }

  addPart(call: LogCall, key: number, data: Uint8Array): Promise<Answer<void>> {
    return attempt(async () => {
      await this.#readmit(call, key)
      this.#archive(key)
      return this.#grow(data.length, (store) => {
        store.archives.addPart(this.#archive(key), data)
        store.account(data.length)
      })
    })
  }

  finishArchive(call: LogCall, key: number): Promise<Answer<Upload>> {
    return attempt(async () => {
      await this.#readmit(call, key)
      this.#arriving.delete(key)
      const archive = this.#archive(key)
      this.#store?.account(-this.#store.archives.finish(archive))
      return { id: archive.name, bytes: archive.bytes, expiresAt: archive.usedAt + this.#keepMs }
    })
  }

  abandonArchive(key: number): void {
    this.#arriving.delete(key)
    const store = this.#open()
    store?.account(-store.archives.delete(key))
  }

  /** A task may use what its own user uploaded, or an admin. */
  openUpload(call: LogCall, from: NodeContainer, id: string): Promise<Answer<Download>> {
    return attempt(async () => {
      const { user } = await this.#holding(call, from)
      const upload = this.#open()?.archives.find(id, null)
      if (!upload || !(upload.user === user || upload.byAdmin)) throw noUpload()
      this.#store?.archives.touch(upload.key, Date.now())
      return upload
    })
  }

  deleteUpload(call: LogCall, id: string): Promise<Answer<void>> {
    return attempt(async () => {
      await this.#callers.admit(call, 'admitUploader', {})
      const { user, role } = call.caller
      const upload = this.#open()?.archives.find(id, null)
      if (!upload || !(upload.user === user || role === 'admin')) throw noUpload()
      this.abandonArchive(upload.key)
    })
  }

  listOutputs(call: LogCall, app: string, query: PageQuery): Promise<Answer<List<Output>>> {
    return attempt(async () => {
      await this.#callers.admit(call, 'admitLogReader', { app })
      const outputs = this.#open()?.archives.listOutputs(app, query, this.#keepMs)
      return outputs ?? { items: [], next: null }
    })
  }

  openOutput(call: LogCall, app: string, container: string): Promise<Answer<Download>> {
    return attempt(async () => {
      await this.#callers.admit(call, 'admitLogReader', { app })
      const output = this.#open()?.archives.find(container, app)
      if (output) return output
      throw new Refusal(
        'notFound',
        "the container left no outputs, or they have expired: list the app's",
      )
    })
  }

  part(key: number, number: number): ArrayBuffer | undefined {
    return this.#open()?.archives.part(key, number)
  }

  setShare(quota: SharedQuota, share: number): number {
    return this.#shares.set(quota, share)
  }

  /** The tenant's policy has changed, so everyone is judged again, waiting readers too. */
  forgetCallers(): void {
    this.#callers.forget()
    this.#shares.clear()
    this.#arriving.clear()
    this.#readers.refuse(() => new Refusal('unavailable', 'the policy has changed'))
  }

  async erase(): Promise<void> {
    this.forgetCallers()
    this.#store = undefined
    this.#sweepAtMs = Number.POSITIVE_INFINITY
    await Promise.all([this.ctx.storage.deleteAlarm(), this.ctx.storage.deleteAll()])
  }

  override alarm(): void {
    this.#sweepAtMs = Number.POSITIVE_INFINITY
    const store = this.#open()
    if (!store) return
    store.sweep(Date.now())
    this.#planSweep(store)
  }

  get #keepMs(): number {
    const { logSeconds } = this.#callers.quotas
    return logSeconds === undefined ? LIMITS.logKeepMs : logSeconds * 1000
  }

  #open(): LogStore | undefined {
    this.#store ??= LogStore.open(this.ctx.storage)
    return this.#store
  }

  #page(app: string, query: LogQuery): StoredPage {
    const store = this.#open()
    return (
      store?.chunks.read(app, query, store.totals.lastId) ?? { chunks: [], cursor: 0, more: false }
    )
  }

  /** Runs a write of up to `bytes`. */
  #grow(bytes: number, write: (store: LogStore) => void): void | Promise<void> {
    return this.#shares.within(this.#callers.quotas, { logBytes: bytes }, () => {
      this.#store = this.#open() ?? new LogStore(this.ctx.storage)
      this.#store.keepFor(this.#keepMs)
      write(this.#store)
      this.#planSweep(this.#store)
    })
  }

  #append(store: LogStore, chunks: HeldChunk[]): void {
    // Again, since the same batch may have been stored while this one waited for its share.
    for (const chunk of store.chunks.withoutRepeats(chunks)) {
      store.append(chunk, Date.now())
      this.#readers.wake(chunk.app)
    }
  }

  async #begin(archive: NewArchive, declaredBytes: number): Promise<number> {
    let key = 0
    await this.#grow(declaredBytes, (store) => {
      key = store.takeId()
      store.archives.begin(key, archive, Date.now())
      store.account(0)
    })
    this.#arriving.add(key)
    return key
  }

  async #readmit(call: LogCall, key: number): Promise<void> {
    if (this.#arriving.has(key)) return
    await this.#callers.admit(call, 'admitUploader', {})
    this.#arriving.add(key)
  }

  async #nextWrite({ caller }: LogCall, app: string, untilMs: number): Promise<void> {
    this.#waitingReads++
    await new Promise((end) => this.#readers.add(app, untilMs - Date.now(), { caller, end }))
    this.#waitingReads--
  }

  #archive(key: number): Archive {
    const archive = this.#open()?.archives.get(key)
    if (archive) return archive
    throw new Refusal('conflict', 'the archive was deleted while it was being sent: send it again')
  }

  async #holding(call: LogCall, { node, container }: NodeContainer): Promise<Holding> {
    const holding = (await this.#callers.holdings(call, node, [container])).get(container)
    if (holding) return holding
    throw new Refusal('notFound', `the node holds no container ${JSON.stringify(container)}`)
  }

  #planSweep(store: LogStore): void {
    const atMs = Math.max(store.nextSweepAtMs(), Date.now() + 1)
    if (atMs >= this.#sweepAtMs) return
    this.#sweepAtMs = atMs
    this.ctx.storage.setAlarm(atMs)
  }
}

function noUpload(): Refusal {
  return new Refusal(
    'notFound',
    "no such upload of this user's, or it has expired: upload it again",
  )
}
