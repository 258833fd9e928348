import { resolve } from 'node:path'
import type { ContainerReport, NodeEvent } from '../protocol/nodes.ts'
import { sendOutputs } from './archives.ts'
import { ProcessTable } from './census.ts'
import type { LaunchEvent } from './environment.ts'
import type { Health } from './health.ts'
import { launchTask, TRIAL_NAME } from './launcher.ts'
import type { LogShipper } from './logs.ts'
import { enforceMemory } from './memory.ts'
import { signal } from './processes.ts'
import { readRecord, type TaskRecord } from './record.ts'
import type { Site } from './site.ts'
import { describeErrno, Task } from './task.ts'

/** While there are tasks, their output, memory and strays are looked at this often. */
const WATCH_EVERY_MS = 250
/** A task that ends sooner is reported as started and ended in one call. */
const ANNOUNCE_AFTER_MS = 20
const SHUTDOWN_GRACE_MS = 3000
const APPS_REMEMBERED = 1000

interface Parts {
  site: Site
  logs: LogShipper
  health: Health
  nodeMemoryMib: number
  report(report: ContainerReport): void
}

/** Sees each container through: launch, watch, end, report. */
export class Runner {
  readonly #parts: Parts
  readonly #processes: ProcessTable
  /** By container id, until the service has confirmed the exit. */
  readonly #tasks = new Map<string, Task>()
  /** Those whose exit is yet to be reported. */
  readonly #live = new Set<Task>()
  readonly #announced = new WeakSet<Task>()
  /** Apps that have been told of their missing directory; an array hears it once from a node. */
  readonly #toldApps = new Set<string>()
  #watchTimer: NodeJS.Timeout | undefined
  #shutdownReason: string | undefined

