import { createHash } from 'node:crypto'
import type { HeddleClient } from '../client/client.ts'
import { BOOT_ID } from './processes.ts'
import type { WorkDir } from './work-dir.ts'

/**
 * Whether the records in the work directory can tell if a launch from before this agent has run.
 * They are not forced to disk, so after a reboot a launch with no record may have. And under another
 * token or cluster name, a launch with a record may be another cluster's container of that id.
 */
export class Past {
  readonly #workDir: WorkDir
  readonly #tokenHash: string
  readonly #hasRebooted: boolean
  readonly #hasNewToken: boolean

  constructor(workDir: WorkDir, { cluster, http }: HeddleClient) {
    this.#workDir = workDir
    this.#tokenHash = createHash('sha256').update(`${cluster} ${http.options.token}`).digest('hex')
    const { bootId = BOOT_ID, tokenHash = this.#tokenHash } = workDir.saved
    this.#hasRebooted = bootId !== BOOT_ID
    this.#hasNewToken = tokenHash !== this.#tokenHash
  }

  get hasDoubts(): boolean {
    return this.#hasRebooted || this.#hasNewToken
  }

  doubtsLaunch(hasRecord: boolean): boolean {
    return hasRecord ? this.#hasNewToken : this.#hasRebooted
  }

  /** The service has a full report, so from now on the records can be trusted. */
  settle(): void {
    this.#workDir.save({ bootId: BOOT_ID, tokenHash: this.#tokenHash })
  }

  /** The cluster was deleted. A later one of its name takes the same token, and repeats its ids. */
  disown(): void {
    if (this.#workDir.saved.tokenHash) this.#workDir.save({ tokenHash: 'deleted' })
  }
}
