import { execFile } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { homedir, userInfo } from 'node:os'
import { promisify } from 'node:util'

export interface Account {
  name: string
  /** Undefined if the account has none that exists. */
  home?: string | undefined
  /** Undefined for the agent's own account. */
  ids?: { uid: number; gid: number; groups: number[] } | undefined
}

export interface Invocation {
  command: string[]
  env: Record<string, string>
}

interface SpawnArguments {
  program: string
  args: string[]
  options: { env: Record<string, string>; uid?: number; gid?: number }
}

/** The account that a submitter's tasks run as, or else the agent's trials. Rejects if there is none. */
export type AccountFinder = (submitter: string | undefined) => Promise<Account>

const REMEMBER_MS = 60_000
/** Kept for `nobody` and for systemd's dynamic users. Directory services go on above it. */
const RESERVED_UIDS = { first: 61_184, last: 65_535 }

const run = promisify(execFile)

/** `runAs` is `submitter` or an account's name. Without it, root picks `nobody`. */
export async function accountFinder(runAs: string | undefined): Promise<AccountFinder> {
  if (process.getuid?.() !== 0) {
    if (runAs !== undefined) throw new Error('--run-as works only for an agent started as root')
    const own = { name: ownName(), home: homedir() }
    return async () => own
  }
  const isSubmitter = runAs === 'submitter'
  const common = await lookUp(isSubmitter || runAs === undefined ? 'nobody' : runAs)
  const own = remembering(submittersAccount)
  return async (submitter) => (isSubmitter && submitter !== undefined ? own(submitter) : common)
}

/** How to have `spawn` run a command as an account. */
export function asAccount({ ids }: Account, { command, env }: Invocation): SpawnArguments {
  const [program = '', ...args] = command
  if (!ids) return { program, args, options: { env } }
  const { uid, gid, groups } = ids
  if (groups.every((group) => group === gid)) return { program, args, options: { env, uid, gid } }

  // Node cannot give a child further groups. setpriv can, but starts as root, so the variables pass
  // it under harmless names, and env restores them without their showing in any command line.
  const hidden = Object.entries(env).map((pair, index) => [`V${index}`, pair.join('=')])
  const restore = `-i -- ${hidden.map(([name]) => `\${${name}}`).join(' ')}`
  const rights = [`--reuid=${uid}`, `--regid=${gid}`, `--groups=${groups.join(',')}`]
  // env would take a program with "=" in its name for one more variable.
  const guard = program.includes('=') ? ['/usr/bin/setpriv', '--'] : []
  return {
    program: '/usr/bin/setpriv',
    args: [...rights, '/usr/bin/env', '-S', restore, ...guard, ...command],
    options: { env: Object.fromEntries(hidden) },
  }
}

function ownName(): string {
  try {
    return userInfo().username
  } catch {
    // Containers often run under a number that has no name.
    return `${process.getuid?.()}`
  }
}

async function lookUp(name: string): Promise<Account & { ids: { uid: number } }> {
  const { stdout } = await run('getent', ['passwd', '--', name]).catch(() => ({ stdout: '' }))
  const [found, , uid, gid, , home = ''] = stdout.split(':')
  // getent would also take "0" for root.
  if (found !== name) throw new Error(`this machine has no account named "${name}"`)
  const groups = (await run('id', ['-G', '--', name])).stdout.trim().split(' ').map(Number)
  const ids = { uid: Number(uid), gid: Number(gid), groups }
  return { name, home: home !== '/' && existsSync(home) ? home : undefined, ids }
}

async function submittersAccount(name: string): Promise<Account> {
  const account = await lookUp(name)
  const { uid } = account.ids
  if (uid < firstUserUid() || (uid >= RESERVED_UIDS.first && uid <= RESERVED_UIDS.last)) {
    throw new Error(`"${name}" is a system account, which runs no tasks`)
  }
  return account
}

function firstUserUid(): number {
  const settings = existsSync('/etc/login.defs') ? readFileSync('/etc/login.defs', 'utf8') : ''
  return Number(/^UID_MIN\s+(\d+)/m.exec(settings)?.[1]) || 1000
}

function remembering(find: typeof submittersAccount): typeof submittersAccount {
  const known = new Map<string, Promise<Account>>()
  return (name) => {
    const remembered = known.get(name)
    if (remembered) return remembered
    const account = find(name)
    known.set(name, account)
    const forget = (): boolean => known.delete(name)
    account.then(() => setTimeout(forget, REMEMBER_MS).unref(), forget)
    return account
  }
}
