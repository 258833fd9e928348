import type {
  AllocateReply,
  AllocateRequest,
  AppEvent,
  AttachReply,
  FinishRequest,
  SubmitRequest,
} from '../protocol/apps.ts'
import type { AskInput, Launch } from '../protocol/asks.ts'
import type { Resources, ResourcesInput } from '../protocol/scalars.ts'
import type { AppView, ContainerView } from '../protocol/views.ts'
import { ChangeQueue } from './change-queue.ts'
import { Channel } from './channel.ts'
import { allPages, HeddleClient } from './client.ts'
import { Conversation } from './conversation.ts'
import { isRefusal } from './errors.ts'
import { type ClientOptions, route } from './http.ts'

export type HeldContainer = Pick<
  ContainerView,
  'id' | 'ask' | 'node' | 'resources' | 'version' | 'devices' | 'ports' | 'warning'
>

/** An event, with the `ask` of its container wherever that is known. */
export type MasterEvent = AppEvent & { ask?: string | undefined }

/**
 * Speaks allocate for one app: numbers and batches changes, repeats them through outages, gives
 * each event once, acknowledges it once handled, and redeems increases.
 *
 * @example
 * const master = await AppMaster.submit(client, { name: 'hello' })
 * master.ask({ id: 'work', resources: { cpu: 1 }, launch: { command: ['hostname'] } })
 * for await (const event of master.events()) if (event.type === 'finished') break
 * await master.finish('succeeded')
 */
export class AppMaster {
  readonly id: string
  /** Holds the app's own token. */
  readonly client: HeddleClient
  /** As of the event being handled. */
  readonly containers = new Map<string, HeldContainer>()
  /** Each ask's `count`, changes not yet sent included. */
  readonly counts = new Map<string, number>()
  headroom: Resources = {}

  readonly #conversation: Conversation<AllocateRequest, AllocateReply>
  readonly #changes = new ChangeQueue()
  /** Asks whose count is to be sent; many raises of one make one change. */
  readonly #raised = new Set<string>()
  readonly #inbox: AppEvent[] = []
  #seq: number
  #heardCursor: number
  #givenCursor: number
  #handledCursor: number
  #isSending = false
  #end: { error?: unknown } | undefined
  readonly #watchers: (() => void)[] = []
  #flushTimer: ReturnType<typeof setTimeout> | undefined

  static async submit(
    client: HeddleClient,
    request: Omit<SubmitRequest, 'job'>,
  ): Promise<AppMaster> {
    const { id, token } = await client.submit(request)
    return new AppMaster(client, id, { token, seq: 0, cursor: 0, asks: [] }, [])
  }

  /** Takes over an app from an earlier master, whose token stops working. */
  static async attach(client: HeddleClient, id: string): Promise<AppMaster> {
    const attached = await client.attach(id)
    const own = client.with({ token: attached.token })
    const containers = await allPages((page) => own.listContainers({ ...page, app: id }))
    return new AppMaster(client, id, attached, containers)
  }

  /** For a master that runs as a job: `await AppMaster.fromJob(process.env)`. */
  static async fromJob(
    env: Record<string, string | undefined>,
    options: Partial<ClientOptions> = {},
  ): Promise<AppMaster> {
    const {
      HEDDLE_URL: url,
      HEDDLE_CLUSTER: cluster,
      HEDDLE_APP: id,
      HEDDLE_APP_TOKEN: token,
    } = env
    if (!url || !id || !token) {
      throw new Error('HEDDLE_APP_TOKEN is not set: start this with "heddle run --master"')
    }
    const client = new HeddleClient({ url, cluster, token, retryForMs: 600_000, ...options })
    const master = await AppMaster.attach(client, id)
    master.containers.delete(env.HEDDLE_CONTAINER ?? '')
    return master
  }

  private constructor(
    client: HeddleClient,
    id: string,
    start: AttachReply,
    containers: HeldContainer[],
  ) {
    this.id = id
    this.client = client.with({ token: start.token })
    this.#seq = start.seq
    this.#heardCursor = start.cursor
    this.#givenCursor = start.cursor
    this.#handledCursor = start.cursor
    for (const ask of start.asks) this.counts.set(ask.id, ask.count)
    for (const container of containers) this.containers.set(container.id, container)
    this.#conversation = new Conversation(new Channel(this.client, route`/apps/${id}/allocate`), {
      nextCall: () => this.#nextCall(),
      nextWait: () => (this.#isCaughtUp ? { ack: this.#handledCursor } : undefined),
      hear: (reply, request) => this.#hear(reply, request),
      onRetry: client.http.options.onRetry,
    })
    const { signal } = client.http.options
    const abort = (): void => this.#conversation.close(signal?.reason)
    signal?.addEventListener('abort', abort)
    // Started a moment later, so that the first call already carries the first asks.
    Promise.resolve()
      .then(() => this.#conversation.run())
      .then(
        () => ({}),
        (error: unknown) => ({ error }),
      )
      .then((end) => {
        signal?.removeEventListener('abort', abort)
        this.#end = end
        this.#notify()
      })
  }

  /** Adds an ask, or changes its `count` (the total over its life) or `priority`. */
  ask(ask: AskInput): void {
    this.counts.set(ask.id, ask.count ?? this.counts.get(ask.id) ?? 1)
    this.#changes.add('asks', ask, `ask ${ask.id}`)
    this.#flushSoon()
  }

