import type { NodeFaults } from '../protocol/nodes.ts'
import { failedGpus } from './gpus.ts'

const GPU_CHECK_EVERY_MS = 60_000
const TRIAL_EVERY_MS = 5000
const FAILURES_BEFORE_TRIAL = 3

/** Runs a check once for all who ask while it is under way. */
function shared(check: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined
  return () => {
    running ??= check().finally(() => {
      running = undefined
    })
    return running
  }
}

/** Decides what on this machine is out of use. */
export class Health {
  faults: NodeFaults = {}
  readonly #gpuUuids: string[]
  readonly #trial: () => Promise<string | undefined>
  readonly #onChange: (faults: NodeFaults) => void
  #failuresInARow = 0
  #triedAtMs = -Infinity

  /** `trial` runs a command that cannot fail, as a task would be run, and says why it did. */
  constructor(
    gpuUuids: string[],
    trial: () => Promise<string | undefined>,
    onChange: (faults: NodeFaults) => void,
  ) {
    this.#gpuUuids = gpuUuids
    this.#trial = trial
    this.#onChange = onChange
    if (gpuUuids.length > 0) setInterval(this.checkGpus, GPU_CHECK_EVERY_MS)
  }

  readonly checkGpus = shared(async () => {
    if (this.#gpuUuids.length === 0) return
    const failed = await failedGpus(this.#gpuUuids)
    this.#set({ ...this.faults, devices: failed.length ? failed : undefined })
  })

  /**
   * Called before a task's end is reported, so that its retry is not sent back to what broke it.
   * Only a trial condemns the node: a thousand typing errors of one user must not.
   */
  async countLaunch(hasFailed: boolean): Promise<void> {
    this.#failuresInARow = hasFailed ? this.#failuresInARow + 1 : 0
    const isDue = performance.now() - this.#triedAtMs > TRIAL_EVERY_MS && !this.faults.node
    if (this.#failuresInARow >= FAILURES_BEFORE_TRIAL && isDue) await this.#tryNode()
  }

  readonly #tryNode = shared(async () => {
    const cause = await this.#trial()
    this.#triedAtMs = performance.now()
    this.#set({ ...this.faults, node: cause && `tasks fail to start: ${cause}`.slice(0, 1024) })
    if (cause) setTimeout(this.#tryNode, TRIAL_EVERY_MS)
  })

  #set(faults: NodeFaults): void {
    const print = ({ node, devices }: NodeFaults): string => JSON.stringify([node, devices])
    if (print(faults) === print(this.faults)) return
    this.faults = faults
    this.#onChange(faults)
  }
}
