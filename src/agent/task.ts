import { constants } from 'node:os'
import { getSystemErrorMap } from 'node:util'
import { pause } from '../client/retry.ts'
import type { ContainerReport } from '../protocol/nodes.ts'
import type { ProcessTable } from './census.ts'
import { isAlive, signal } from './processes.ts'
import { appendRecord, type Outcome, readRecord, type TaskRecord } from './record.ts'
import type { WorkDir } from './work-dir.ts'

/** For processes that a task leaves behind, from SIGTERM to SIGKILL. */
const LEFTOVER_GRACE_MS = 2000
const LEFTOVER_POLL_MS = 50
/** Strays of a task shorter than this are left to the next sweep, which spares arrays a census each. */
const BRIEF_MS = 1000
/** A launch that was on its way to the keeper when the agent died may take this long to start. */
const HANDOVER_MS = 15_000
const DETAIL_LENGTH = 1024

export function describeErrno(errno: number): string {
  return getSystemErrorMap().get(errno)?.[1] ?? `error ${errno}`
}

/** One container on this machine: its record, and its processes. */
export class Task {
  /** The container's id as a file name. */
  readonly name: string
  readonly directory: string
  readonly logDir: string
  readonly recordPath: string
  readonly record: TaskRecord
  /** Resolves when its first process has ended, or will never start. */
  readonly ended: Promise<void>
  /** Of its upload; a stop aborts it. */
  download: AbortController | undefined
  hasEnded = false
  /** No process of it should exist any more. */
  isOver = false

  readonly #processes: ProcessTable
  #resolveEnded: () => void = () => {}
  /** False if it ended while no agent watched: its number may be another process's by now. */
  #ownsPid = true
  #createdAtMs = performance.now()
  #unsentSignals: string[] = []

