import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.ts'
import { chunk, grant, MAIN, park, startWork, textOf, useService } from './support.ts'

const service = useService()
const LOGS = `${MAIN}/nodes/n1/logs`

async function startLogging(request?: object) {
  const work = await startWork(await service.tenant(request))
  return {
    ...work,
    write: (...chunks: object[]) => work.node.ok('POST', LOGS, { chunks }),
    read: (query = '') => work.ann.ok('GET', `${MAIN}/apps/${work.app.id}/logs?${query}`),
  }
}

test('bytes come back exactly, once each, however often they are sent', async () => {
  const { container, write, read } = await startLogging()
  const bytes = Buffer.from([0xff, 0, 0xc3, 0x28])
  await write(chunk(container, 'one '), chunk(container, bytes, 0, 'stderr'))
  await service.server.restart()
  await write(
    chunk(container, 'one two '),
    chunk(container, 'two ', 4),
    chunk(container, 'o three', 6),
  )
  expect(textOf(await read('stream=stdout'))).toBe('one two three')
  const { chunks } = await read('stream=stderr')
  expect(chunks).toMatchObject([{ container, offset: 0, data: bytes.toString('base64') }])
})

test('a reader follows live, and learns when it has everything', async () => {
  const { ann, app, node, container, write, read } = await startLogging()
  await write(chunk(container, 'begun\n'))
  const first = await read()
  expect(first).toMatchObject({ more: false, complete: false })
  const path = `${MAIN}/apps/${app.id}/logs?cursor=${first.cursor}&waitMs=50000`
  const { reply } = await park(ann, ['GET', path], read)
  await write(chunk(container, 'going\n', 6))
  const second = (await reply).body
  expect(textOf(second)).toBe('going\n')

  await node.ok('POST', `${MAIN}/nodes/n1/sync`, {
    containers: [{ id: container, state: 'running' }],
  })
  await ann.ok('DELETE', `${MAIN}/apps/${app.id}`)
  expect((await read(`cursor=${second.cursor}&waitMs=20`)).complete).toBe(false)
  await write(chunk(container, 'last words\n', 12))
  await node.ok('POST', `${MAIN}/nodes/n1/sync`, {
    containers: [{ id: container, state: 'exited', exitCode: 143 }],
  })
  const last = await read(`cursor=${second.cursor}&waitMs=50000`)
  expect([textOf(last), last.complete]).toEqual(['last words\n', true])
  expect(await read(`cursor=${last.cursor}&waitMs=50000`)).toMatchObject({
    chunks: [],
    complete: true,
  })
})

test('one reader too many ends the oldest wait, and the others go on waiting', async () => {
  const { container, write, read } = await startLogging()
  const readers = Array.from({ length: LIMITS.waitingCallsPerTarget + 1 }, () =>
    read('waitMs=60000'),
  )
  expect(await Promise.race(readers)).toMatchObject({ chunks: [], complete: false })
  await write(chunk(container, 'news'))
  const texts = (await Promise.all(readers)).map(textOf)
  expect(texts.filter((text) => text === 'news')).toHaveLength(LIMITS.waitingCallsPerTarget)
})

test('only the node that holds a container writes its log', async () => {
  const { joiner, container, write, read } = await startLogging()
  await write(chunk(container, 'true '))
  const stranger = await joiner.register('n2')
  const forged = { chunks: [chunk(container, 'forged', 5)] }
  expect(await stranger.ok('POST', `${MAIN}/nodes/n2/logs`, forged)).toEqual({
    refused: [container],
  })
  expect(await write(chunk('c999', 'x'), chunk(container, 'words', 5))).toEqual({
    refused: ['c999'],
  })
  expect(textOf(await read())).toBe('true words')
})

