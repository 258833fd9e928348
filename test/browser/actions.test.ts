import { gzipSync } from 'node:zlib'
import { expect, onTestFinished, test } from 'vitest'
import { Sandbox } from '../support/serve.ts'
import { emptyCluster } from './launch.ts'
import { busyScene, CONFIG } from './scene.ts'
import { press, textOf, useBrowser, withRole } from './support.ts'

const rig = useBrowser()

test('the script is under 100 KB compressed, and the policy allows nothing inline or foreign', async () => {
  const script = await (await fetch(`${rig.server.url}/assets/main.js`)).text()
  expect(script).toContain('Why it waits')
  expect(gzipSync(script).length).toBeLessThan(100_000)
  const policy = (await fetch(rig.server.url)).headers.get('Content-Security-Policy')
  expect(policy).toContain("default-src 'none'; script-src 'self'")
  expect(policy).not.toMatch(/unsafe|\*|https?:|data:/)
})

test('the link of heddle ui signs in once, and leaves no secret in the address', async () => {
  const { token } = (await emptyCluster(rig.server)).http.options
  const box = new Sandbox()
  onTestFinished(() => box.close())
  // With no browser on the path, it still gives the link.
  const { code, output } = await box.run(['ui'], {
    PATH: box.dir,
    HEDDLE_URL: rig.server.url,
    HEDDLE_TOKEN: token,
  })
  expect(code).toBe(0)
  expect(output).toContain('open the link yourself')
  const [link] = /http\S+/.exec(output)
  expect(link).not.toContain(token)
  const page = await rig.newPage()
  await page.goto(link)
  await textOf(page.locator('h1')).toBe('Overview')
  expect(page.url()).toBe(`${rig.server.url}/#/default/overview`)
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain(token)

  const second = await rig.newPage()
  await second.goto(link)
  await textOf(second.getByRole('alert')).toContain('code')
})

test('a pasted token signs in, and its revocation signs out', async () => {
  const admin = await emptyCluster(rig.server)
  const { id, token } = await admin.createToken({ role: 'viewer' })
  const page = await rig.newPage()
  await page.goto(`${rig.server.url}/#/default/queues`)
  await page.getByLabel('paste a token').fill('wrong')
  await press(page, 'Sign in')
  await page.getByRole('alert').waitFor()
  await page.getByLabel('paste a token').fill(` ${token} `)
  await press(page, 'Sign in')
  await textOf(page.locator('h1')).toBe('Queues')
  await admin.revokeToken(id)
  await textOf(page.locator('h1')).toBe('Sign in')
  await textOf(page.getByRole('alert')).toContain('revoked')
})

test('an owner moves and kills an app, and a refusal is shown', async () => {
  const { admin, train } = await busyScene(rig.server)
  const page = await rig.open(await withRole(admin, 'user', 'ann'), `apps/${train.id}`)
  await press(page, 'Move…')
  await page.getByLabel('Queue', { exact: true }).fill('nowhere')
  await press(page, 'Move')
  await textOf(page.getByRole('alert')).toContain('nowhere')
  await page.getByLabel('Queue', { exact: true }).fill('prod.serving')
  await page.getByLabel('Priority').fill('5')
  await page.keyboard.press('Enter')
  await textOf(page.locator('.facts')).toContain('prod.serving')
  expect(await admin.getApp(train.id)).toMatchObject({ queue: 'root.prod.serving', priority: 5 })

  await press(page, 'Kill…')
  await page.keyboard.press('Escape')
  expect((await admin.getApp(train.id)).state).toBe('running')
  await press(page, 'Kill…')
  await press(page, 'Kill')
  await textOf(page.locator('h1')).toContain('killed')
})

test('an admin drains and restores a node', async () => {
  const { admin } = await busyScene(rig.server)
  const page = await rig.open(admin, 'nodes/gpu-1')
  await press(page, 'Drain…')
  await page.getByLabel('Stop containers after').fill('2h')
  await press(page, 'Drain')
  await textOf(page.locator('h1')).toContain('draining')
  expect((await admin.getNode('gpu-1')).drainDeadline).toBeGreaterThan(Date.now() + 3_600_000)
  await press(page, 'Restore…')
  await press(page, 'Restore')
  await textOf(page.locator('h1')).toContain('running')
})

