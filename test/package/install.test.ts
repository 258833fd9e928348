import { execFileSync } from 'node:child_process'
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { ROOT } from '../support/build.ts'
import { Sandbox } from '../support/serve.ts'

/** `.ci/run` names its machine's Node 20, so that users need none of the project's tools. */
const NODE = process.env.MACHINE_NODE ?? process.execPath
const outsideCheckout = process.env.PATH!.split(delimiter).filter((dir) => !dir.startsWith(ROOT))
const PATH = [dirname(NODE), ...outsideCheckout].join(delimiter)

const CONSUMER = `
import { type AppView, HeddleClient } from 'heddle'

export async function stateOfJob(url: string, token: string): Promise<AppView['state']> {
  const client = new HeddleClient({ url, token })
  const { id } = await client.submit({ name: 'typed', job: { launch: { command: ['true'] } } })
  return (await client.waitForApp(id)).state
}
`

const dir = mkdtempSync(join(tmpdir(), 'heddle-package-'))
const clone = join(dir, 'clone')
afterAll(() => rmSync(dir, { recursive: true, force: true }))

function run(cwd: string, program: string, ...args: string[]) {
  return execFileSync(program, args, { cwd, env: { ...process.env, PATH }, encoding: 'utf8' })
}

// What is committed, as a user gets it: no dist/ and no node_modules.
beforeAll(() => void run(dir, 'git', 'clone', '--quiet', ROOT, clone))

async function expectThreeCommandsRunAJob(heddle: string) {
  const box = new Sandbox([heddle])
  onTestFinished(() => box.close())
  const server = await box.serve([], { PATH })
  box.start(['agent', '--work-dir', join(box.dir, 'work')], { PATH })
  const job = await box.run(['run', '--', 'sh', '-c', 'echo $((6 * 7)) woven; exit 3'], { PATH })
  expect(job).toEqual({ code: 3, output: expect.stringContaining('42 woven') })
  return server
}

test.for([
  ['npm pack', () => join(clone, run(clone, 'npm', 'pack', '--silent').trim())],
  ['a git URL', () => `git+file://${clone}`],
] as const)('installed from %s, it runs a job and its client has types', async ([, source]) => {
  const project = mkdtempSync(join(dir, 'project-'))
  writeFileSync(join(project, 'package.json'), '{"type": "module"}')
  run(project, 'npm', 'install', '--silent', source())
  expect(readdirSync(join(project, 'node_modules'))).not.toContain('wrangler')
  const server = await expectThreeCommandsRunAJob(join(project, 'node_modules/.bin/heddle'))

  const compile = (text: string) => {
    writeFileSync(join(project, 'consumer.ts'), text)
    const options = ['--strict', '--module', 'nodenext', '--target', 'es2022', 'consumer.ts']
    return run(project, join(ROOT, 'node_modules/.bin/tsc'), ...options)
  }
  expect(() => compile(CONSUMER.replace("['true']", '7'))).toThrow(
    expect.objectContaining({ stdout: expect.stringMatching(/'number' is not assignable/) }),
  )
  compile(CONSUMER)
  const script = `
    const { stateOfJob } = await import('./consumer.js')
    console.log(await stateOfJob(...process.argv.slice(1)))`
  const { token } = server.client().http.options
  const state = run(project, NODE, '--input-type=module', '-e', script, server.url, token)
  expect(state).toBe('succeeded\n')
})

test('installed globally from a git URL, it runs a job', async () => {
  const prefix = join(dir, 'global')
  run(dir, 'npm', 'install', '--silent', '--global', '--prefix', prefix, `git+file://${clone}`)
  await expectThreeCommandsRunAJob(join(prefix, 'bin/heddle'))
})