test("an array's logs come in pages, by task, and apart from other apps'", async () => {
  const { admin, ann, node, container, write } = await startLogging()
  const resources = { memory: 1, cpu: 0.001 }
  const job = await ann.submit({ job: { launch: { command: ['true'] }, tasks: 1100, resources } })
  const list = (query: string) =>
    admin.ok('GET', `${MAIN}/containers?app=${job.id}&limit=1000${query}`)
  await expect
    .poll(async () => (await admin.ok('GET', `${MAIN}/apps/${job.id}`)).containers)
    .toBe(1100)
  const firstPage = await list('')
  for (const { items } of [firstPage, await list(`&cursor=${firstPage.next}`)]) {
    const chunks = items.map(({ id, task }: { id: string; task: { index: number } }) =>
      chunk(id, `${task.index}`),
    )
    await node.ok('POST', LOGS, { chunks })
    await write(chunk(container, 'of another app'))
  }
  const read = (query: string) => ann.ok('GET', `${MAIN}/apps/${job.id}/logs?${query}`)
  const first = await read('')
  const second = await read(`cursor=${first.cursor}`)
  expect([first.more, second.more]).toEqual([true, false])
  const chunks = [...first.chunks, ...second.chunks]
  expect(new Set(chunks.map(({ task }) => task.index)).size).toBe(1100)
  expect(chunks.filter(({ task, data }) => atob(data) !== `${task.index}`)).toEqual([])
  expect((await read(`container=${chunks[7].container}`)).chunks).toEqual([chunks[7]])
  expect((await read(`container=${container}`)).chunks).toEqual([])
})

test('a tail starts near the end', async () => {
  const { container, write, read } = await startLogging()
  await write(chunk(container, 'one '), chunk(container, 'two ', 4), chunk(container, 'three', 8))
  const tails = await Promise.all([0, 5, 6, 99].map((bytes) => read(`tailBytes=${bytes}`)))
  expect(tails.map(textOf)).toEqual(['', 'three', 'two three', 'one two three'])
})

test('past its cap a stream loses its oldest part, and the offsets show it', async () => {
  const { container, write, read } = await startLogging()
  await write(
    chunk(container, 'old'),
    chunk(container, 'kept', 0, 'stderr'),
    chunk(container, 'newer', 2 ** 20),
  )
  await write(chunk(container, 'newest', LIMITS.logStreamBytes + 100))
  const { chunks } = await read()
  expect(
    chunks.map(({ offset, data }: { offset: number; data: string }) => [offset, atob(data)]),
  ).toEqual([
    [0, 'kept'],
    [2 ** 20, 'newer'],
    [LIMITS.logStreamBytes + 100, 'newest'],
  ])
})

test('a bad batch is refused whole', async () => {
  const { node, container, read } = await startLogging()
  const full = Array.from({ length: 5 }, (_, index) =>
    chunk(container, Buffer.alloc(LIMITS.logChunkBytes), index * LIMITS.logChunkBytes),
  )
  expect(await node.verdict('POST', LOGS, { chunks: full })).toBe('413 tooLarge')
  for (const data of ['not base64!', 'QR==']) {
    const { status, body } = await node.send('POST', LOGS, {
      chunks: [chunk(container, 'x'), { ...chunk(container, ''), data }],
    })
    expect([status, body.detail]).toEqual([400, expect.stringContaining('chunks[1].data')])
  }
  expect((await read()).chunks).toEqual([])
})

test('a log that spans tables and crashes is read whole, stored once and counted once', async () => {
  const { node, container, write, read } = await startLogging({
    quotas: { logSeconds: 32, logBytes: 8 },
  })
  await write(chunk(container, 'ab'), chunk(container, 'cd', 2))
  // A table takes chunks for a sixteenth of the time that they are kept.
  await sleep(2100)
  await write(chunk(container, 'abcdef'), chunk(container, 'g', 6))
  const { cursor } = await read()
  await service.server.restart()
  await write(chunk(container, 'fgh', 5))
  expect(textOf(await read())).toBe('abcdefgh')
  expect(textOf(await read(`cursor=${cursor}`))).toBe('h')
  expect(textOf(await read('tailBytes=5'))).toBe('cdefgh')
  const more = { chunks: [chunk(container, 'i', 8)] }
  expect(await node.verdict('POST', LOGS, more)).toBe('429 quotaExceeded')
})

