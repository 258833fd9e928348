import { beforeAll, expect, test } from 'vitest'
import { emptyCluster } from './launch.ts'
import { busyScene, HOSTILE, writeLog } from './scene.ts'
import { press, textOf, useBrowser } from './support.ts'

const rig = useBrowser()
let scene: Awaited<ReturnType<typeof busyScene>>
beforeAll(async () => {
  scene = await busyScene(rig.server)
})

test('an empty cluster shows the command to run next, and moves on by itself', async () => {
  const admin = await emptyCluster(rig.server)
  const page = await rig.open(admin, 'overview')
  await textOf(page.locator('.command code')).toBe('heddle agent')
  await admin.registerNode('n1', { resources: { cpu: 4 } })
  await textOf(page.locator('.command code')).toBe('heddle run -- hostname')
})

test('the overview charts each resource and the waits, and lists events', async () => {
  const page = await rig.open(scene.admin, 'overview')
  await expect.poll(() => page.locator('.chart canvas').count()).toBe(4)
  await textOf(page.getByRole('region', { name: 'CPU', exact: true })).toMatch(
    /Used\s+67\s+Pending\s+16\s/,
  )
  await textOf(page.locator('.tile').first()).toMatch(/^Nodes\s+8\s+1\sdrained/)
  await textOf(page.getByRole('region', { name: 'Recent events' })).toContain('backfill failed')
})

test('the queue tree shows borrowing and limits, down to users, and folds', async () => {
  const page = await rig.open(scene.admin, 'queues')
  const bar = (name) =>
    page.getByRole('row').filter({ hasText: name }).getByRole('img').getAttribute('aria-label')
  const { guarantee } = await scene.admin.getQueue('prod.etl')
  expect(await bar('etl')).toContain(`used 56, borrowed ${Number((56 - guarantee.cpu).toFixed(2))}`)
  expect(await bar('adhoc')).toBe('used 4, pending 16, maximum 4')
  expect(await page.locator('.overflow').count()).toBe(0)
  await press(page, 'GPU')
  await expect.poll(() => bar('ann')).toMatch(/^used 3/)
  await press(page, 'Under root.prod')
  await expect.poll(() => page.getByRole('link', { name: 'etl' }).count()).toBe(0)
})

test('a backlog that runs past the end of its bar is marked there', async () => {
  const admin = await emptyCluster(rig.server)
  await admin.registerNode('n1', { resources: { cpu: 1 } })
  const { id } = await admin.submit({ name: 'many' })
  await admin.allocate(id, { seq: 1, asks: [{ id: 'w', count: 2, resources: { cpu: 1 } }] })
  const page = await rig.open(admin, 'queues')
  await page.getByRole('row').filter({ hasText: 'default' }).locator('.overflow').waitFor()
})

test("a node's page shows its GPUs and containers", async () => {
  const page = await rig.open(scene.admin, 'nodes/gpu-1')
  await textOf(page.getByRole('region', { name: 'Containers' })).toContain(
    scene.train.grants[0].container,
  )
  const gpus = await page.locator('.devices .chips').allInnerTexts()
  expect(gpus.sort()).toEqual(['Free', scene.train.id, scene.train.id, scene.train.id])
})

test('ten thousand nodes are one canvas, which pointer, keys and search all reach into', async () => {
  const admin = await emptyCluster(rig.server)
  for (let batch = 0; batch < 10; batch++) {
    const ids = Array.from({ length: 1000 }, (_, index) => `node-${batch * 1000 + index}`)
    await admin.registerNodes(ids.map((id) => ({ id, resources: { cpu: 8 } })))
  }
  const page = await rig.open(admin, 'nodes')
  await page.getByRole('heading', { name: '10,000 nodes' }).waitFor()
  expect(await page.locator('*').count()).toBeLessThan(1500)
  await page.locator('canvas').hover({ position: { x: 1, y: 1 } })
  await textOf(page.locator('output')).toContain('node-0 ')
  await page.getByRole('searchbox').fill('node-999')
  await page.getByRole('heading', { name: '11 nodes' }).waitFor()
  await page.locator('canvas').focus()
  await page.keyboard.press('ArrowRight')
  await textOf(page.locator('output')).toContain('node-9990 ')
  await page.keyboard.press('Enter')
  await textOf(page.locator('h1')).toContain('node-9990')
})

