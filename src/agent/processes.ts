import { existsSync, readdirSync, readFileSync } from 'node:fs'

/** Holds a task's directory. Inherited, it gives away processes that have left the task's group. */
export const MARKER = 'HEDDLE_TASK_DIR'

const HAS_PROC = existsSync('/proc/self/stat')
/** By then a new process has long had its own session and environment. */
const SETTLED_MS = 2000

export const BOOT_ID = readProc('sys/kernel/random/boot_id').trim()

/** Tells a process from a later one that has its number. */
export interface ProcessIdentity {
  pid: number
  birth: string | undefined
}

export interface TaskProcess {
  pid: number
  group: number
}

interface Stat extends TaskProcess {
  parent: number
  session: number
  birth: string
}

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8')
  } catch {
    return ''
  }
}

/** Undefined for a process that has ended, be it reaped or not. */
function statOf(pid: number): Stat | undefined {
  const line = readProc(`${pid}/stat`)
  const fields = line.slice(line.lastIndexOf(')') + 2).split(' ')
  const [state, parent, group, session] = fields
  const threads = Number(fields[17])
  if (!line || (state === 'Z' && threads <= 1)) return undefined
  const birth = `${BOOT_ID} ${fields[19]}`
  return { pid, parent: Number(parent), group: Number(group), session: Number(session), birth }
}

export function identify(pid: number): ProcessIdentity {
  return { pid, birth: statOf(pid)?.birth }
}

export function isAlive({ pid, birth }: ProcessIdentity): boolean {
  return HAS_PROC ? birth !== undefined && statOf(pid)?.birth === birth : signal(pid, 0)
}

/** A negative `pid` is a group. False if nothing was there. */
export function signal(pid: number, name: string | 0): boolean {
  try {
    return process.kill(pid, name)
  } catch {
    return false
  }
}

function sumMib(text: string, fields: RegExp): number {
  return [...text.matchAll(fields)].reduce((sum, [, kib]) => sum + Number(kib), 0) / 1024
}

/** Quick, but counts pages that forked workers share once for each. Files' pages are left out. */
export function roughMemoryMib({ pid }: TaskProcess): number {
  return sumMib(readProc(`${pid}/status`), /^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)/gm)
}

/** Slower, and splits shared pages among those who share them. */
export function exactMemoryMib(member: TaskProcess): number {
  const rollup = readProc(`${member.pid}/smaps_rollup`)
  return sumMib(rollup, /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/gm) || roughMemoryMib(member)
}

export function availableMemoryMib(): number {
  return sumMib(readProc('meminfo'), /^MemAvailable:\s*(\d+)/gm) || Infinity
}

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
