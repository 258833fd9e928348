import { mkdirSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { lockDirectory } from '../lock.ts'

export function defaultDataDir(): string {
  return join(process.env.XDG_DATA_HOME || join(homedir(), '.local/share'), 'heddle')
}

/** Makes it and locks it: two workerd processes would both run each cluster, and corrupt it. */
export async function openDataDir(path: string): Promise<{ dataDir: string; lockFd: number }> {
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 })
  } catch (error) {
    throw new Error(
      `cannot keep data in ${path} (${(error as Error).message}): give another --data`,
    )
  }
  const dataDir = realpathSync(path)
  const whenTaken = `${dataDir} is locked: another "heddle serve" is using it. Stop that one, or give another --data`
  return { dataDir, lockFd: await lockDirectory(dataDir, whenTaken) }
}
