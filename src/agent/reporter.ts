import type { Speaker } from '../client/conversation.ts'
import type { HeddleError } from '../client/errors.ts'
import { LIMITS } from '../protocol/limits.ts'
import type {
  ContainerReport,
  NodeEvent,
  NodeFaults,
  SyncReply,
  SyncRequest,
} from '../protocol/nodes.ts'

interface Listeners {
  runningReports(): ContainerReport[]
  onEvent(event: NodeEvent): void
  /** An event from before this agent's first report. */
  onBacklog: ((event: NodeEvent) => void) | undefined
  onExitStored(id: string): void
  /** The first full report of a registration has been stored. */
  onJoined(): void
  onHeard(): void
  onRetry(error: HeddleError): void
  wake(): void
}

/** Keeps a call well within the limit on bodies, whatever the details hold. */
const REPORTS_PER_CALL = 1000

/** The node's side of sync: what is still to be said, and how far the events have been heard. */
export class Reporter implements Speaker<SyncRequest, SyncReply> {
  readonly #listeners: Listeners
  /** Each stays until a reply confirms it. */
  readonly #reports: ContainerReport[] = []
  #reportsInFlight = 0
  readonly #storedExits: string[] = []
  #faults: NodeFaults = {}
  #sentFaults: NodeFaults | undefined
  #cursor: number | undefined
  #needsFull = true
  #hasJoined = false

  constructor(listeners: Listeners) {
    this.#listeners = listeners
  }

  get isSettled(): boolean {
    return (
      this.#reports.length === 0 &&
      this.#storedExits.length === 0 &&
      this.#faults === this.#sentFaults
    )
  }

  /** After registering, the node may be new to the cluster, with events numbered afresh. */
  restart(): void {
    this.#cursor = undefined
    this.#needsFull = true
  }

  report(report: ContainerReport): void {
    this.#reports.push(report)
    this.#listeners.wake()
  }

  /** For the backlog only, when no report is under way. The first word on a container counts. */
  reportFirst(report: ContainerReport): void {
    this.#reports.unshift(report)
  }

  readonly onRetry = (error: HeddleError): void => this.#listeners.onRetry(error)

  reportFaults(faults: NodeFaults): void {
    this.#faults = faults
    this.#listeners.wake()
  }

  nextCall(): SyncRequest | undefined {
    const ack = this.#cursor
    if (this.#listeners.onBacklog) return { ack }
    if (!this.#needsFull && this.isSettled) return undefined
    const full = this.#needsFull
    this.#needsFull = false
    const running = full ? this.#listeners.runningReports() : []
    const reports = this.#reports.slice(
      0,
      full ? LIMITS.itemsPerCall - running.length : REPORTS_PER_CALL,
    )
    this.#reportsInFlight = reports.length
    const faults = full || this.#faults !== this.#sentFaults ? this.#faults : undefined
    return { ack, full: full || undefined, containers: [...running, ...reports], faults }
  }

  nextWait(): SyncRequest {
    return { ack: this.#cursor }
  }

  hear(reply: SyncReply, request: SyncRequest): void {
    const listeners = this.#listeners
    listeners.onHeard()
    const fresh = reply.events.filter(({ cursor }) => cursor > (this.#cursor ?? -1))
    this.#cursor = Math.max(this.#cursor ?? 0, reply.cursor)
    for (const event of fresh) (listeners.onBacklog ?? listeners.onEvent)(event)
    if (reply.events.length < LIMITS.eventPageItems) listeners.onBacklog = undefined
    if (reply.wantsFull) this.#needsFull = true
    if (!request.containers) return

    this.#sentFaults = request.faults ?? this.#sentFaults
    for (const { id, state } of this.#reports.splice(0, this.#reportsInFlight)) {
      if (state === 'exited') this.#storedExits.push(id)
    }
    // A record guards against a second start until its launch has been acknowledged too.
    if (request.ack !== undefined)
      for (const id of this.#storedExits.splice(0)) listeners.onExitStored(id)
    if (!this.#hasJoined) listeners.onJoined()
    this.#hasJoined = true
  }
}
