import { join } from 'node:path'
import { expect, test } from 'vitest'
import { playTrace } from '../../bench/trace/play.ts'
import { readTrace } from '../../bench/trace/read.ts'
import { ROOT } from '../support/build.ts'

// Alibaba's cluster-trace-gpu-v2023: https://github.com/alibaba/clusterdata
const trace = (name: string) => join(ROOT, `../shared/data/traces/alibaba-gpu-2023-${name}.csv`)

test.for([
  { pods: 'pods', kill: true },
  { pods: 'pods-gpuspec33', kill: false },
])('every pod of $pods is accounted for (killed half way: $kill)', async ({ pods, kill }) => {
  const report = await playTrace(readTrace(trace('nodes'), trace(pods)), { kill })
  expect(report.faults).toEqual([])
  expect(report.ran + report.withdrawn).toBe(8152)
  expect(report.ran).toBeGreaterThan(8000)
  if (kill) expect(report.heldAtKill).toBeGreaterThan(0)
})
