import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { extract } from 'tar'
import { expect, onTestFinished, test } from 'vitest'
import { FORMAT } from '../../src/objects/cluster/storage/meta.ts'
import { startServer } from '../support/server.ts'
import { Api, ask, typesOf } from './harness.ts'

const FIXTURES = join(import.meta.dirname, 'fixtures')
const formats = readdirSync(FIXTURES).filter((name) => name.startsWith('format-'))

test('every format has a fixture', () => {
  expect(formats).toHaveLength(FORMAT)
})

test.each(formats)('the data and the export of %s open as they were', async (format) => {
  const expected = JSON.parse(readFileSync(join(FIXTURES, format, 'expected.ndjson'), 'utf8'))
  const server = await startServer({ env: expected.env })
  onTestFinished(() => server.stop())
  await server.kill()
  rmSync(join(server.dataDir, 'objects'), { recursive: true })
  await extract({ file: join(FIXTURES, format, 'data.tar.gz'), cwd: server.dataDir })
  await server.restart()
  const clusters = new Api(`${server.url}/v1/clusters`, expected.token)
  await clusters.post('/restored/restore', readFileSync(join(server.dataDir, 'export.ndjson')))

  for (const cluster of [clusters.at(`/${expected.cluster}`), clusters.at('/restored')]) {
    for (const [path, view] of Object.entries(expected.views)) {
      expect(await cluster.get(path), path).toMatchObject(view)
    }
    for (const [path, events] of Object.entries(expected.events)) {
      expect((await cluster.post(path)).events, path).toMatchObject(events)
    }
    const reply = await cluster.post('/apps/app-2/allocate', {
      seq: 3,
      asks: [ask(1, { id: 'old-0' })],
    })
    expect(typesOf(reply).at(-1)).toBe('granted')
    expect((await cluster.get('/check')).ok).toBe(true)
  }
})