test('logs and uploads expire, and give their room back', async () => {
  const { ann, node, container, write, read } = await startLogging({
    quotas: { logSeconds: 1, logBytes: 10 },
  })
  const upload = await ann.ok('POST', `${MAIN}/uploads`, Buffer.from('12345'))
  await write(chunk(container, '67890'))
  await service.server.restart()
  await expect.poll(async () => (await read()).chunks).toEqual([])
  expect(
    await node.verdict('GET', `${MAIN}/nodes/n1/containers/${container}/uploads/${upload.id}`),
  ).toBe('404 notFound')
  expect(await ann.verdict('POST', `${MAIN}/uploads`, Buffer.alloc(10))).toBe('201')
})

test("an upload of many parts reaches its user's container whole, and nobody else's", async () => {
  const { admin, ann, node, container } = await startLogging()
  const archive = randomBytes(3.5 * LIMITS.archivePartBytes)
  const upload = await ann.ok('POST', `${MAIN}/uploads`, new Blob([archive]).stream())
  expect(upload.bytes).toBe(archive.length)
  const pathFor = (holder: string) => `${MAIN}/nodes/n1/containers/${holder}/uploads/${upload.id}`
  const response = await fetch(node.url + pathFor(container), { headers: node.headers })
  expect(response.headers.get('Content-Length')).toBe(`${archive.length}`)
  expect(Buffer.from(await response.arrayBuffer()).equals(archive)).toBe(true)

  const bo = await admin.issue({ role: 'user', user: 'bo' })
  const [bosContainer = ''] = await grant(await bo.submit())
  expect(await node.verdict('GET', pathFor(bosContainer))).toBe('404 notFound')
  expect(await ann.verdict('POST', `${MAIN}/uploads`, Buffer.alloc(0))).toBe('400 malformed')
})

test('an upload that is refused or cut off half way takes no room', async () => {
  const room = 2 * LIMITS.archivePartBytes
  const { ann } = await startLogging({ quotas: { logBytes: room } })
  const upload = (body: unknown) => ann.verdict('POST', `${MAIN}/uploads`, body)
  expect(await upload(new Blob([Buffer.alloc(room + 1)]).stream())).toBe('429 quotaExceeded')

  const { readable, writable } = new TransformStream()
  const cut = upload(readable)
  const writer = writable.getWriter()
  await writer.write(Buffer.alloc(LIMITS.archivePartBytes + 1, 'half-sent '))
  await expect.poll(() => service.stores('half-sent')).toBe(true)
  await writer.abort()
  await expect(cut).rejects.toThrow()
  await expect.poll(() => upload(Buffer.alloc(room))).toBe('201')
})

test('an upload past the limit gets a 413 that its sender can read', async () => {
  const { ann } = await startLogging()
  const { status, body } = await ann.send(
    'POST',
    `${MAIN}/uploads`,
    Buffer.alloc(LIMITS.archiveBytes + 1),
  )
  expect([status, body.detail]).toEqual([413, expect.stringContaining('100 MiB')])
})

test("a container's outputs are listed and fetched, and a resend replaces them", async () => {
  const { ann, app, node, container } = await startLogging()
  const outputs = `${MAIN}/apps/${app.id}/outputs`
  for (const text of ['first try', 'results']) {
    await node.ok('PUT', `${MAIN}/nodes/n1/containers/${container}/output`, Buffer.from(text))
  }
  expect((await ann.ok('GET', outputs)).items).toMatchObject([{ container, bytes: 7 }])
  expect((await ann.send('GET', `${outputs}/${container}`)).text).toBe('results')
  const other = await ann.submit()
  expect(await ann.verdict('GET', `${MAIN}/apps/${other.id}/outputs/${container}`)).toBe(
    '404 notFound',
  )
  expect(
    await node.verdict('PUT', `${MAIN}/nodes/n1/containers/c999/output`, Buffer.from('x')),
  ).toBe('404 notFound')
  await ann.ok('DELETE', `${MAIN}/apps/${app.id}/logs`)
  expect((await ann.ok('GET', outputs)).items).toEqual([])
})
