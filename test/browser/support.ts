import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { startServer } from '../support/server.ts'
import { launchChromium } from './launch.ts'

/** One server and one browser for the tests of a file. */
export function useBrowser() {
  const rig = {
    server: undefined,
    browser: undefined,

    /** A page of its own. The test fails if it throws, breaks its policy or calls anywhere else. */
    async newPage(options) {
      const context = await rig.browser.newContext(options)
      const page = await context.newPage()
      const faults = []
      page.on('pageerror', (error) => faults.push(error.message))
      page.on('console', (message) => {
        const isRefusal = message.text().startsWith('Failed to load resource')
        if (message.type() === 'error' && !isRefusal) faults.push(message.text())
      })
      page.on('request', (request) => {
        if (new URL(request.url()).origin !== rig.server.url) faults.push(request.url())
      })
      onTestFinished(async () => {
        await context.close()
        expect(faults).toEqual([])
      })
      return page
    },

    /** A page signed in with the client's rights. */
    async open(client, path, options) {
      const page = await rig.newPage(options)
      const { code } = await client.createSignInCode()
      await page.goto(`${rig.server.url}/#/default/${path}?code=${code}`)
      await page.getByRole('navigation', { name: 'Pages' }).waitFor()
      return page
    },
  }
  beforeAll(async () => {
    rig.server = await startServer()
    rig.browser = await launchChromium()
  })
  afterAll(async () => {
    await rig.browser?.close()
    await rig.server?.stop()
  })
  return rig
}

/** For `await textOf(locator).toContain(…)`, which waits until it holds. */
export function textOf(locator) {
  return expect.poll(() => locator.innerText())
}

export function press(page, name) {
  return page.getByRole('button', { name, exact: true }).click()
}

export async function withRole(admin, role, user) {
  return admin.with({ token: (await admin.createToken({ role, user })).token })
}
