import { join } from 'node:path'
import { expect, test } from 'vitest'
import { allocatedShare, PACKERS, shuffledPods } from '../../bench/policy/packing.ts'
import { compareWaits } from '../../bench/policy/waits.ts'
import { readTrace } from '../../bench/trace/read.ts'
import { readTextFile } from '../../src/cli/text-file.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { readLog } from '../../src/simulate/read-log.ts'
import { ROOT } from '../support/build.ts'

// The logs are from the Parallel Workloads Archive, the sacct exports from the University at
// Buffalo's Center for Computational Research, and the pods from Alibaba's cluster-trace-gpu-v2023.
const trace = (name: string) => join(ROOT, '../shared/data/traces', name)
const read = async (name: string) => readLog(await readTextFile(trace(name), LIMITS.workloadBytes))

test.for([
  ['kth-sp2-1996.swf', 28_475, 1],
  ['nasa-ipsc-1993.swf', 18_239, 0],
  ['ricc-2010.swf.gz', 447_794, 0],
  ['sacct-xdmod-2016.txt', 11_285, 419],
  ['sacct-all-columns.txt', 4, 11],
])('%s has %i jobs, and %i rows that are counted out', async ([name, jobs, others]) => {
  const { tasks, skipped } = await read(name)
  expect(tasks).toHaveLength(jobs)
  expect(skipped.list().reduce((sum, { count }) => sum + count, 0)).toBe(others)
})

test('on the KTH log, waits are no longer than with EASY backfill', async () => {
  const [fcfs, easy, ours] = compareWaits(await read('kth-sp2-1996.swf')).results.map((r) => r.all)
  expect(easy.waitMs.mean).toBeLessThan(fcfs.waitMs.mean / 10)
  expect(ours.waitMs.mean).toBeLessThanOrEqual(easy.waitMs.mean)
  expect(ours.slowdown).toBeLessThanOrEqual(easy.slowdown)
})

test("Alibaba's pods get 95% of the GPUs, which is more than by any plain rule", () => {
  const alibaba = readTrace(trace('alibaba-gpu-2023-nodes.csv'), trace('alibaba-gpu-2023-pods.csv'))
  const pods = shuffledPods(alibaba, 1)
  const [ours, ...others] = Object.values(PACKERS).map((each) =>
    allocatedShare(each, alibaba, pods),
  )
  expect(ours).toBeGreaterThanOrEqual(0.95)
  expect(ours).toBeGreaterThan(Math.max(...others))
})
