import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { Lab } from '../cli/lab.ts'

let lab: Lab
beforeAll(async () => {
  lab = await Lab.open()
  lab.write('jobs.gz', gzipSync(readFileSync(new URL('samples/jobs.swf', import.meta.url))))
  lab.write('one.yaml', 'maxRunningApps: 1\n')
})
afterAll(() => lab.close())

test('configurations and machines stand side by side, with a report', async () => {
  const table = await lab.out(
    'heddle simulate one.yaml --log jobs.gz --machines current --machines 1:cpu=4 --html r.html',
  )
  expect(table).toMatch(/RECORDED +ONE.YAML +ONE.YAML ON 1:CPU=4/)
  expect(table).toMatch(/^tasks +4 +4 +0$/m)
  expect(table).toMatch(/^the workload +1 +line 9 +its run time is unknown$/m)
  expect(readFileSync(join(lab.dir, 'r.html'), 'utf8')).toContain('<svg')
})

test('a log in the place of a configuration is sent to --log, whatever its size', async () => {
  const job = '1 0 0 60 1 -1 -1 1 60 -1 1 1 1 -1 1 -1 -1 -1\n'
  lab.write('big.swf', job.repeat(400_000))
  lab.write('sacct.txt', readFileSync(new URL('samples/sacct.txt', import.meta.url)))
  for (const name of ['big.swf', 'jobs.gz', 'sacct.txt']) {
    expect(await lab.refusal(`heddle simulate ${name}`)).toContain(`give it as --log ${name}`)
  }
})

test('a cut-off archive is refused', async () => {
  expect(await lab.refusal('head -c 50 jobs.gz | heddle simulate --log -')).toMatch(
    /standard input cannot be unpacked/,
  )
})

test("a real cluster's history is reproduced to within 10 ms", async () => {
  expect(await lab.refusal('heddle simulate')).toMatch(/nothing has run since/)
  const client = lab.service.client()
  await client.putCluster({ queues: { a: {}, b: {} }, reservations: { after: '1h' } })
  await client.registerNodes([{ id: 'n', resources: { cpu: 4 } }])
  const apps = []
  for (const [index, cpu] of [4, 2, 3, 2, 1, 4].entries()) {
    const { id } = await client.submit({ name: 'app', queue: 'aab'[index % 3] })
    await client.allocate(id, { seq: 1, asks: [{ id: 'w', resources: { cpu } }] })
    apps.push(id)
    await setTimeout(20)
  }
  while (apps.length > 0) {
    const [{ app }] = (await client.listContainers()).items
    await client.finishApp(app, 'succeeded')
    apps.pop()
    await setTimeout(20)
  }
  const { scenarios } = await lab.json('heddle simulate --since 1h --machines 1:cpu=16')
  const [recorded, current, larger] = scenarios
  expect(scenarios.map(({ name }) => name)).toEqual(['recorded', 'current', '1:cpu=16'])
  expect(recorded).toMatchObject({ tasks: 6, queues: [{ name: 'a' }, { name: 'b' }] })
  expect(recorded.waitMs.median).toBeGreaterThan(50)
  for (const [percent, waitMs] of recorded.waitPercentilesMs.entries()) {
    expect(Math.abs(current.waitPercentilesMs[percent] - waitMs)).toBeLessThan(10)
  }
  expect(larger.waitMs.worst).toBe(0)
})
