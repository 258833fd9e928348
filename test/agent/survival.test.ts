import { readFileSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { freePort } from '../support/serve.ts'
import { isRunning, type Lab, until, useService } from './support.ts'

const newLab = useService()

const GATED =
  'echo before; echo $$ >>runs; until [ -e go ]; do sleep 0.05; done; echo after; exit 3'
const RAN_ONCE = { reason: 'exited', exitCode: 3, attempt: 1, stdout: 'before\nafter\n' }

async function startGated(lab: Lab, script = GATED) {
  const id = await lab.submit(script)
  await until(async () => (await lab.log(id)) === 'before\n')
  return { id, pid: await lab.read('runs') }
}

async function letEnd(lab: Lab, pid: string) {
  lab.write('go')
  await until(() => !isRunning(pid))
}

describe.concurrent('work survives', () => {
  test.for(['SIGKILL', 'SIGTERM'] as const)(
    'an agent ended by %s, though it ends meanwhile',
    async (signal, context) => {
      const lab = await newLab(context)
      const agent = await lab.agent()
      const { id, pid } = await startGated(lab, `echo $PPID >keeper; ${GATED}`)
      const keeper = await lab.read('keeper')
      await agent.end(signal)
      expect(isRunning(pid)).toBe(true)
      await letEnd(lab, pid)
      await until(() => !isRunning(keeper))
      await lab.agent()
      expect(await lab.outcome(id)).toMatchObject(RAN_ONCE)
    },
  )

  test('a restart of the agent, which can then stop it', async (context) => {
    const lab = await newLab(context)
    const agent = await lab.agent()
    const { id, pid } = await startGated(lab)
    await agent.end('SIGKILL')
    await lab.agent()
    expect(await lab.client.listContainers({ app: id })).toMatchObject({
      items: [{ state: 'running' }],
    })
    await lab.client.killApp(id)
    expect(await lab.outcome(id)).toMatchObject({ state: 'killed', stdout: 'before\n' })
    expect(isRunning(pid)).toBe(false)
  })

  test.for(['passed', 'refused'] as const)(
    'a lost connection that outlasts the timeout (sockets %s)',
    async (sockets, context) => {
      const lab = await newLab(context, { timeouts: { node: '2s' } })
      const link = await lab.link(sockets)
      const agent = await lab.agent([], { HEDDLE_URL: link.url })
      const { id, pid } = await startGated(lab)
      link.cut()
      await letEnd(lab, pid)
      await until(async () => (await lab.client.getNode('n1')).state === 'lost')
      link.isUp = true
      expect(await lab.outcome(id)).toMatchObject(RAN_ONCE)
      expect(await lab.run('true')).toMatchObject({ state: 'succeeded' })
      expect(agent.output()).toMatch(/cannot reach .*; trying again\n.*connected again/)
    },
  )

  test('lost replies and killed agents, and no container starts twice', async (context) => {
    const lab = await newLab(context)
    const link = await lab.link()
    let launches = 0
    link.loses = (reply) => reply.includes('"launch"') && ++launches % 5 === 0
    const id = await lab.submit('echo $HEDDLE_CONTAINER $HEDDLE_INDEX >>runs; sleep 0.05', {
      tasks: 90,
    })
    const runs = async () => (await lab.read('runs')).split('\n').map((line) => line.split(' '))
    for (const count of [15, 45]) {
      const agent = lab.startAgent([], { HEDDLE_URL: link.url })
      await until(async () => (await runs()).length >= count)
      await agent.end('SIGKILL')
    }
    await lab.agent()
    expect(await lab.outcome(id)).toMatchObject({ state: 'succeeded' })
    expect((await runs()).map(([, index]) => Number(index)).sort((a, b) => a - b)).toEqual([
      ...Array(90).keys(),
    ])
    expect(launches).toBeGreaterThanOrEqual(5)
    expect(await lab.client.check()).toEqual({ ok: true, violations: [] })
  })
})

test('work survives a restart of the service', async (context) => {
  const lab = await newLab(context)
  await lab.agent()
  const { id, pid } = await startGated(lab)
  await lab.server.kill()
  await letEnd(lab, pid)
  await lab.server.restart()
  expect(await lab.outcome(id)).toMatchObject(RAN_ONCE)
})

describe.concurrent('nothing is orphaned', () => {
  test('by Ctrl-C, and the job goes on elsewhere without using a retry', async (context) => {
    const lab = await newLab(context)
    const agent = await lab.agent()
    const { id, pid } = await startGated(lab)
    expect(await agent.end('SIGINT')).toBe(0)
    expect(isRunning(pid)).toBe(false)
    expect((await lab.client.getApp(id)).job?.lastEnd).toMatchObject({ reason: 'nodeLost' })
    lab.write('go')
    await lab.agent()
    expect(await lab.outcome(id)).toMatchObject({ exitCode: 3, attempt: 2 })
  })

  test('by a killed keeper', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const { id, pid } = await startGated(lab, `echo $PPID >keeper; ${GATED}`)
    process.kill(Number(await lab.read('keeper')), 'SIGKILL')
    await until(() => !isRunning(pid))
    lab.write('go')
    expect(await lab.outcome(id)).toMatchObject({ exitCode: 3, attempt: 2 })
  })

  test('by a node that was removed, or a cluster that was deleted', async (context) => {
    const lab = await newLab(context)
    const agent = await lab.agent()
    const { pid } = await startGated(lab)
    await lab.client.removeNode('n1')
    await until(() => !isRunning(pid))
    const again = await until(async () => (await lab.read('runs')).split('\n')[1])
    await lab.client.deleteCluster()
    expect(await agent.exited).toBe(1)
    expect(isRunning(again)).toBe(false)
  })
})