test.each(['viewer', 'user'])("a %s is offered no action on others' things", async (role) => {
  const { admin, train } = await busyScene(rig.server)
  const page = await rig.open(await withRole(admin, role, 'carol'), `apps/${train.id}`)
  for (const [path, text] of [
    [`apps/${train.id}`, 'Only its owner'],
    ['nodes/gpu-1', 'h100'],
    ['config', 'Only an admin'],
  ]) {
    await page.goto(`${rig.server.url}/#/default/${path}`)
    await textOf(page.locator('main')).toContain(text)
    expect(await page.getByRole('button', { name: /Kill|Move|Drain|Apply/ }).count()).toBe(0)
  }
})

test('an edit shows its faults by line, then its difference, and only then applies', async () => {
  const admin = await emptyCluster(rig.server, CONFIG)
  const page = await rig.open(admin, 'config')
  const editor = page.getByRole('textbox')
  const apply = page.getByRole('button', { name: 'Apply' })
  const original = await editor.inputValue()
  const line = original.split('\n').findIndex((text) => text.includes('25%')) + 1
  await editor.fill(original.replace('25%', 'lots'))
  await textOf(page.getByRole('alert')).toContain(`Line ${line}: queues.research.guarantee`)
  await editor.fill(original.replace('25%', '25%\n  oops'))
  await textOf(page.getByRole('alert')).toContain(`Line ${line + 1}: `)
  await editor.fill(original.replace('guarantee: 25%', 'garantee: 25%'))
  await textOf(page.getByRole('alert')).toBe(
    `Line ${line}: queues.research: unknown setting "garantee"; did you mean guarantee?`,
  )
  await editor.fill(original.replace('    guarantee: 25%', '\tguarantee: 25%'))
  await textOf(page.getByRole('alert')).toContain(`Line ${line}: indent with spaces`)
  expect(await apply.isDisabled()).toBe(true)

  await editor.fill(original.replace('25%', '30%').replace('adhoc', '007'))
  await textOf(page.locator('.changes')).toMatch(/queues.research.guarantee\s+25%\s+30%/)
  expect((await admin.getCluster()).config).toEqual(CONFIG)
  await apply.click()
  await textOf(page.getByRole('status')).toBe('Applied 3 changes.')
  const { queues } = (await admin.getCluster()).config
  expect([queues.research.guarantee, queues['007']]).toEqual(['30%', CONFIG.queues.adhoc])
})

test("someone else's change during an edit is shown before it can be replaced", async () => {
  const admin = await emptyCluster(rig.server)
  const page = await rig.open(admin, 'config')
  await page.getByRole('textbox').fill('order: fifo')
  await admin.putCluster({ halfLife: '1h' })
  await textOf(page.getByRole('status')).toContain('Someone changed the configuration')
  await textOf(page.locator('.changes')).toMatch(/halfLife\s+1h\s+order\s+fifo/)
})

test('usage downloads as CSV', async () => {
  const { admin } = await busyScene(rig.server)
  const page = await rig.open(admin, 'usage')
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download CSV')])
  const [text] = await (await download.createReadStream()).toArray()
  expect(String(text)).toMatch(/^queue,cpu_hours,memory_mib_hours,gpu_hours\r\nroot.adhoc,/)
})

test('an outage keeps the last view and says so, until the service is back', async () => {
  const page = await rig.open(await emptyCluster(rig.server, CONFIG), 'queues')
  await page.getByRole('link', { name: 'research' }).waitFor()
  await rig.server.kill()
  await textOf(page.getByRole('alert')).toContain('Cannot reach')
  expect(await page.getByRole('link', { name: 'research' }).count()).toBe(1)
  await rig.server.restart()
  await page.getByRole('alert').waitFor({ state: 'detached' })
})
