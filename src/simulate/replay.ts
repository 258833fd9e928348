import * as core from '../core/index.ts'
import { Heap } from '../core/structures/heap.ts'
import type { AllocateRequest, AppEvent } from '../protocol/apps.ts'
import type { AskInput } from '../protocol/asks.ts'
import type { ClusterConfig } from '../protocol/config.ts'
import { LIMITS } from '../protocol/limits.ts'
import { Refusal } from '../protocol/problems.ts'
import { shortQueue } from '../protocol/words.ts'
import { sizerFor } from './machines.ts'
import { type Machine, Reasons, type Run, type Task, type WorkApp } from './workload.ts'

// Each app gets a master that asks for its tasks, holds each for its run time and asks again for
// one that is preempted. Nothing is launched, so room is free the moment it is released.

/** Masters and machines never fall silent here. */
const NEVER = `${LIMITS.durationMs}ms`
/** With nothing running or to come, a deadline this far off is only such a timeout. */
const IDLE_MS = LIMITS.durationMs / 10

interface Waiting {
  task: Task
  askedAtMs: number
}

interface Line {
  id: string
  count: number
  /** As in a job, tasks that were preempted go first. */
  retries: Waiting[]
  fresh: Waiting[]
  /** The task that started last. A gang's line has no other, so further grants are its members. */
  filling?: Running
}

interface Master {
  id: string
  app: WorkApp
  queue: string
  seq: number
  cursor: number
  tasksLeft: number
  lines: Map<string, Line>
}

interface Running {
  run: Run
  master: Master
  containers: string[]
  ordinal: number
  slot: number
}

export interface Outcome {
  runs: Run[]
  /** The tasks that never ran to their end, and why. */
  unrun: Reasons
}

