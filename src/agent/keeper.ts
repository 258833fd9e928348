import { type ChildProcess, fork } from 'node:child_process'
import type { Spawn } from './keeper-main.ts'
import { identify, type ProcessIdentity } from './processes.ts'

/** Built from keeper-main.ts, beside the command. */
const PROGRAM = new URL('./keeper.js', import.meta.url)
/** A keeper with no tasks is let go after this long, so that an idle machine has one process. */
const LINGER_MS = 5000

/** The agent's end of the keeper, which is started when a task needs it. */
export class Keeper {
  readonly #pipesDir: string
  readonly #onTaskEnd: (id: string) => void
  #current: { child: ChildProcess; identity: ProcessIdentity } | undefined
  #runningCount = 0
  readonly #lingerTimer = setTimeout(() => {
    if (this.#runningCount === 0 && this.#current?.child.connected) this.#current.child.disconnect()
  }, LINGER_MS)

  constructor(pipesDir: string, onTaskEnd: (id: string) => void) {
    this.#pipesDir = pipesDir
    this.#onTaskEnd = onTaskEnd
  }

  /** `record` is called first, to put on disk which keeper the task is about to go to. */
  spawn(order: Spawn, record: (keeper: ProcessIdentity) => void): void {
    const { child, identity } = this.#current?.child.connected ? this.#current : this.#start()
    record(identity)
    this.#runningCount++
    // A keeper that has died is noticed by its identity.
    child.send(order, () => {})
  }

  #start(): { child: ChildProcess; identity: ProcessIdentity } {
    const child = fork(PROGRAM, [this.#pipesDir], {
      cwd: '/',
      detached: true,
      stdio: 'ignore',
      // The agent's own variables, its token among them, go no further.
      env: { PATH: process.env.PATH },
      execArgv: ['--max-semi-space-size=1'],
    })
    child.on('error', () => {})
    if (child.pid === undefined) throw new Error(`cannot start ${process.execPath} to keep it`)
    child.on('message', (id: string) => {
      this.#runningCount--
      this.#lingerTimer.refresh()
      this.#onTaskEnd(id)
    })
    this.#runningCount = 0
    this.#current = { child, identity: identify(child.pid) }
    return this.#current
  }
}
