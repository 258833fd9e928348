import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Sandbox } from '../../test/support/serve.ts'
import { Load } from './load.ts'
import { Victim } from './victim.ts'
import { Witness } from './witness.ts'

const NODES = 6
const QUEUES = ['red', 'red', 'red', 'blue', 'blue', 'blue']
const LONGEST_DELAY_MS = 400
/** One kill in this many does not wait for work to resume, so that it can land in a recovery. */
const EARLY_KILL_EVERY = 4

export interface KillReport {
  interruptedCalls: number
  grants: number
  launches: number
  apps: number
  tokens: number
  faults: string[]
}

/** Kills `heddle serve` at random moments under load, and judges it by its callers' records. */
export async function killUnderLoad(
  kills: number,
  onKill: (done: number) => void = () => {},
): Promise<KillReport> {
  const sandbox = new Sandbox()
  const over = new AbortController()
  try {
    const victim = new Victim(sandbox, await sandbox.serve())
    const admin = victim.admin
    await admin.putCluster({ queues: { red: { weight: 2 }, blue: {} } })
    const witness = new Witness()
    const load = new Load(admin, witness)
    const nodes = Array.from({ length: NODES }, (_, at) => load.runNode(`n${at}`, over.signal))
    const masters = QUEUES.map((queue, at) => load.runMaster(queue, `master-${at}`))

    async function killOften(): Promise<void> {
      for (let done = 1; done <= kills; done++) {
        const grantsAtStart = witness.grants.size
        while (done % EARLY_KILL_EVERY !== 0 && witness.grants.size === grantsAtStart) {
          await sleep(5, undefined, over)
        }
        await sleep(randomInt(LONGEST_DELAY_MS), undefined, over)
        await victim.killAndRestart()
        onKill(done)
      }
      load.isWanted = false
    }
    const work = Promise.all([killOften(), load.runAdministrator(), ...masters])
    await Promise.all([work.then(() => over.abort()), ...nodes])
    // The audit reads what is on disk, not what the last server had in memory.
    await victim.killAndRestart()
    await load.audit()
    return {
      interruptedCalls: victim.interruptedCalls,
      grants: witness.grants.size,
      launches: load.exitCodes.size,
      apps: load.apps.length,
      tokens: load.tokens.length,
      faults: witness.faults,
    }
  } finally {
    over.abort()
    await sandbox.close()
  }
}