describe.concurrent('the agent', () => {
  test('gives back a launch that may have run before a reboot', async (context) => {
    const lab = await newLab(context)
    const link = await lab.link()
    const agent = await lab.agent([], { HEDDLE_URL: link.url })
    link.loses = (reply) => reply.includes('"launch"')
    const id = await lab.submit('echo $HEDDLE_ATTEMPT')
    await until(async () => (await lab.client.getApp(id)).containers === 1)
    await agent.end('SIGKILL')
    const path = `${lab.workDir}/state/agent.json`
    writeFileSync(
      path,
      JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), bootId: 'earlier' }),
    )
    await lab.agent()
    expect(await lab.outcome(id)).toMatchObject({ state: 'succeeded', stdout: '2\n' })
  })

  test("stops another cluster's task that has the id of a new launch", async (context) => {
    const [first, second] = await Promise.all([newLab(context), newLab(context)])
    const agent = await first.agent()
    await first.submit('echo $$ > pid; exec sleep 600')
    const pid = await first.read('pid')
    await agent.end('SIGTERM')
    const id = await second.submit('echo $HEDDLE_ATTEMPT')
    await first.agent([], { HEDDLE_CLUSTER: second.client.cluster })
    expect(await second.outcome(id)).toMatchObject({ state: 'succeeded', stdout: '2\n' })
    await until(() => !isRunning(pid))
  })

  test('stays alive on one socket while idle', async (context) => {
    const lab = await newLab(context, { timeouts: { node: '2s' } })
    const link = await lab.link()
    await lab.agent([], { HEDDLE_URL: link.url })
    await lab.client.registerNode('silent', { resources: { memory: 1 } })
    await until(async () => (await lab.client.getNode('silent')).state === 'lost')
    const { items } = await lab.client.listEvents({ type: 'nodeLost', cursor: '0' })
    expect(items.map(({ node }) => node)).toEqual(['silent'])
    expect(link).toMatchObject({ upgrades: 1, polls: 0 })
  })

  test.for(['refused', 'cut once open'] as const)(
    'makes long polls where sockets are %s',
    async (sockets, context) => {
      const lab = await newLab(context)
      const link = await lab.link(sockets)
      await lab.agent([], { HEDDLE_URL: link.url })
      await until(() => link.longPolls > 0)
      expect(await lab.run('echo hi')).toMatchObject({ state: 'succeeded', stdout: 'hi\n' })
      expect(link.polls).toBeLessThan(20)
    },
  )

  test('ends with one line if its work directory cannot be made', async (context) => {
    const agent = (await newLab(context)).startAgent(['--work-dir', '/proc/heddle'])
    expect(await agent.exited).toBe(1)
    expect(agent.output()).toMatch(/^heddle: .*\/proc\/heddle.*--work-dir.*\n$/)
  })

  test('ends with one line on a revoked token, a taken name or a taken directory', async (context) => {
    const lab = await newLab(context)
    const agent = await lab.agent()
    const twin = lab.startAgent()
    const namesake = lab.startAgent(['--work-dir', lab.path('other')])
    expect(await Promise.all([twin.exited, namesake.exited])).toEqual([1, 1])
    expect(twin.output()).toMatch(/^heddle: .*another agent is using.*\n$/)
    expect(namesake.output()).toMatch(/^heddle: .*n1.*\n$/)
    await lab.client.revokeToken(lab.joinToken.id)
    expect(await agent.exited).toBe(1)
    expect(agent.output()).toMatch(/^Joined .*\nheddle: .*revoked.*\n$/)
  })

  test('ends with one line if it has never reached the service', async (context) => {
    const lab = await newLab(context)
    const agent = lab.startAgent([], { HEDDLE_URL: `http://127.0.0.1:${await freePort()}` })
    expect(await agent.exited).toBe(1)
    expect(agent.output()).toMatch(/^heddle: cannot reach .*ECONNREFUSED.*\n$/)
  })
})
