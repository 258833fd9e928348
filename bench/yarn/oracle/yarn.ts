import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Outcome, Trial } from './trials.ts'

/** Runs every trial on Hadoop's own ResourceManager, in one JVM. */
export function runOnYarn(trials: Trial[]): Outcome[] {
  const scratch = mkdtempSync(join(tmpdir(), 'heddle-oracle-'))
  try {
    const runner = join(import.meta.dirname, '../run')
    // The run is too short for the optimising compiler to pay.
    const output = execFileSync('nice', [runner, '-XX:TieredStopAtLevel=1', 'Oracle', scratch], {
      input: JSON.stringify(trials),
      encoding: 'utf8',
      stdio: 'pipe',
      maxBuffer: 2 ** 28,
      timeout: 900_000,
    })
    return output
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
}