/** Runs tasks through the real core in virtual time. Call `advance` until it returns false. */
export class Replay {
  readonly outcome: Outcome = { runs: [], unrun: new Reasons() }
  readonly #cluster: core.Cluster
  readonly #tasks: Task[]
  readonly #sizeOf: ReturnType<typeof sizerFor>
  /** In the order of their submission, and how many tasks each has. */
  readonly #apps: [WorkApp, number][]
  readonly #masters = new Map<WorkApp, Master | string>()
  readonly #mastersById = new Map<string, Master>()
  readonly #byContainer = new Map<string, Running>()
  readonly #ends = new Heap<Running>(
    (a, b) => a.run.endedAtMs - b.run.endedAtMs || a.ordinal - b.ordinal,
  )
  readonly #absentQueues = new Set<string | undefined>()
  /** The core must not be called while it tells of a change, so answers wait here. */
  readonly #answers: (() => void)[] = []
  #nowMs: number
  #asked = 0
  #submitted = 0

  constructor(tasks: Task[], config: ClusterConfig, machines: Machine[]) {
    this.#tasks = tasks
    this.#sizeOf = sizerFor(machines)
    const counts = new Map<WorkApp, number>()
    for (const { app } of tasks) counts.set(app, (counts.get(app) ?? 0) + 1)
    this.#apps = [...counts].sort(([a], [b]) => a.submittedAtMs - b.submittedAtMs)
    this.#nowMs = tasks[0]?.askedAtMs ?? 0
    this.#cluster = core.createCluster({
      appEvent: (app, event) => this.#hear(app, event),
      appChanged: (app, change) => change === 'ended' && this.#giveUp(app.id, app.detail),
      appRemoved: () => {},
      nodeChanged: () => {},
    })
    const timeouts = { node: NEVER, app: NEVER, launch: NEVER }
    this.#send({ type: 'configure', config: { ...config, timeouts } })
    const nodes = machines.map((machine, index) => ({ id: `machine-${index + 1}`, ...machine }))
    this.#send({ type: 'registerNodes', nodes })
    for (const { id } of nodes) core.hearFromNode(this.#cluster, id, Infinity)
  }

  /** The part of the tasks that have been asked for. */
  get progress(): number {
    return this.#asked / this.#tasks.length
  }

  /** Takes up to this many steps. Returns false once the replay is over. */
  advance(steps: number): boolean {
    for (let step = 0; step < steps; step++) {
      const [task, ending] = [this.#tasks[this.#asked], this.#ends.first]
      const dueMs = core.nextDeadlineMs(this.#cluster)
      const endMs = ending?.run.endedAtMs ?? Infinity
      if (!task && !ending && dueMs > this.#nowMs + IDLE_MS) {
        for (const id of [...this.#mastersById.keys()]) this.#giveUpStuck(id)
        return false
      }
      const nextMs = Math.min(dueMs, endMs, task?.askedAtMs ?? Infinity)
      this.#nowMs = Math.max(this.#nowMs, nextMs)
      // Work that ends just at its time limit is not cut by it.
      if (endMs === nextMs) this.#finish(ending as Running)
      else if (dueMs === nextMs) this.#send({ type: 'tick' })
      else this.#arrive(this.#tasks[this.#asked++] as Task)
      for (const answer of this.#answers) answer()
      this.#answers.length = 0
    }
    return true
  }

  #send<T extends core.CommandType>(command: core.Command<T> & { type: T }): core.Reply<T> {
    const { reply } = core.handle(this.#cluster, command, this.#nowMs)
    core.takeChanged(this.#cluster)
    return reply
  }

  #call(master: Master, changes?: AllocateRequest): void {
    if (!this.#mastersById.has(master.id)) return
    const request = { ...changes, ack: master.cursor, seq: changes && master.seq + 1 }
    master.seq = this.#send({ type: 'allocate', app: master.id, request }).seq
  }

  #arrive(task: Task): void {
    while (!this.#masters.has(task.app)) {
      const [app, taskCount] = this.#apps[this.#submitted++] as [WorkApp, number]
      this.#masters.set(app, this.#submit(app, taskCount))
    }
    const master = this.#masters.get(task.app) as Master | string
    if (typeof master === 'string') this.outcome.unrun.add(master, task.app.name)
    else this.#ask(master, task)
  }

  /** Returns the reason if the app is refused. */
  #submit(app: WorkApp, tasksLeft: number): Master | string {
    const { name, priority, user, groups } = app
    const queue = this.#absentQueues.has(app.queue) ? undefined : app.queue
    // The work was let in once, and a log does not have all that an ACL would ask for.
    const owner = { user, groups, isAdmin: true }
    try {
      const reply = this.#send({ type: 'submit', request: { name, queue, priority }, owner })
      // Work that fell through to `default` is still reported under the queue that it came from.
      const leaf = (reply.queue === 'root.default' && app.queue) || shortQueue(reply.queue)
      const master = {
        id: reply.id,
        app,
        queue: leaf,
        seq: 0,
        cursor: 0,
        tasksLeft,
        lines: new Map(),
      }
      this.#mastersById.set(master.id, master)
      return master
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      if (error.code !== 'unknownQueue' || queue === undefined) return reasonOf(error)
      this.#absentQueues.add(queue)
      return this.#submit(app, tasksLeft)
    }
  }

  #ask(master: Master, task: Task, isRetry = false): void {
    const { resources, count } = this.#sizeOf(task)
    const id = task.ask?.id ?? 'job'
    const line = master.lines.get(id) ?? { id, count: 0, retries: [], fresh: [] }
    master.lines.set(id, line)
    line.count += count
    const waiting = { task, askedAtMs: this.#nowMs }
    if (isRetry) line.retries.push(waiting)
    else line.fresh.push(waiting)
    // Tasks that were once asked for in one call go in one call here too.
    const next = this.#tasks[this.#asked]
    if (!isRetry && next?.app === task.app && next.ask?.id === id && next.askedAtMs === this.#nowMs)
      return
    const ask: AskInput = { ...task.ask, id, count: line.count, resources }
    if (count > 1) ask.gang = true
    if (task.limitMs !== undefined) ask.maxRuntime = `${task.limitMs}ms`
    try {
      this.#call(master, { asks: [ask] })
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      this.#refuse(master, line, reasonOf(error))
    }
  }

  #refuse(master: Master, line: Line, reason: string): void {
    master.lines.delete(line.id)
    for (const _ of [...line.retries, ...line.fresh]) {
      this.outcome.unrun.add(reason, master.app.name)
      this.#answers.push(() => this.#countDone(master, []))
    }
  }

  #hear(app: core.App, event: AppEvent): void {
    const master = this.#mastersById.get(app.id)
    if (master === undefined) return
    master.cursor = event.cursor
    if (event.cursor % LIMITS.eventPageItems === 0) this.#answers.push(() => this.#call(master))
    if (event.type === 'granted') {
      this.#start(master, master.lines.get(event.ask) as Line, event.container)
    } else if (event.type === 'rejected') {
      const line = master.lines.get(event.ask ?? '')
      if (line) this.#refuse(master, line, "it is larger than its queue's maxContainer")
    } else if (event.type === 'finished') {
      const running = this.#byContainer.get(event.container)
      if (running === undefined) return
      const isPreempted = event.reason === 'preempted'
      this.#record(running, isPreempted ? 'preempted' : 'cut')
      this.#answers.push(() => {
        if (isPreempted && this.#mastersById.has(master.id))
          this.#ask(master, running.run.task, true)
        else this.#countDone(master, [])
      })
    }
  }

  #start(master: Master, line: Line, container: string): void {
    const waiting = line.retries.shift() ?? line.fresh.shift()
    if (waiting !== undefined) {
      const { task, askedAtMs } = waiting
      const [startedAtMs, endedAtMs] = [this.#nowMs, this.#nowMs + task.runMs]
      const run: Run = {
        task,
        queue: master.queue,
        askedAtMs,
        startedAtMs,
        endedAtMs,
        end: 'finished',
      }
      line.filling = {
        run,
        master,
        containers: [],
        ordinal: core.containerNumber(container),
        slot: -1,
      }
      this.#ends.place(line.filling)
    }
    const running = line.filling as Running
    running.containers.push(container)
    this.#byContainer.set(container, running)
  }

  #record(running: Running, end: Run['end']): void {
    this.#ends.remove(running)
    for (const container of running.containers) this.#byContainer.delete(container)
    running.run.endedAtMs = this.#nowMs
    running.run.end = end
    this.outcome.runs.push(running.run)
  }

  #finish(running: Running): void {
    this.#record(running, 'finished')
    const { master, containers, run } = running
    // A log's job frees its nodes together, but in a cluster's history each member exits by itself.
    while (run.task.ask && containers.length > 1)
      this.#call(master, { release: containers.splice(0, 1) })
    this.#countDone(master, containers)
  }

  #countDone(master: Master, release: string[]): void {
    if (--master.tasksLeft > 0) {
      if (release.length > 0) this.#call(master, { release })
    } else if (this.#mastersById.delete(master.id)) {
      this.#masters.delete(master.app)
      this.#send({ type: 'finishApp', app: master.id, status: 'succeeded' })
    }
  }

  /** The app can do no more: what runs is cut, and the rest of its tasks never run. */
  #giveUp(id: string, detail: string | null, kind?: string): void {
    const master = this.#mastersById.get(id)
    if (master === undefined) return
    const reason = detail ?? 'its app was ended'
    this.#mastersById.delete(id)
    this.#masters.set(master.app, reason)
    for (const running of this.#ends.items.filter((each) => each.master === master)) {
      this.#record(running, 'cut')
    }
    for (const { retries, fresh } of master.lines.values()) {
      const count = retries.length + fresh.length
      if (count > 0) this.outcome.unrun.add(reason, master.app.name, { kind, count })
    }
  }

  #giveUpStuck(id: string): void {
    const { asks } = core.explain(this.#cluster, id, this.#nowMs)
    const [blocker] = asks.flatMap((ask) => ask.blockers)
    const detail = blocker?.detail ?? 'nothing had room for it'
    this.#giveUp(id, `it could never start: ${detail}`, blocker?.code)
  }
}

/** Without the counts that make each refusal of a full cluster differ. */
function reasonOf({ code, message }: Refusal): string {
  return code === 'clusterFull' ? "the backlog had filled the scheduler's memory" : message
}
