import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { planFor, run } from './run.ts'

const EXERCISED = [
  'grant by backfill',
  'grant of part of a GPU',
  'grant on loan',
  'grant with gang',
  'grant with affinity',
  'grant swaps a reservation',
  'grant meets a claim',
  'victim for a guarantee',
  "victim for an app's fair share",
  'blocker userLimit',
  'rolledBack',
  'spared',
  'restart',
  'call late',
  'finished: nodeLost',
  'reconfiguration in mid-preemption',
]

/** In a process of its own, where the core runs faster than through Vitest's modules. */
function soak(seed, steps) {
  const script = join(import.meta.dirname, 'soak.ts')
  const options = ['--seed', `${seed}`, '--steps', `${steps}`]
  const { stdout, stderr, status } = spawnSync(process.execPath, [script, ...options], {
    encoding: 'utf8',
  })
  expect(status, stdout + stderr).toBe(0)
  return stdout
}

test('random clusters under faults keep every rule, and settle', () => {
  const report = soak(1, 20_000)
  expect(EXERCISED.filter((what) => !report.includes(`  ${what}\n`))).toEqual([])
}, 300_000)

test('a seed gives the same run each time', () => {
  const counts = () => soak(2, 1).replace(/\d+ s of CPU/, '')
  const first = counts()
  expect(first).toContain('  granted\n')
  expect(counts()).toBe(first)
})

test.each([
  3159, 3617, 9226, 11_691, 14_497, 14_957, 16_265, 20_738, 28_695, 35_070, 36_351, 37_731, 40_479,
  40_727, 46_629, 49_529,
])('seed %i, which once failed, passes', (seed) => {
  expect(run(planFor(seed)).violation).toBeUndefined()
})