test('a search is in the address, and an app says why it waits', async () => {
  const page = await rig.open(scene.admin, 'overview')
  await page.keyboard.type('gu')
  await textOf(page.locator('h1')).toBe('Usage')
  await page.keyboard.press('/')
  await page.locator('input[type=search]:focus').waitFor()
  await page.keyboard.type('swee')
  await expect.poll(() => page.locator('tbody tr').count()).toBe(1)
  const shared = await page.context().newPage()
  await shared.goto(page.url())
  await textOf(shared.locator('tbody')).toMatch(/^sweep/)
  await shared.getByRole('link', { name: 'sweep' }).click()
  const [{ detail }] = (await scene.admin.explain(scene.blocked.id)).asks[0].blockers
  await textOf(shared.getByRole('region', { name: 'Why it waits' })).toContain(detail.slice(1))
})

test('an app shows its resizes on a timeline, and its log as it grows', async () => {
  const page = await rig.open(scene.admin, `apps/${scene.train.id}`)
  await page.getByRole('img', { name: 'resized to 2 CPU · 16 GiB · 1 GPU' }).waitFor()
  await page.getByRole('img', { name: 'rolled back to 2 CPU · 8 GiB · 1 GPU' }).waitFor()
  await textOf(page.locator('.log')).toContain(`epoch 1: loss 0.91\n${HOSTILE}`)

  const [, second] = scene.train.grants
  const bytes = Buffer.from('10%\r\x1b[32m100%\x1b[0m café\r\nnext')
  const cut = bytes.indexOf(0xa9)
  await writeLog(scene.admin, second, bytes.subarray(0, cut))
  await textOf(page.locator('.log')).toContain('100% caf')
  await writeLog(scene.admin, second, bytes.subarray(cut), cut)
  await press(page, second.container)
  await textOf(page.locator('.log')).toBe('100% café\nnext\n')
})

test.each([
  ['light', 1280],
  ['dark', 375],
])('in %s at %i pixels, names stay text and no page overflows', async (colorScheme, width) => {
  const page = await rig.open(scene.admin, 'overview', {
    colorScheme,
    viewport: { width, height: 800 },
  })
  const hostile = [
    'overview',
    'queues',
    'nodes',
    `nodes/${encodeURIComponent(HOSTILE)}`,
    'apps',
    `apps/${scene.hostile.id}`,
    'usage?by=user',
    'events',
  ]
  for (const path of [...hostile, 'events?show=audit', 'config']) {
    await page.goto(`${rig.server.url}/#/default/${path}`)
    await page.reload()
    await page.locator('main .card').first().waitFor()
    if (hostile.includes(path)) await textOf(page.locator('main')).toContain(HOSTILE)
    expect(await page.locator('main img').count(), path).toBe(0)
    expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBe(width)
  }
  const isDark = async () =>
    (await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).startsWith(
      'rgb(14,',
    )
  expect(await isDark()).toBe(colorScheme === 'dark')
  await page.getByRole('button', { name: /theme/ }).click()
  await page.reload()
  await expect.poll(isDark).toBe(colorScheme !== 'dark')
})

test('the API reference has every call of the document, and links to its types', async () => {
  const { paths } = await (await fetch(`${rig.server.url}/openapi.json`)).json()
  const page = await rig.newPage()
  await page.goto(`${rig.server.url}/docs#post-v1-clusters-cluster-apps-app-allocate`)
  await page.locator('details[open]').getByRole('link', { name: 'AllocateRequest' }).click()
  await textOf(page.locator('#type-AllocateRequest')).toContain('avoidNodes')
  expect(await page.locator('main').textContent()).not.toContain('`')
  expect(await page.locator('summary .badge').count()).toBe(
    Object.values(paths).flatMap(Object.keys).length,
  )
})
