// Shows that the simulator can fail. Each fault is written into the core's text as it is loaded,
// in a process of its own; the files stay as they are.
import { spawnSync } from 'node:child_process'
import { registerHooks } from 'node:module'

const MOST_STEPS = 500_000

const FAULTS = [
  {
    name: 'a rollback that grows',
    // A decrease forgets to lower the size to go back to.
    file: 'state/apply-resizes.ts',
    sound: 'merge(rollback.resources, resources, Math.min)',
    faulty: 'rollback.resources',
  },
  {
    name: 'victims whose room does not fit the ask',
    // Any free CPU is taken for enough.
    file: 'preemption/victims.ts',
    sound: 'const fitsHere = room !== undefined &&',
    faulty: 'const fitsHere = room?.free[1] > 0 || room !== undefined &&',
  },
  {
    name: 'reservations left out of the user limit',
    file: 'queues/limits.ts',
    sound: 'plus(account.used, account.reserved)',
    faulty: "plus(account.used, account.reserved, account.kind === 'user' ? 0 : 1)",
  },
  {
    name: 'one reservation dropped twice',
    // Behind the core's own assertion: the ledger alone hears of the second drop.
    file: 'placement/grant.ts',
    sound: 'if (hold !== undefined) dropHold(cluster, hold, 1)',
    faulty: `if (hold !== undefined) dropHold(cluster, hold, 1)
      for (let at = entry.account; at && hold?.kind === 'reservation' && !met; at = at.parent) {
        at.reserved = at.reserved.map((amount, i) => amount - (ask.size.amounts[i] ?? 0))
      }`,
  },
]

async function hunt({ name, file, sound, faulty }: (typeof FAULTS)[number]): Promise<boolean> {
  let isPlanted = false
  registerHooks({
    load(url, context, next) {
      const loaded = next(url, context)
      if (!url.endsWith(`/src/core/${file}`)) return loaded
      isPlanted = String(loaded.source).includes(sound)
      return { ...loaded, source: String(loaded.source).replace(sound, faulty) }
    },
  })
  const { soak } = await import('./run.ts')
  if (!isPlanted) throw new Error(`${file} no longer has the text "${sound}": update this fault`)
  const { steps, failures } = soak(1, MOST_STEPS)
  const [failure] = failures
  const outcome = failure ? `caught after ${steps} steps, by seed ${failure.seed}` : 'NOT CAUGHT'
  console.log(
    `${name}: ${outcome}\n  ${failure?.violation.message ?? `no violation in ${steps} steps`}`,
  )
  return failure !== undefined
}

const chosen = FAULTS[Number(process.argv[2])]
const caught = chosen
  ? [await hunt(chosen)]
  : FAULTS.map(
      (_, i) =>
        spawnSync(process.execPath, [...process.execArgv, import.meta.filename, `${i}`], {
          stdio: 'inherit',
        }).status === 0,
    )
process.exitCode = caught.every(Boolean) ? 0 : 1
