import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { grant, MAIN, useService } from '../tenants/support.ts'

const service = useService()

function promtool(input) {
  const { status, stdout, stderr, error } = spawnSync('promtool', ['check', 'metrics'], {
    input,
    encoding: 'utf8',
  })
  if (error) throw error
  return { status, output: stdout + stderr }
}

test('promtool finds no fault in the metrics of an empty cluster or a busy one', async () => {
  const config = {
    pools: { gpus: {} },
    queues: { prod: { max: { cpu: 3 }, queues: { '007': {} } }, 'a-b': {} },
  }
  const admin = await service.tenant({}, config)
  const scrape = async () => (await admin.send('GET', `${MAIN}/metrics`)).text
  expect(promtool(await scrape())).toEqual({ status: 0, output: '' })

  await admin.register('n1')
  await admin.ok('PUT', `${MAIN}/nodes/n2`, {
    resources: { gpu: 8, 'example.com/fpga': 1 },
    labels: { pool: 'gpus' },
  })
  await grant(await admin.submit({ queue: 'prod.007', name: '"}\n' }), 5)
  const text = await scrape()
  expect(promtool(text)).toEqual({ status: 0, output: '' })
  const lines = text.split('\n').filter((line) => line.startsWith('heddle_'))
  expect(lines).toEqual(
    expect.arrayContaining([
      'heddle_queue_used{queue="root.prod.007",resource="cpu"} 3',
      'heddle_queue_pending{queue="root.prod",resource="memory"} 2048',
      'heddle_queue_wait_seconds_count{queue="root.prod.007"} 3',
      'heddle_pool_capacity{pool="gpus",resource="example.com/fpga"} 1',
      'heddle_nodes{state="running"} 2',
      'heddle_grants_total 3',
    ]),
  )
  expect(new Set(lines.map((line) => line.split(' ')[0])).size).toBe(lines.length)
  expect(promtool(`${text}heddle_bad{queue="a} 1\n`).status).not.toBe(0)
})
