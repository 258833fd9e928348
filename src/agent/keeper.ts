import { type ChildProcess, fork } from 'node:child_process'
import type { Ending, Order } from './keeper-main.ts'
import { identify, type ProcessIdentity } from './processes.ts'
import type { Task } from './task.ts'

/** Built from keeper-main.ts, beside the command. */
const PROGRAM = new URL('./keeper.js', import.meta.url)
/** Each fork copies the tables of the keeper's memory, to which V8's helper threads would add much. */
const SMALL_V8 = ['--max-semi-space-size=1', '--single-threaded', '--v8-pool-size=1']
/** A keeper with no tasks is let go after this long, so that an idle machine has one process. */
const LINGER_MS = 5000

interface KeeperProcess {
  child: ChildProcess
  identity: ProcessIdentity
  /** By container id, until they end. */
  tasks: Map<string, Task>
}

/** The agent's end of the keeper, which is started when a task needs it. */
export class Keeper {
  readonly #pipesDir: string
  #current: KeeperProcess | undefined
  readonly #lingerTimer = setTimeout(() => {
    const { tasks, child } = this.#current ?? {}
    if (tasks?.size === 0 && child?.connected) child.disconnect()
  }, LINGER_MS)

  constructor(pipesDir: string) {
    this.#pipesDir = pipesDir
  }

  /** Stores the task's record, with the keeper that it is about to go to, and has it started. */
  spawn(task: Task, how: Pick<Order, 'account' | 'command' | 'env'>): void {
    const { child, identity, tasks } = this.#current?.child.connected
      ? this.#current
      : this.#start()
    const { record, directory, recordPath, logDir } = task
    task.store({ ...record, keeper: identity })
    tasks.set(record.id, task)
    const order: Order = { ...how, id: record.id, cwd: record.cwd, directory, recordPath, logDir }
    // A keeper that has died is noticed by its identity.
    child.send(order, () => {})
  }

  #start(): KeeperProcess {
    const child = fork(PROGRAM, [this.#pipesDir], {
      cwd: '/',
      detached: true,
      stdio: 'ignore',
      // The agent's own variables, its token among them, go no further.
      env: { PATH: process.env.PATH },
      execArgv: SMALL_V8,
    })
    child.on('error', () => {})
    if (child.pid === undefined) throw new Error(`cannot start ${process.execPath} to keep it`)
    const tasks = new Map<string, Task>()
    child.on('message', ({ id, outcome }: Ending) => {
      tasks.get(id)?.learn(outcome)
      tasks.delete(id)
      this.#lingerTimer.refresh()
    })
    this.#current = { child, identity: identify(child.pid), tasks }
    return this.#current
  }
}
