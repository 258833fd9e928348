// The parent of every task, in a process of its own. It outlives the agent, so that exit codes and
// output are stored while no agent runs, and it is kept small, since a fork costs by size.
// It ends by itself once the agent, its tasks and all who write to their pipes have gone.
import { spawn } from 'node:child_process'
import { closeSync, existsSync } from 'node:fs'
import { constants } from 'node:os'
import { type Account, asAccount, type Invocation } from './accounts.ts'
import { Fifos } from './fifos.ts'
import { Pipe } from './pipe.ts'
import { fatalRealTimeSignal, signal } from './processes.ts'
import { appendRecord, type Outcome } from './record.ts'
import { SpoolWriter } from './spool.ts'

/** What the agent sends the keeper. */
export interface Order extends Invocation {
  id: string
  account: Account
  cwd: string | undefined
  /** Where it runs if `cwd` cannot be entered. */
  directory: string
  recordPath: string
  logDir: string
}

/** What the keeper answers, once the task has ended. */
export interface Ending {
  id: string
  outcome: Outcome
}

/** The tasks of an array share a directory, which is not entered anew for each. */
const ENTERED_FOR_MS = 100

const fifos = new Fifos(process.argv[2] ?? '')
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

function keep(order: Order): void {
  const pipes: Pipe[] = []
  function end(outcome: Outcome): void {
    for (const pipe of pipes) pipe.drain()
    store(order, outcome)
    // With no agent to hear it, the record serves the next one.
    process.send?.({ id: order.id, outcome } satisfies Ending, () => {})
  }
  try {
    start(order, pipes, end)
  } catch (error) {
    setImmediate(end, { failure: describe(error as Error, order) })
  }
  for (const pipe of pipes) closeSync(pipe.writeEnd)
}

function start(order: Order, pipes: Pipe[], end: (outcome: Outcome) => void): void {
  const { account, cwd, directory } = order
  const cwdErrno = cwd === undefined ? undefined : enter(cwd, account)
  const fallback = cwd === undefined || cwdErrno ? directory : undefined
  const env = { ...order.env, PWD: fallback ?? cwd ?? '' }
  const { program, args, options } = asAccount(account, { command: order.command, env })

  // Node gives death by a real-time signal as exit 0. A dying process closes its pipes just before
  // Node reaps it, and until then /proc has the truth.
  let realTimeSignal: number | undefined
  const onEnd = (): void => {
    if (child?.pid && child.exitCode === null) realTimeSignal = fatalRealTimeSignal(child.pid)
  }
  let child: ReturnType<typeof spawn> | undefined
  const spool = new SpoolWriter(order.logDir)
  for (const stream of ['stdout', 'stderr'] as const) {
    const onData = (data: Buffer): void => spool.write(stream, data)
    pipes.push(new Pipe(fifos.open(account), { onData, onEnd }))
  }
  // One is followed from the start, so that the end of even the shortest task is seen.
  pipes.at(-1)?.follow()

  const stdio = ['ignore' as const, ...pipes.map(({ writeEnd }) => writeEnd)]
  child = spawn(program, args, { ...options, cwd: fallback, stdio, detached: true })
  const { pid } = child
  child.on('error', (error) => end({ cwdErrno, failure: describe(error, order) }))
  if (pid === undefined) return
  store(order, { pid, cwdErrno })
  child.on('exit', (code, killedBy) => {
    const fatalSignal = killedBy ? constants.signals[killedBy] : realTimeSignal
    const exitCode = fatalSignal ? 128 + fatalSignal : (code ?? 0)
    end({ pid, cwdErrno, exitCode, hasLeftovers: signal(-pid, 0) })
  })
}

function describe(error: NodeJS.ErrnoException, { command, env }: Order): Outcome['failure'] {
  const [program = ''] = command
  if (!error.syscall?.startsWith('spawn')) return { message: error.message }
  // A closed directory on the PATH turns "not found" into "permission denied".
  const exists =
    program.includes('/') || env.PATH?.split(':').some((dir) => existsSync(`${dir}/${program}`))
  return { errno: error.code === 'EACCES' && !exists ? -constants.errno.ENOENT : error.errno }
}

function store({ recordPath }: Order, outcome: Outcome): void {
  try {
    appendRecord(recordPath, outcome)
  } catch {
    // One lost record is no reason to abandon the other tasks.
  }
}

process.title = 'heddle-keeper'
// No trace is ever shown, and asking after an empty process group throws once for each task.
Error.stackTraceLimit = 0
process.on('exit', () => fifos.removeSpares())
// Node reaps right after it has read pipes and messages. A fork in between would give tasks time to
// die with their pipes unread.
process.on('message', (order: Order) => setImmediate(keep, order))
