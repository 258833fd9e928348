import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import type { HeddleClient } from '../client/client.ts'
import { type AccountFinder, accountFinder } from './accounts.ts'
import { Keeper } from './keeper.ts'
import { Membership } from './membership.ts'
import { Ports } from './ports.ts'
import { makeStateDir, WorkDir } from './work-dir.ts'

export interface SiteOptions {
  /** Holds a token that may register nodes. */
  client: HeddleClient
  name?: string | undefined
  workDir: string
  /** Rejects if another agent holds the directory. */
  lock(directory: string): Promise<unknown>
  runAs?: string | undefined
  /** Words to put before every command. */
  wrapper: string[]
}

/** Where, as whom and through what this machine runs tasks. */
export interface Site {
  workDir: WorkDir
  membership: Membership
  findAccount: AccountFinder
  wrapper: string[]
  keeper: Keeper
  ports: Ports
}

export async function openSite(options: SiteOptions): Promise<Site> {
  const wrapper = options.wrapper.map((word, index) => (index === 0 ? findProgram(word) : word))
  const findAccount = await accountFinder(options.runAs)
  const stateDir = await makeStateDir(options.workDir)
  await options.lock(stateDir)
  const { ids } = await findAccount(undefined)
  const workDir = new WorkDir(stateDir, Boolean(ids?.uid))
  const membership = new Membership(options.client, workDir, options.name)
  const keeper = new Keeper(workDir.pipesDir)
  return { workDir, membership, findAccount, wrapper, keeper, ports: new Ports() }
}

/** Looked up now, since a task's PATH is the submitter's to choose. */
function findProgram(name: string): string {
  const places = name.includes('/') ? ['.'] : (process.env.PATH ?? '').split(':')
  const path = places
    .map((place) => resolve(place, name))
    .find((candidate) => existsSync(candidate))
  if (!path) throw new Error(`the wrapper "${name}" was not found`)
  return path
}