  constructor(parts: Parts) {
    this.#parts = parts
    const sessions = (): [number, string][] =>
      [...this.#live].flatMap(({ leader, directory }) => (leader ? [[leader, directory]] : []))
    this.#processes = new ProcessTable(parts.site.workDir.saved.tasksDir, () => new Map(sessions()))
  }

  get liveCount(): number {
    return this.#live.size
  }

  get runningCount(): number {
    return [...this.#live].filter(({ hasEnded }) => !hasEnded).length
  }

  get hasProcesses(): boolean {
    return [...this.#live].some(({ isOver }) => !isOver)
  }

  has(id: string): boolean {
    return this.#tasks.has(id)
  }

  /** Takes over what an earlier agent left. */
  adopt(): void {
    const { workDir, ports } = this.#parts.site
    for (const name of workDir.recordNames()) {
      const stored = readRecord(workDir.recordPath(name))
      const task = this.#add({ app: '', resources: {}, ...stored, id: decodeURIComponent(name) })
      ports.hold(stored.ports)
      void task.adopt()
      void this.#seeThrough(task)
    }
    this.#keepWatching()
  }

  handle(event: NodeEvent): void {
    const task = this.#tasks.get(event.container)
    if (event.type === 'launch' && !task) this.#launch(event)
    if (event.type === 'stop' && !task) this.#parts.report({ id: event.container, state: 'exited' })
    if (!task || task.isOver) return
    if (event.type === 'stop') task.stop(event.graceMs)
    if (event.type === 'warn' && event.deadline !== task.record.warnedUntilMs) {
      task.update({ warnedUntilMs: event.deadline })
      task.signal(event.signal)
    }
    if (event.type === 'resize') {
      task.update({ resources: event.resources })
      if (this.#announced.has(task)) this.#parts.report(task.runningReport())
    }
  }

  /** For a full report, which must name even those that are yet to start: what it omits is given up. */
  runningReports(): ContainerReport[] {
    return [...this.#live].map((task) => task.runningReport())
  }

  /** The service has stored the exit. */
  async forget(id: string): Promise<void> {
    const task = this.#tasks.get(id)
    if (!task || this.#live.has(task)) return
    this.#tasks.delete(id)
    await this.#parts.site.workDir.clear(task.name, !task.record.isDisposable)
  }

  /** Stops every task, and each that is launched from now on, as lost with the node. */
  shutDown(reason: string): void {
    this.#shutdownReason = reason
    for (const task of this.#live) this.#stopForShutdown(task)
  }

  #stopForShutdown(task: Task): void {
    task.refresh()
    if (task.hasEnded) return
    task.update({
      verdict: task.record.verdict ?? { reason: 'nodeLost', detail: this.#shutdownReason },
    })
    task.stop(SHUTDOWN_GRACE_MS)
  }

  #add(record: TaskRecord): Task {
    const task = new Task(record, this.#parts.site.workDir, this.#processes)
    this.#tasks.set(record.id, task)
    this.#live.add(task)
    this.#parts.logs.follow(task)
    return task
  }

  #launch(event: LaunchEvent): void {
    const { container: id, app, resources, softMemory, devices, outputs, upload } = event
    // The keeper would take a relative one from wherever it last ran a task.
    const cwd = upload || !event.cwd ? undefined : resolve('/', event.cwd)
    const task = this.#add({
      id,
      app,
      resources,
      softMemory,
      devices,
      outputs,
      cwd,
      isDisposable: Boolean(upload),
    })
    if (this.#shutdownReason) task.abandon('nodeLost', this.#shutdownReason)
    else {
      launchTask(this.#parts.site, task, event).then(
        () => this.#announceSoon(task),
        ({ message }: Error) => task.abandon(task.isStopped ? undefined : 'launchFailed', message),
      )
    }
    void this.#seeThrough(task)
    this.#keepWatching()
  }

  async #seeThrough(task: Task): Promise<void> {
    const { site, logs, health, report } = this.#parts
    const { record } = task
    await task.ended
    this.#announce(task)
    const wasStopped = task.isStopped || record.warnedUntilMs !== undefined
    await task.endLeftovers()
    if (!(await sendOutputs(site, task))) record.isDisposable = false
    await logs.drain(task)
    const exit = task.exitReport()
    if (!wasStopped && exit.reason !== 'nodeLost') {
      // A wrapper that cannot start anything can only say so by its exit code.
      const hasFailed = exit.exitCode !== 0
      const mayNotHaveStarted =
        exit.reason === 'launchFailed' || (hasFailed && site.wrapper.length > 0)
      if (hasFailed && record.devices?.length) await health.checkGpus()
      await health.countLaunch(mayNotHaveStarted)
    }
    site.ports.release(record.ports)
    this.#live.delete(task)
    report(exit)
  }

  #announceSoon(task: Task): void {
    setTimeout(() => {
      task.refresh()
      this.#announce(task)
    }, ANNOUNCE_AFTER_MS)
  }

  #announce(task: Task): void {
    const { app, cwd, cwdErrno, account } = task.record
    if (cwd !== undefined && cwdErrno && !this.#toldApps.has(app)) {
      if (this.#toldApps.size >= APPS_REMEMBERED) this.#toldApps.clear()
      this.#toldApps.add(app)
      const where = `${account?.name} cannot enter ${cwd} on ${this.#parts.site.membership.name}`
      task.notify(
        `${where} (${describeErrno(cwdErrno)}), so the task runs in an empty directory; --upload ships yours`,
      )
    }
    if (this.#announced.has(task) || !this.#live.has(task) || !task.hasStarted) return
    this.#announced.add(task)
    this.#parts.report(task.runningReport())
  }

  #keepWatching(): void {
    this.#watchTimer ??= setInterval(() => void this.#watch(), WATCH_EVERY_MS)
  }

  async #watch(): Promise<void> {
    for (const task of this.#live) {
      task.checkKeeper()
      this.#announce(task)
    }
    void this.#parts.logs.ship()
    const census = await this.#processes.census()
    const watched = [...this.#live].filter(({ isOver }) => !isOver)
    enforceMemory(watched, census, this.#parts.nodeMemoryMib)
    const directories = new Set(watched.map(({ directory }) => directory))
    for (const [directory, members] of census) {
      const isStray =
        !directories.has(directory) && directory !== this.#parts.site.workDir.taskDir(TRIAL_NAME)
      if (isStray) for (const { pid } of members) signal(pid, 'SIGKILL')
    }
    if (this.#live.size > 0 || census.size > 0) return
    clearInterval(this.#watchTimer)
    this.#watchTimer = undefined
  }
}
