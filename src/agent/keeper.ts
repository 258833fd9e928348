import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import type { Account } from './accounts.ts'
import script from './keeper.pl' with { type: 'text' }
import { identify, type ProcessIdentity } from './processes.ts'

export interface Spawn {
  /** Of the task's record. */
  name: string
  account: Account
  command: string[]
  env: Record<string, string>
  cwd: string
  /** Where it runs if `cwd` cannot be entered. */
  directory: string
}

interface Listeners {
  onTaskEnd(name: string): void
  onGone(): void
}

/** The agent's end of keeper.pl. While both run, no other agent can use the state directory. */
export class Keeper {
  readonly identity: ProcessIdentity
  readonly #process: ChildProcessWithoutNullStreams

  static start(stateDir: string, { onTaskEnd, onGone }: Listeners): Promise<Keeper> {
    const child = perl([], { cwd: stateDir, detached: true })
    child.stdin.on('error', () => {})
    const complaint = text(child.stderr)
    return new Promise((resolve, reject) => {
      child.on('error', ({ message }) => {
        reject(new Error(`the agent needs Perl to start tasks (${message}): install perl`))
      })
      child.on('close', async () => reject(new Error(`${stateDir}: ${(await complaint).trim()}`)))
      createInterface(child.stdout).on('line', (name) => {
        if (name) return onTaskEnd(name)
        child.on('exit', onGone)
        resolve(new Keeper(child))
      })
    })
  }

  private constructor(child: ChildProcessWithoutNullStreams) {
    this.#process = child
    this.identity = identify(child.pid ?? 0)
  }

  spawn({ name, account, command, env, cwd, directory }: Spawn): void {
    const fields = [name, ...ids(account), directory, cwd, command.length, ...command]
    const message = Buffer.from(`....${[...fields, ...Object.entries(env).flat()].join('\0')}\0`)
    message.writeUInt32BE(message.length - 4)
    this.#process.stdin.write(message)
  }
}

/** Runs a tool with a task's rights, supplementary groups included, which Node cannot set. */
export function spawnAs(
  account: Account,
  command: string[],
  env?: Record<string, string>,
): ChildProcessWithoutNullStreams {
  return perl([...ids(account), ...command], { cwd: '/', ...(env && { env }) })
}

/** Resolves with what a tool said if it failed, and with undefined if it succeeded. */
export async function failureOf(tool: ChildProcessWithoutNullStreams): Promise<string | undefined> {
  let said = ''
  tool.stderr.on('data', (data) => {
    said = `${said}${data}`.slice(0, 800)
  })
  const outcome = await new Promise((resolve) => {
    tool.on('error', ({ message }) => resolve(message))
    tool.on('close', (code, signal) =>
      resolve(code === 0 ? undefined : `ended with ${code ?? signal}`),
    )
  })
  return outcome === undefined ? undefined : said.trim().replaceAll('\n', '; ') || `${outcome}`
}

function perl(words: string[], options: object): ChildProcessWithoutNullStreams {
  // The agent's own variables, its token among them, go no further.
  const env = { PATH: process.env.PATH }
  return spawn('perl', ['-e', script, '--', ...words], { env, ...options })
}

function ids({ ids }: Account): string[] {
  return ids ? [`${ids.uid}`, [ids.gid, ...ids.groups].join(' ')] : ['', '']
}
