import { spawnSync } from 'node:child_process'
import { realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { lockDirectory } from '../lock.ts'

export function defaultDataDir(): string {
  return join(process.env.XDG_DATA_HOME || join(homedir(), '.local/share'), 'heddle')
}

/** Makes it and locks it: two workerd processes would both run each cluster, and corrupt it. */
export async function openDataDir(path: string): Promise<{ dataDir: string; lockFd: number }> {
  // Node's recursive mkdir never returns under /proc, or in a working directory that was deleted.
  const made = spawnSync('mkdir', ['-p', '-m', '700', '--', path], { encoding: 'utf8' })
  if (made.status !== 0) {
    const cause = made.error?.message ?? made.stderr.trim()
    throw new Error(`cannot keep data in ${path} (${cause}): give another --data`)
  }
  const dataDir = realpathSync(path)
  const whenTaken = `${dataDir} is locked: another "heddle serve" is using it. Stop that one, or give another --data`
  return { dataDir, lockFd: await lockDirectory(dataDir, whenTaken) }
}
