import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { IS_ROOT, type Lab, until, useService } from '../agent/support.ts'
import { builtPart, ROOT } from '../support/build.ts'

const newLab = useService()

/** The examples beside the package, as a user would have them. */
function install(lab: Lab) {
  cpSync(join(ROOT, 'examples'), lab.box.dir, { recursive: true })
  cpSync(join(ROOT, 'package.json'), lab.path('node_modules/heddle/package.json'))
  cpSync(builtPart('client'), lab.path('node_modules/heddle/dist/client'), { recursive: true })
  lab.write('package.json', '{"type": "module"}')
}

const EXAMPLES = [
  ['app-master.ts', process.execPath],
  ['app-master.sh', 'sh'],
  ['app_master.py', 'python3'],
]

async function start(lab: Lab, [file, program]: string[]) {
  install(lab)
  return lab.box.spawn([program!, file!], {
    HOME: process.env.HOME,
    HEDDLE_URL: lab.server.url,
    HEDDLE_TOKEN: (await lab.client.createToken({ role: 'user', user: 'ada' })).token,
    HEDDLE_CLUSTER: lab.client.cluster,
  })
}

describe.concurrent('the example', () => {
  test.for(EXAMPLES)('%s fails with the cause if a task does', async (row, context) => {
    const lab = await newLab(context)
    await lab.client.registerNode('n1', { resources: { cpu: 0.5 } })
    const example = await start(lab, row)
    const { id } = await until(async () => (await lab.client.listContainers()).items[0])
    await lab.client.sync('n1', { containers: [{ id, state: 'exited', exitCode: 3 }] })
    expect(await example.exited).toBe(1)
    expect(example.output()).toMatch(/"exitCode": ?3/)
    expect((await lab.client.getApp('app-1')).state).toBe('failed')
  })

  test.for(EXAMPLES)(
    '%s runs its tasks, and again those lost with a node',
    async (row, context) => {
      const lab = await newLab(context)
      await lab.client.registerNode('doomed', { resources: { cpu: 1 } })
      const example = await start(lab, row)
      await until(async () => (await lab.client.getNode('doomed')).containers === 2)
      await lab.client.removeNode('doomed')
      await lab.agent()
      expect([await example.exited, example.output()]).toEqual([0, 'app-1 succeeded\n'])
      expect(new Set((await lab.log('app-1')).trim().split('\n')).size).toBe(4)
      expect((await lab.client.summary()).totals).toMatchObject({ grants: 6, appsSucceeded: 1 })
    },
  )

  test('of a master run as a job finds its containers again after a crash', async (context) => {
    const lab = await newLab(context)
    install(lab)
    lab.write(
      'master.js',
      `
      import { AppMaster } from 'heddle'
      const master = await AppMaster.fromJob(process.env)
      console.log(master.containers.size, 'held')
      if (master.containers.size === 1) await master.finish('succeeded')
      else {
        master.ask({ id: 'work', resources: { cpu: 1 }, launch: { command: ['sleep', '60'] } })
        for await (const { type, ask } of master.events()) if (type === 'started' && ask === 'work') process.exit(1)
      }`,
    )
    // The Node that runs the tests may lie where only root can reach it.
    await lab.agent(IS_ROOT ? ['--run-as', 'root'] : [])
    const ended = await lab.run('', {
      launch: { command: [process.execPath, 'master.js'] },
      master: true,
      retries: 1,
      retryDelay: '0s',
    })
    expect(ended).toMatchObject({ state: 'succeeded', stdout: '0 held\n1 held\n', stderr: '' })
  })
})