  constructor(record: TaskRecord, workDir: WorkDir, processes: ProcessTable) {
    this.name = encodeURIComponent(record.id)
    this.directory = workDir.taskDir(this.name)
    this.logDir = workDir.logDir(this.name)
    this.record = record
    this.recordPath = workDir.recordPath(this.name)
    this.#processes = processes
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = resolve
    })
  }

  /** The number of its session and process group, while that is sure to be its own. */
  get leader(): number | undefined {
    return this.#ownsPid && !this.isOver ? this.record.pid : undefined
  }

  get hasStarted(): boolean {
    return this.record.pid !== undefined && this.record.failure === undefined
  }

  get isStopped(): boolean {
    return this.record.killAtMs !== undefined
  }

  /** Throws if the record cannot be written. */
  store(fields: Partial<TaskRecord>): void {
    appendRecord(this.recordPath, fields)
    Object.assign(this.record, fields)
  }

  /** A full disk must not keep the agent from stopping or reporting a task. */
  update(fields: Partial<TaskRecord>): void {
    try {
      this.store(fields)
    } catch {
      Object.assign(this.record, fields)
    }
  }

  notify(notice: string): void {
    if (this.record.notices?.includes(notice)) return
    this.update({ notices: `${this.record.notices ?? ''}${notice}\n` })
  }

  /** Takes it over from an earlier agent. */
  async adopt(): Promise<void> {
    const { keeper } = this.record
    this.#createdAtMs = -Infinity
    this.#ownsPid = keeper !== undefined && isAlive(keeper) && this.record.exitCode === undefined
    if (this.isStopped) this.#killAtDeadline()
    this.checkKeeper()
    if (this.#ownsPid && !this.record.pid) await pause(HANDOVER_MS)
    this.refresh()
    if (!this.record.pid) this.abandon('nodeLost', 'the agent was restarted before it could start')
  }

  /** Reads what the keeper has written. */
  refresh(): void {
    if (!this.hasEnded) this.learn(readRecord(this.recordPath))
  }

  learn({ pid = this.record.pid, cwdErrno, failure, exitCode, hasLeftovers }: Outcome): void {
    if (this.hasEnded) return
    Object.assign(this.record, { pid, cwdErrno, failure, exitCode, hasLeftovers })
    if (pid) for (const name of this.#unsentSignals.splice(0)) this.signal(name)
    if (failure || exitCode !== undefined) this.#end()
  }

  /** Without its keeper, a task's output and exit code reach no one, so it is ended. */
  checkKeeper(): void {
    const { keeper } = this.record
    const isKept = keeper === undefined || isAlive(keeper)
    this.refresh()
    if (isKept) return
    // A keeper that cannot run must count against the node, or tasks would circle for ever.
    const hasNeverRun = this.#ownsPid && !this.record.pid
    this.abandon(
      hasNeverRun ? 'launchFailed' : 'nodeLost',
      'the machine restarted, or the keeper of the task died',
    )
  }

  /** Ends it with no exit code. */
  abandon(reason: ContainerReport['reason'], detail: string): void {
    if (this.hasEnded) return
    if (!this.record.verdict) this.update({ verdict: { reason, detail } })
    this.#end()
  }

  signal(name: string): void {
    const { leader } = this
    if (!this.record.pid && !this.hasEnded) {
      this.#unsentSignals.push(name)
      return
    }
    if (leader) signal(-leader, name)
    void this.#processes.census().then((census) => {
      const strays = census.get(this.directory)?.filter(({ group }) => group !== leader)
      for (const { pid } of strays ?? []) signal(pid, name)
    })
  }

  /** SIGTERM now, and SIGKILL after the grace. A second call can only bring that forward. */
  stop(graceMs: number): void {
    const killAtMs = Date.now() + graceMs
    if (this.isOver || killAtMs >= (this.record.killAtMs ?? Infinity)) return
    if (!this.isStopped) this.signal('SIGTERM')
    this.update({ killAtMs })
    this.download?.abort()
    this.#killAtDeadline()
  }

  /** Resolves once none of its processes is left, so that its room is really free. */
  async endLeftovers(): Promise<void> {
    const { leader, record } = this
    const isBrief = performance.now() - this.#createdAtMs < BRIEF_MS && !record.devices?.length
    const mayHaveSome = !isBrief || (leader !== undefined && record.hasLeftovers !== false)
    while (mayHaveSome && (await this.#processes.census()).has(this.directory)) {
      // A shell dies of the warning at once, while the program under it is still checkpointing.
      const isWarned = Date.now() < (record.warnedUntilMs ?? 0)
      if (!this.isStopped && !isWarned) this.stop(LEFTOVER_GRACE_MS)
      if (Date.now() >= (record.killAtMs ?? Infinity)) this.signal('SIGKILL')
      await pause(LEFTOVER_POLL_MS)
    }
    this.isOver = true
  }

  runningReport(): ContainerReport {
    const { id, resources, ports } = this.record
    return { id, state: 'running', resources, ports }
  }

  exitReport(): ContainerReport {
    const { id, failure, program } = this.record
    let { verdict, exitCode } = this.record
    if (failure) {
      const isMissing = failure.errno === -constants.errno.ENOENT
      const cause = isMissing ? 'not found' : (failure.message ?? describeErrno(failure.errno ?? 0))
      verdict = { reason: 'launchFailed', detail: `cannot run ${program}: ${cause}` }
      exitCode = isMissing ? 127 : 126
    }
    const detail = verdict?.detail?.slice(0, DETAIL_LENGTH)
    return { id, state: 'exited', exitCode, reason: verdict?.reason, detail }
  }

  #end(): void {
    this.hasEnded = true
    this.#resolveEnded()
  }

  #killAtDeadline(): void {
    if (this.hasEnded) return
    const leftMs = (this.record.killAtMs ?? 0) - Date.now()
    if (leftMs <= 0) this.signal('SIGKILL')
    else setTimeout(() => this.#killAtDeadline(), Math.min(leftMs, 60_000))
  }
}
