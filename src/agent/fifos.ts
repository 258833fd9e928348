import { execFileSync } from 'node:child_process'
import { constants, fchownSync, openSync, rmSync, unlinkSync } from 'node:fs'
import type { Account } from './accounts.ts'

const MADE_AT_ONCE = 128

export interface Fifo {
  readEnd: number
  writeEnd: number
}

/** Opens FIFOs. None is used twice, since a task can keep a way into one past its end. */
export class Fifos {
  readonly #prefix: string
  #spares: string[] = []
  #count = 0

  /** Their names begin with this process's number, so that those of a dead one can be pruned. */
  constructor(directory: string) {
    this.#prefix = `${directory}/${process.pid}-${Date.now()}`
  }

  open({ ids }: Account): Fifo {
    if (this.#spares.length === 0) {
      const paths = Array.from({ length: MADE_AT_ONCE }, () => `${this.#prefix}-${this.#count++}`)
      execFileSync('mkfifo', ['-m', '600', ...paths], { cwd: '/', stdio: 'pipe' })
      this.#spares = paths
    }
    const path = this.#spares.pop() ?? ''
    const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
    const writeEnd = openSync(path, constants.O_WRONLY)
    unlinkSync(path)
    // Only its owner may open it anew, as `> /dev/stderr` does.
    if (ids) fchownSync(writeEnd, ids.uid, ids.gid)
    return { readEnd, writeEnd }
  }

  removeSpares(): void {
    for (const path of this.#spares) rmSync(path, { force: true })
  }
}
