// The parent of every task, in a process of its own. It outlives the agent, so that exit codes and
// output are stored while no agent runs, and it is kept small, since a fork costs by size.
// It ends by itself once the agent, its tasks and all who write to their pipes have gone.
import { spawn } from 'node:child_process'
import { closeSync, existsSync } from 'node:fs'
import { constants } from 'node:os'
import { type Account, asAccount, type Invocation } from './accounts.ts'
import { Pipe } from './pipe.ts'
import { signal } from './processes.ts'
import { appendRecord, type TaskRecord } from './record.ts'
import { SpoolWriter } from './spool.ts'

export interface Spawn extends Invocation {
  id: string
  account: Account
  cwd: string | undefined
  /** Where it runs if `cwd` cannot be entered. */
  directory: string
  recordPath: string
  logDir: string
}

/** The tasks of an array share a directory, which is not entered anew for each. */
const ENTERED_FOR_MS = 100

const [pipesDir = ''] = process.argv.slice(2)
let entered = { key: '', atMs: 0 }

/** Done with the account's rights, so that no one gets into a directory that is closed to them. */
function enter(cwd: string, { name, ids }: Account): number | undefined {
  const key = `${name}:${cwd}`
  if (entered.key === key && performance.now() - entered.atMs < ENTERED_FOR_MS) return undefined
  try {
    if (ids) {
      process.setgroups?.(ids.groups)
      process.setegid?.(ids.gid)
      process.seteuid?.(ids.uid)
    }
    process.chdir(cwd)
    entered = { key, atMs: performance.now() }
    return undefined
  } catch (error) {
    return (error as NodeJS.ErrnoException).errno ?? -constants.errno.EACCES
  } finally {
    if (ids) {
      process.seteuid?.(0)
      process.setegid?.(0)
    }
  }
}

function start(order: Spawn, pipes: Pipe[], end: (fields: Partial<TaskRecord>) => void): void {
  const { account, cwd, directory } = order
  const cwdErrno = cwd === undefined ? undefined : enter(cwd, account)
  const fallback = cwd === undefined || cwdErrno ? directory : undefined
  const env = { ...order.env, PWD: fallback ?? cwd ?? '' }
  const { program, args, options } = asAccount(account, { command: order.command, env })
  const spool = new SpoolWriter(order.logDir)
  for (const stream of [0, 1])
    pipes.push(new Pipe(pipesDir, account, (data) => spool.write(stream, data)))

  const stdio = ['ignore' as const, ...pipes.map(({ writeEnd }) => writeEnd)]
  const child = spawn(program, args, { ...options, cwd: fallback, stdio, detached: true })
  const { pid } = child
  child.on('error', (error) => end({ cwdErrno, failure: describe(error, order) }))
  if (pid === undefined) return
  store(order, { pid, cwdErrno })
  child.on('exit', (code, killedBy) => {
    const exitCode = killedBy ? 128 + constants.signals[killedBy] : (code ?? 0)
    end({ exitCode, hasLeftGroup: signal(-pid, 0) })
  })
}

function describe(error: NodeJS.ErrnoException, { command, env }: Spawn): TaskRecord['failure'] {
  const [program = ''] = command
  if (!error.syscall?.startsWith('spawn')) return { message: error.message }
  // A closed directory on the PATH turns "not found" into "permission denied".
  const exists =
    program.includes('/') || env.PATH?.split(':').some((dir) => existsSync(`${dir}/${program}`))
  return { errno: error.code === 'EACCES' && !exists ? -constants.errno.ENOENT : error.errno }
}

function store({ recordPath }: Spawn, fields: Partial<TaskRecord>): void {
  try {
    appendRecord(recordPath, fields)
  } catch {
    // One lost record is no reason to abandon the other tasks.
  }
}

process.title = 'heddle-keeper'
process.on('message', (order: Spawn) => {
  const pipes: Pipe[] = []
  function end(fields: Partial<TaskRecord>): void {
    for (const pipe of pipes) pipe.drain()
    store(order, fields)
    // With no agent to hear it, the record serves the next one.
    process.send?.(order.id, () => {})
  }
  try {
    start(order, pipes, end)
  } catch (error) {
    setImmediate(end, { failure: describe(error as Error, order) })
  }
  for (const pipe of pipes) closeSync(pipe.writeEnd)
})
