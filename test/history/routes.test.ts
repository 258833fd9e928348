import papa from 'papaparse'
import { expect, test } from 'vitest'
import { chunk, grant, MAIN, park, startWork, useService } from '../tenants/support.ts'

const service = useService()

test('a follower waits for its event, and resumes after a crash with none lost or repeated', async () => {
  const admin = await service.tenant()
  const { next } = await admin.ok('GET', `${MAIN}/events`)
  const follow = `${MAIN}/events?type=granted&waitMs=30000&cursor=`
  const { reply } = await park(admin, ['GET', follow + next], () => admin.register('n1'))
  const first = await grant(await admin.submit(), 2)
  const page = (await reply).body
  expect(page.items.map(({ container }) => container)).toEqual(first)

  const second = await grant(await admin.submit(), 3)
  await service.server.restart()
  const { items } = await admin.ok('GET', follow + page.next)
  expect(items.map(({ container }) => container)).toEqual(second)
  const quiet = await admin.ok('GET', `${MAIN}/events?cursor=${items.at(-1).cursor}&waitMs=50`)
  expect(quiet).toMatchObject({ items: [], caughtUp: true, missed: 0 })
})

test('names in the usage CSV stay text in a spreadsheet', async () => {
  const admin = await service.tenant()
  await admin.register('n1')
  const names = ['=1+1', '@sum\nnext', '-2', ' +3', 'a "quoted", name', 'über']
  for (const name of names) await grant(await admin.submit({ name, user: name }), 100)
  const read = async () => {
    const { text, headers } = await admin.send('GET', `${MAIN}/usage?by=user,app&format=csv`)
    expect(headers.get('Content-Type')).toBe('text/csv; charset=utf-8')
    return papa.parse(text, { header: true, skipEmptyLines: true }).data
  }
  await expect.poll(read).toHaveLength(names.length)
  const rows = await read()
  expect(Object.keys(rows[0])).toEqual([
    'user',
    'app',
    'name',
    'cpu_hours',
    'memory_mib_hours',
    'gpu_hours',
  ])
  const safe = ["'=1+1", "'@sum\nnext", "'-2", "' +3", 'a "quoted", name', 'über'].sort()
  expect(rows.map(({ name }) => name).sort()).toEqual(safe)
  expect(rows.map(({ user }) => user).sort()).toEqual(safe)
  expect(rows[0].memory_mib_hours / rows[0].cpu_hours).toBeCloseTo(1024, 0)
})

test('the audit trail says who changed what, and not what was refused', async () => {
  const admin = await service.tenant()
  const ann = await admin.issue({ role: 'user', user: 'ann' })
  const app = await ann.submit()
  await admin.ok('PUT', MAIN, { queues: { default: { weight: 2 } } })
  expect(await admin.verdict('PUT', MAIN, { queues: { other: {} } })).toBe('409 queueInUse')
  await ann.ok('DELETE', `${MAIN}/apps/${app.id}`)
  expect((await admin.ok('GET', `${MAIN}/audit`)).items).toMatchObject([
    { by: 'ann', token: ann.id, action: 'killApp', target: app.id },
    { by: 'admin', action: 'configure', detail: 'queues: unset → {"default":{"weight":2}}' },
    { by: 'admin', action: 'configure' },
  ])
})

test.each([
  ['events?cursor=abc', 'cursor'],
  ['events?type=granted,nope', 'type'],
  ['usage?by=colour', 'by'],
  ['usage?from=2027-02-30', 'from'],
  ['samples?span=1y', 'span'],
  ['samples?span=5w', 'span'],
  ['history?since=yesterday', 'since'],
])('%s is refused, naming the field', async (path, field) => {
  const { status, body } = await (await service.tenant()).send('GET', `${MAIN}/${path}`)
  expect([status, body.detail.split(':')[0]]).toEqual([400, field])
})

test('the log has a dated line for each change and refusal, and none for routine calls', async () => {
  const { admin, node, app, container } = await startWork(await service.tenant())
  const lineOf = ({ headers }) =>
    service.server
      .output()
      .split('\n')
      .filter((line) => line.includes(headers.get('X-Request-Id')))
      .map((line) => JSON.parse(line))[0]
  const routine = [
    await node.send('POST', `${MAIN}/nodes/n1/sync`, {}),
    await node.send('POST', `${MAIN}/nodes/n1/logs`, { chunks: [chunk(container, 'x')] }),
    await admin.send('GET', `${MAIN}/apps`),
  ]
  const change = await admin.send('DELETE', `${MAIN}/apps/${app.id}/logs`)
  const astray = await admin.send('GET', '/v1/nowhere')
  await expect.poll(() => lineOf(astray)).toMatchObject({ level: 'warn', code: 'notFound' })
  expect(lineOf(change)).toMatchObject({ at: expect.any(Number), user: 'admin', status: 204 })
  expect(routine.map(lineOf)).toEqual([undefined, undefined, undefined])
})