  /** Asks for one more container like the one that this event is about. */
  replace({ ask = '' }: Pick<MasterEvent, 'ask'>): void {
    const count = this.counts.get(ask)
    if (count === undefined) throw new Error('the event names no ask: raise a count with ask()')
    this.counts.set(ask, count + 1)
    this.#raised.add(ask)
    this.#flushSoon()
  }

  launch(container: string, launch: Launch): void {
    this.#changes.add('launch', { ...launch, container }, container)
    this.#flushSoon()
  }

  release(container: string): void {
    this.#changes.add('release', container, container)
    this.#flushSoon()
  }

  /** A `resized` or `rejected` event follows. An increase comes once there is room for it. */
  resize(container: string, resources: ResourcesInput): void {
    const version = this.containers.get(container)?.version ?? 0
    this.#changes.add('resize', { container, version, resources }, container)
    this.#flushSoon()
  }

  avoidNodes(nodes: string[]): void {
    this.#changes.avoid(nodes)
    this.#flushSoon()
  }

  /**
   * Each event once, in order. One counts as handled when the next is asked for, so after a crash
   * the next master hears it again. Throws if a change is refused or the app is killed.
   */
  async *events(): AsyncGenerator<MasterEvent, void> {
    for (;;) {
      this.#handledCursor = this.#givenCursor
      const event = this.#inbox.shift()
      if (event) {
        this.#givenCursor = event.cursor
        yield this.#track(event)
        continue
      }
      this.#conversation.wake()
      if (!(await this.#nextChange())) return
    }
  }

  /** Resolves once the service has stored every change made so far. */
  async flush(): Promise<void> {
    while (this.#isSending || !this.#changes.isEmpty || this.#raised.size > 0) {
      this.#conversation.wake()
      if (!(await this.#nextChange())) throw new Error('the app master was closed first')
    }
  }

  /** Ends the app, and stops the containers that it still has. */
  async finish(status: FinishRequest['status']): Promise<AppView> {
    await this.flush()
    this.close()
    try {
      return await this.client.with({ retryForMs: Infinity }).finishApp(this.id, status)
    } catch (error) {
      // A first try whose reply was lost may have ended it.
      const app = isRefusal(error, 'appEnded') ? await this.client.getApp(this.id) : undefined
      if (app?.state !== status) throw error
      return app
    }
  }

  /** Stops calling, and leaves the app for another master to attach to. */
  close(): void {
    clearTimeout(this.#flushTimer)
    this.#conversation.close()
  }

  get #isCaughtUp(): boolean {
    return this.#handledCursor === this.#heardCursor
  }

  #nextCall(): AllocateRequest | undefined {
    for (const id of this.#raised) {
      this.#changes.add('asks', { id, count: this.counts.get(id) }, `ask ${id}`)
    }
    this.#raised.clear()
    if (this.#changes.isEmpty) return undefined
    this.#isSending = true
    const call = { ...this.#changes.takeCall(), seq: this.#seq + 1 }
    // An event is acknowledged only with the changes made in answer to it, so a crash loses neither.
    return this.#changes.isEmpty ? { ...call, ack: this.#handledCursor } : call
  }

  #hear(reply: AllocateReply, request: AllocateRequest): void {
    if (request.seq !== undefined) {
      this.#seq = request.seq
      this.#isSending = false
    }
    this.headroom = reply.headroom
    for (const event of reply.events) {
      if (event.cursor <= this.#heardCursor) continue
      this.#heardCursor = event.cursor
      this.#inbox.push(event)
    }
    this.#notify()
  }

  #track(event: AppEvent): MasterEvent {
    if (event.type === 'granted') {
      const { container: id, ask, node, resources, version, devices } = event
      this.containers.set(id, { id, ask, node, resources, version, devices })
    }
    const held = this.containers.get(event.container ?? '')
    if (!held) return event
    if (event.type === 'started') held.ports = event.ports
    if (event.type === 'resized' || event.type === 'rolledBack') {
      Object.assign(held, { resources: event.resources, version: event.version })
    }
    if (event.type === 'resized' && event.token) {
      this.#changes.add('redeem', event.token, held.id)
      this.#flushSoon()
    }
    if (event.type === 'preempting') held.warning = { deadline: event.deadline, cause: event.cause }
    if (event.type === 'spared') held.warning = undefined
    if (event.type === 'finished') this.containers.delete(held.id)
    return { ...event, ask: held.ask }
  }

  /** Changes made in answer to a page of events go in one call, unless the handler is slow. */
  #flushSoon(): void {
    if (this.#isCaughtUp) this.#conversation.wake()
    else {
      this.#flushTimer ??= setTimeout(() => {
        this.#flushTimer = undefined
        this.#conversation.wake()
      })
    }
  }

  /** Waits for a reply. False once closed. */
  async #nextChange(): Promise<boolean> {
    if (this.#end && 'error' in this.#end) throw this.#end.error
    if (this.#end) return false
    await new Promise<void>((resolve) => this.#watchers.push(resolve))
    return true
  }

  #notify(): void {
    for (const resolve of this.#watchers.splice(0)) resolve()
  }
}
