import { createHash } from 'node:crypto'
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
import { BOOT_ID } from './processes.ts'
import { Reporter } from './reporter.ts'
import { Runner } from './runner.ts'
import { openSite, type Site, type SiteOptions } from './site.ts'

export interface AgentOptions extends Overrides, SiteOptions {
  version: string
  note(text: string): void
  onJoined(node: { id: string; tasksDir: string } & NodeRegistration): void
}

const PRUNE_EVERY_MS = 3600_000
const REJOIN_AFTER_MS = 500
/** How long a stopping agent waits to have the ends of its tasks stored. */
const LAST_REPORT_MS = 2000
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
  readonly #runner: Runner
  readonly #reporter: Reporter
  #conversation: Conversation<SyncRequest, SyncReply> | undefined
  #isCutOff = false
  #isStopping = false

  /** Locks the work directory and takes over the tasks in it, without yet calling the service. */
  static async open(options: AgentOptions): Promise<Agent> {
    let runner: Runner | undefined
    const [machine, site] = await Promise.all([
      discover(options, options.note),
      openSite(options, (id) => runner?.refresh(id)),
    ])
    const agent = new Agent(options, site, machine)
    runner = agent.#runner
    return agent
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
    const { era, onBacklog } = this.#weighPast()
    this.#reporter = new Reporter({
      runningReports: () => this.#runner.runningReports(),
      onEvent: (event) => this.#runner.handle(event),
      onBacklog,
      onExitStored: (id) => this.#tidy(this.#runner.forget(id)),
      onJoined: () => {
        site.workDir.remember(era)
        options.onJoined({
          id: site.membership.name,
          ...this.#registration,
          tasksDir: site.workDir.memory.tasksDir,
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
    const { membership, workDir } = this.#site
    for (;;) {
      await membership
        .join(this.#registration, (error) => this.#noteOutage(error))
        .catch(async (error) => {
          // Tasks wait for an agent with a new token, but a deleted cluster will never want them.
          if (!isRefusal(error, 'notFound')) throw error
          // A later cluster of its name takes the same token, and repeats its ids.
          if (workDir.memory.tokenHash) workDir.remember({ tokenHash: 'deleted' })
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
    while (this.#runner.hasProcesses) await pause(20)
    const giveUpAtMs = Date.now() + LAST_REPORT_MS
    const isDone = (): boolean => this.#runner.liveCount === 0 && this.#reporter.isSettled
    while (!isDone() && !this.#isCutOff && Date.now() < giveUpAtMs) await pause(20)
  }

  close(): void {
    this.#conversation?.close()
    if (this.#runner.liveCount === 0) this.#site.workDir.close()
  }

  /**
   * Records are not forced to disk, so after a reboot a launch with no record may have run. And
   * under another token or cluster name, a launch with a record may be another cluster's container
   * of that id. Either is given back, to be run again under a new id.
   */
  #weighPast(): {
    era: { bootId: string; tokenHash: string }
    onBacklog: ((event: NodeEvent) => void) | undefined
  } {
    const { cluster, http } = this.#options.client
    const tokenHash = createHash('sha256').update(`${cluster} ${http.options.token}`).digest('hex')
    const { memory } = this.#site.workDir
    const hasRebooted = (memory.bootId ?? BOOT_ID) !== BOOT_ID
    const hasNewToken = (memory.tokenHash ?? tokenHash) !== tokenHash
    const onBacklog = (event: NodeEvent): void => {
      const isInDoubt = this.#runner.has(event.container) ? hasNewToken : hasRebooted
      if (event.type === 'launch' && isInDoubt) {
        this.#reporter.reportFirst({ id: event.container, ...IN_DOUBT })
        // The service sends no stop for what it was told has ended.
        this.#runner.handle({ ...event, type: 'stop', graceMs: 0 })
      } else this.#runner.handle(event)
    }
    return {
      era: { bootId: BOOT_ID, tokenHash },
      onBacklog: hasRebooted || hasNewToken ? onBacklog : undefined,
    }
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
    removal.catch(({ message }: Error) => this.#options.note(`cannot remove old files: ${message}`))
  }
}
