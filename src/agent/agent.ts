import { Channel } from '../client/channel.ts'
import { Conversation } from '../client/conversation.ts'
import { HeddleError, isRefusal } from '../client/errors.ts'
import { route } from '../client/http.ts'
import { pause } from '../client/retry.ts'
import type {
  NodeEvent,
  NodeFaults,
  NodeRegistration,
  SyncReply,
  SyncRequest,
} from '../protocol/nodes.ts'
import { toAmount } from '../protocol/units.ts'
import { Health } from './health.ts'
import { trialLaunch } from './launcher.ts'
import { LogShipper } from './logs.ts'
import { discover, type Machine, type Overrides } from './machine.ts'
import { Past } from './past.ts'
import { Reporter } from './reporter.ts'
import { Runner } from './runner.ts'
import { openSite, type Site, type SiteOptions } from './site.ts'

export interface AgentOptions extends Overrides, SiteOptions {
  version: string
  note(text: string): void
  onJoined(node: JoinedNode): void
}

export type JoinedNode = NodeRegistration & { id: string; tasksDir: string }

const PRUNE_EVERY_MS = 3600_000
const REJOIN_AFTER_MS = 500
/** How long a stopping agent waits to have the ends of its tasks stored. */
const LAST_REPORT_MS = 2000
const STOP_POLL_MS = 20
const SHUTDOWN_REASON = 'the agent was stopped'
const IN_DOUBT = {
  state: 'exited',
  reason: 'nodeLost',
  detail: 'the agent was restarted, and cannot tell whether it had started',
} as const

/** Joins this machine to a cluster, and runs what the cluster sends. */
export class Agent {
  readonly #options: AgentOptions
  readonly #site: Site
  readonly #registration: NodeRegistration
  readonly #past: Past
  readonly #runner: Runner
  readonly #reporter: Reporter
  #conversation: Conversation<SyncRequest, SyncReply> | undefined
  #isCutOff = false
  #isStopping = false
  #removalsUnderWay = 0

  /** Locks the work directory and takes over the tasks in it, without yet calling the service. */
  static async open(options: AgentOptions): Promise<Agent> {
    const [machine, site] = await Promise.all([discover(options, options.note), openSite(options)])
    return new Agent(options, site, machine)
  }

  private constructor(options: AgentOptions, site: Site, { registration, gpuUuids }: Machine) {
    const { note } = options
    this.#options = options
    this.#site = site
    this.#registration = { ...registration, version: options.version }
    const health = new Health(
      gpuUuids,
      () => trialLaunch(site),
      (faults) => this.#reportFaults(faults),
    )
    this.#runner = new Runner({
      site,
      health,
      logs: new LogShipper(site.membership, (cause) => note(`some output was dropped: ${cause}`)),
      nodeMemoryMib: toAmount('memory', registration.resources.memory ?? 0) || Infinity,
      report: (report) => this.#reporter.report(report),
    })
    this.#past = new Past(site.workDir, options.client)
    this.#reporter = new Reporter({
      runningReports: () => this.#runner.runningReports(),
      onEvent: (event) => this.#runner.handle(event),
      onBacklog: this.#past.hasDoubts ? (event) => this.#handleBacklog(event) : undefined,
      onExitStored: (id) => this.#tidy(this.#runner.forget(id)),
      onJoined: () => {
        this.#past.settle()
        options.onJoined({
          id: site.membership.name,
          ...this.#registration,
          tasksDir: site.workDir.saved.tasksDir,
        })
      },
      onHeard: () => {
        if (this.#isCutOff) note('connected again')
        this.#isCutOff = false
      },
      onRetry: (error) => this.#noteOutage(error),
      // All that happens in one turn goes in one call.
      wake: () => setImmediate(() => this.#conversation?.wake()),
    })
    this.#runner.adopt()
    void health.checkGpus()
    this.#tidy(site.workDir.prune())
    setInterval(() => this.#tidy(site.workDir.prune()), PRUNE_EVERY_MS)
  }

  /** Tasks that would go on if the agent left now. */
  get runningCount(): number {
    return this.#runner.runningCount
  }

  /** Ends only by rejecting, when the service will not have this machine. */
  async run(): Promise<never> {
    const { membership } = this.#site
    for (;;) {
      await membership
        .join(this.#registration, (error) => this.#noteOutage(error))
        .catch(async (error) => {
          // Tasks wait for an agent with a new token, but a deleted cluster will never want them.
          if (!isRefusal(error, 'notFound')) throw error
          this.#past.disown()
          await this.stopTasks()
          throw error
        })
      const channel = new Channel<SyncRequest, SyncReply>(
        membership.client,
        route`/nodes/${membership.name}/sync`,
      )
      this.#reporter.restart()
      this.#conversation = new Conversation(channel, this.#reporter)
      await this.#conversation.run().catch((error) => {
        const isStale = error instanceof HeddleError && error.status === 401
        if (!isStale && !isRefusal(error, 'notFound', 'ackTooNew')) throw error
      })
      await pause(REJOIN_AFTER_MS * Math.random())
    }
  }

  /** Stops every task, and tells the service if it can be reached, so that they run elsewhere. */
  async stopTasks(): Promise<void> {
    this.#isStopping = true
    this.#reporter.reportFaults({ node: SHUTDOWN_REASON })
    this.#runner.shutDown(SHUTDOWN_REASON)
    while (this.#runner.hasProcesses) await pause(STOP_POLL_MS)
    const giveUpAtMs = Date.now() + LAST_REPORT_MS
    const isDone = (): boolean =>
      this.#runner.liveCount === 0 && this.#reporter.isSettled && this.#removalsUnderWay === 0
    while (!isDone() && !this.#isCutOff && Date.now() < giveUpAtMs) await pause(STOP_POLL_MS)
  }

  close(): void {
    this.#conversation?.close()
    if (this.#runner.liveCount === 0) this.#site.workDir.close()
  }

  /** A launch that may have run is given back, to be run again under a new id. */
  #handleBacklog(event: NodeEvent): void {
    if (event.type === 'launch' && this.#past.doubtsLaunch(this.#runner.has(event.container))) {
      this.#reporter.reportFirst({ id: event.container, ...IN_DOUBT })
      // The service sends no stop for what it was told has ended.
      this.#runner.handle({ ...event, type: 'stop', graceMs: 0 })
    } else this.#runner.handle(event)
  }

  #reportFaults(faults: NodeFaults): void {
    const devices = (faults.devices ?? []).map(({ id, reason }) => `${id}: ${reason}`)
    const reasons = [...(faults.node ? [faults.node] : []), ...devices]
    this.#options.note(reasons.length ? `out of use: ${reasons.join('; ')}` : 'all is in use again')
    if (!this.#isStopping) this.#reporter.reportFaults(faults)
  }

  #noteOutage({ message }: HeddleError): void {
    if (!this.#isCutOff) this.#options.note(`${message}; trying again`)
    this.#isCutOff = true
  }

  #tidy(removal: Promise<void>): void {
    this.#removalsUnderWay++
    removal
      .catch(({ message }: Error) => this.#options.note(`cannot remove old files: ${message}`))
      .finally(() => this.#removalsUnderWay--)
  }
}
