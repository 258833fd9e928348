import { spawnSync } from 'node:child_process'
import { closeSync, constants, existsSync, openSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

/** macOS takes the lock in open(2); Node has no name for the flag. */
const O_EXLOCK = 0x20
/** Time for a holder that is on its way out, such as the workerd of a killed `serve`. */
const WAIT_MS = 1500

/**
 * The lock is flock(2), which the kernel drops with its last holder, so no crash leaves it stale.
 * Returns the descriptor that holds it, or nothing if another process does.
 */
function tryLock(directory: string): number | undefined {
  const { O_CREAT, O_RDWR, O_NONBLOCK } = constants
  const path = join(directory, 'lock')
  if (process.platform === 'darwin') {
    try {
      return openSync(path, O_CREAT | O_RDWR | O_NONBLOCK | O_EXLOCK)
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return undefined
      throw error
    }
  }
  // The lock belongs to the open file, so it stays with us when flock(1) has exited.
  const fd = openSync(path, O_CREAT | O_RDWR)
  const { status, error } = spawnSync('flock', ['-n', '3'], { stdio: [0, 1, 2, fd] })
  if (status === 0) return fd
  closeSync(fd)
  if (error) throw new Error(`cannot lock ${directory}: install "flock", from util-linux`)
  return undefined
}

/** Gives the descriptor that holds the lock, or throws `whenTaken`. */
export async function lockDirectory(directory: string, whenTaken: string): Promise<number> {
  const giveUpAtMs = Date.now() + WAIT_MS
  do {
    const fd = tryLock(directory)
    if (fd !== undefined) return fd
    await sleep(25)
  } while (Date.now() < giveUpAtMs)
  throw new Error(whenTaken)
}

export function isLocked(directory: string): boolean {
  if (!existsSync(directory)) return false
  const fd = tryLock(directory)
  if (fd !== undefined) closeSync(fd)
  return fd === undefined
}
