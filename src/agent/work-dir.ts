import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { writeFileSync as writeAtomically } from 'atomically'
import type { Account } from './accounts.ts'
import { signal } from './processes.ts'

/** What an agent keeps across restarts. No credential is among it. */
interface Saved {
  instance: string
  tasksDir: string
  /** The name that it last joined under. */
  name?: string
  /** The machine's boot, and a hash of the agent's cluster and token, when it last joined. */
  bootId?: string
  tokenHash?: string
}

const SAVED_FILE = 'agent.json'
const KEEP_FILES_MS = 24 * 3600 * 1000

const run = promisify(execFile)

/** Makes `state/`, which only the agent's user may enter, and gives its path. */
export async function makeStateDir(workDir: string): Promise<string> {
  // Node's own never returns where a directory cannot have children, as a deleted one cannot.
  await run('mkdir', ['-p', '-m', '755', '--', workDir]).catch((error) => {
    throw new Error(`${error.stderr.trim() || error.message}: give another --work-dir`)
  })
  const stateDir = join(fs.realpathSync(workDir), 'state')
  for (const part of ['records', 'logs', 'outputs', 'pipes']) {
    fs.mkdirSync(join(stateDir, part), { recursive: true, mode: 0o700 })
  }
  if (!isOwnDirectory(stateDir)) throw new Error(`${stateDir} belongs to another user`)
  return stateDir
}

/** The agent's files: `state/` for itself, and a directory for each task. */
export class WorkDir {
  readonly pipesDir: string
  readonly #stateDir: string
  readonly #saved: Saved

  /** Call it with the state directory locked. */
  constructor(stateDir: string, isForOtherUsers: boolean) {
    this.#stateDir = stateDir
    this.pipesDir = join(stateDir, 'pipes')
    const path = join(stateDir, SAVED_FILE)
    const earlier: Partial<Saved> = fs.existsSync(path) ? readSaved(path) : {}
    const tasksDir = isOwnDirectory(earlier.tasksDir)
      ? earlier.tasksDir
      : makeTasksDir(dirname(stateDir), isForOtherUsers)
    this.#saved = { instance: randomUUID(), ...earlier, tasksDir }
    this.save({})
  }

  get saved(): Readonly<Saved> {
    return this.#saved
  }

  save(changes: Partial<Saved>): void {
    writeAtomically(
      join(this.#stateDir, SAVED_FILE),
      JSON.stringify(Object.assign(this.#saved, changes)),
    )
  }

  recordNames(): string[] {
    return fs.readdirSync(join(this.#stateDir, 'records'))
  }

  recordPath(name: string): string {
    return `${this.#stateDir}/records/${name}`
  }

  logDir(name: string): string {
    return `${this.#stateDir}/logs/${name}`
  }

  outputsPath(name: string): string {
    return `${this.#stateDir}/outputs/${name}`
  }

  taskDir(name: string): string {
    return `${this.#saved.tasksDir}/${name}`
  }

  makeTaskDir(name: string, { ids }: Account): void {
    const path = this.taskDir(name)
    // Ids start again in a cluster that is made anew.
    if (fs.existsSync(path)) fs.renameSync(path, `${path}.${Date.now()}`)
    fs.mkdirSync(path, { mode: 0o700 })
    if (ids) fs.chownSync(path, ids.uid, ids.gid)
  }

  /** Removes a task's record and logs, and its directory unless it holds files worth keeping. */
  async clear(name: string, keepsFiles: boolean): Promise<void> {
    // Off the main thread, since freeing blocks can wait for the disk.
    const logDir = this.logDir(name)
    if (fs.existsSync(logDir)) await fs.promises.rm(logDir, { recursive: true, force: true })
    const path = this.taskDir(name)
    await fs.promises.rmdir(path).catch(({ code }) => {
      if (code === 'ENOENT') return
      return keepsFiles ? fs.promises.lutimes(path, new Date(), new Date()) : removeTree(path)
    })
    if (fs.existsSync(this.recordPath(name))) await fs.promises.unlink(this.recordPath(name))
  }

  /** Removes the directories of tasks that ended over a day ago. */
  async prune(): Promise<void> {
    for (const name of fs.readdirSync(this.pipesDir)) {
      const keeperPid = Number.parseInt(name, 10)
      if (!signal(keeperPid, 0)) fs.rmSync(join(this.pipesDir, name), { force: true })
    }
    // A stray's last words, written after its task was cleared.
    for (const name of fs.readdirSync(this.logDir(''))) {
      if (!fs.existsSync(this.recordPath(name))) await removeTree(this.logDir(name))
    }
    // Keeps the cleaners of /var/tmp away from an idle agent's directory.
    fs.utimesSync(this.#saved.tasksDir, new Date(), new Date())
    for (const name of await fs.promises.readdir(this.#saved.tasksDir)) {
      const changedAtMs = fs.lstatSync(this.taskDir(name), { throwIfNoEntry: false })?.mtimeMs
      const isOld = Date.now() - (changedAtMs ?? Infinity) > KEEP_FILES_MS
      if (isOld && !fs.existsSync(this.recordPath(name))) await removeTree(this.taskDir(name))
    }
  }

  /** Leaves nothing empty behind outside the work directory. */
  close(): void {
    const { tasksDir } = this.#saved
    if (isOwnDirectory(tasksDir) && fs.readdirSync(tasksDir).length === 0) fs.rmdirSync(tasksDir)
  }
}

function readSaved(path: string): Saved {
  try {
    return JSON.parse(fs.readFileSync(path, 'utf8'))
  } catch {
    throw new Error(`${path} is damaged: delete it, and the agent joins as a new machine`)
  }
}

function isOwnDirectory(path: string | undefined): path is string {
  const stats = path ? fs.lstatSync(path, { throwIfNoEntry: false }) : undefined
  return stats?.isDirectory() === true && stats.uid === process.getuid?.()
}

function isOpenToAll(path: string): boolean {
  return (fs.statSync(path).mode & 0o001) !== 0 && (path === '/' || isOpenToAll(dirname(path)))
}

/** Programs use absolute paths, so a task's user must be able to pass every directory above its own. */
function makeTasksDir(workDir: string, isForOtherUsers: boolean): string {
  const isReachable = !isForOtherUsers || isOpenToAll(workDir)
  const path = isReachable ? join(workDir, 'tasks') : fs.mkdtempSync('/var/tmp/heddle-tasks-')
  fs.mkdirSync(path, { recursive: true })
  if (!isOwnDirectory(path)) throw new Error(`${path} belongs to another user`)
  fs.chmodSync(path, 0o755)
  return path
}

/** Unlike Node's own, `rm` cannot be led astray by a link that is swapped in while it works. */
async function removeTree(path: string): Promise<void> {
  if (process.getuid?.() !== 0) await run('chmod', ['-R', 'u+rwX', path]).catch(() => {})
  await run('rm', ['-rf', path])
}
