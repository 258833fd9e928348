import { readdirSync } from 'node:fs'
import { HAS_PROC, readProc, signal, statOf, type TaskProcess } from './processes.ts'

/** Holds a task's directory. Inherited, it gives away processes that have left the task's group. */
export const MARKER = 'HEDDLE_TASK_DIR'

/** By then a new process has long had its own session and environment. */
const SETTLED_MS = 2000

/** Processes by the directory of their task. */
export type Census = Map<string, TaskProcess[]>

interface Sighting {
  birth: string
  firstSeenAtMs: number
  directory: string | undefined
  /** Settled and of no task, so not read again while its number stays in use. */
  isForeign: boolean
}

/** Finds each task's processes: by session, by parent, or by `MARKER`. */
export class ProcessTable {
  readonly #tasksDir: string
  readonly #sessions: () => Map<number, string>
  #seen = new Map<number, Sighting>()
  #scannedAtMs = 0
  #next: Promise<Census> | undefined

  /** `sessions` gives the directory of each task by the number of its first process. */
  constructor(tasksDir: string, sessions: () => Map<number, string>) {
    this.#tasksDir = tasksDir
    this.#sessions = sessions
  }

  /** Taken after this call, and shared by all who ask in the same turn. */
  census(): Promise<Census> {
    this.#next ??= new Promise((resolve) => {
      setImmediate(() => {
        this.#next = undefined
        resolve(HAS_PROC ? this.#scan() : this.#groupsOnly())
      })
    })
    return this.#next
  }

  #groupsOnly(): Census {
    const live = [...this.#sessions()].filter(([pid]) => signal(-pid, 0))
    return new Map(live.map(([pid, directory]) => [directory, [{ pid, group: pid }]]))
  }

  #scan(): Census {
    const nowMs = performance.now()
    // After a long pause, a foreign process's number may have passed to a task's.
    const trustsForeign = nowMs - this.#scannedAtMs < SETTLED_MS
    const sessions = this.#sessions()
    const seen = new Map<number, Sighting>()
    const census: Census = new Map()
    for (const pid of readdirSync('/proc').map(Number)) {
      if (!pid || pid === process.pid) continue
      const earlier = this.#seen.get(pid)
      if (earlier?.isForeign && trustsForeign) {
        seen.set(pid, earlier)
        continue
      }
      const stat = statOf(pid)
      if (!stat) continue
      const same = earlier?.birth === stat.birth ? earlier : undefined
      const directory =
        sessions.get(stat.session) ??
        same?.directory ??
        seen.get(stat.parent)?.directory ??
        (same?.isForeign ? undefined : this.#markedDirectory(pid))
      const firstSeenAtMs = same?.firstSeenAtMs ?? nowMs
      const isForeign = !directory && nowMs - firstSeenAtMs > SETTLED_MS
      seen.set(pid, { birth: stat.birth, firstSeenAtMs, directory, isForeign })
      if (directory && !census.get(directory)?.push(stat)) census.set(directory, [stat])
    }
    this.#seen = seen
    this.#scannedAtMs = nowMs
    return census
  }

  #markedDirectory(pid: number): string | undefined {
    const prefix = `${MARKER}=${this.#tasksDir}/`
    const variable = readProc(`${pid}/environ`)
      .split('\0')
      .find((entry) => entry.startsWith(prefix))
    return variable?.slice(MARKER.length + 1)
  }
}
