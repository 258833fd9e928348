import { execFileSync } from 'node:child_process'
import { chmodSync, chownSync, rmSync } from 'node:fs'
import type { Account } from './accounts.ts'

const MADE_AT_ONCE = 16

export interface Fifo {
  path: string
  /** Call it once nothing has the FIFO open. */
  giveBack(): void
}

/** Lends FIFOs. Making and removing one is dear beside a short task, so each account reuses its own. */
export class Fifos {
  readonly #prefix: string
  readonly #paths: string[] = []
  readonly #sparesByUid = new Map<number | undefined, string[]>()

  /** Their names begin with this process's number, so that those of a dead one can be pruned. */
  constructor(directory: string) {
    this.#prefix = `${directory}/${process.pid}-${Date.now()}`
  }

  borrow({ ids }: Account): Fifo {
    const spares = this.#sparesByUid.get(ids?.uid) ?? []
    this.#sparesByUid.set(ids?.uid, spares)
    if (spares.length === 0) spares.push(...this.#make(ids))
    const path = spares.pop() ?? ''
    // Its last borrower may have changed the mode.
    chmodSync(path, 0o600)
    return { path, giveBack: () => spares.push(path) }
  }

  removeAll(): void {
    for (const path of this.#paths) rmSync(path, { force: true })
  }

  #make(ids: Account['ids']): string[] {
    const first = this.#paths.length
    const paths = Array.from({ length: MADE_AT_ONCE }, (_, at) => `${this.#prefix}-${first + at}`)
    this.#paths.push(...paths)
    execFileSync('mkfifo', paths, { cwd: '/', stdio: 'pipe' })
    // Only its owner may open it anew, as `> /dev/stderr` does.
    if (ids) for (const path of paths) chownSync(path, ids.uid, ids.gid)
    return paths
  }
}
