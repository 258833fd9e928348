import { statSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { freePort } from '../support/serve.ts'
import { Lab } from './lab.ts'

let lab: Lab
beforeAll(async () => {
  lab = await Lab.open()
})
afterAll(() => lab.close())

/** A cluster for one test, and the variable that sends commands to it. */
async function ownCluster(cluster: string, config = {}) {
  const client = lab.service.client({ cluster })
  await client.putCluster(config)
  return { client, env: { HEDDLE_CLUSTER: cluster } }
}

const homeOf = (name: string) => ({ XDG_CONFIG_HOME: join(lab.dir, name) })

describe('administering', () => {
  test('a colleague logs in with the printed line, until the token is revoked', async () => {
    const { id, line } = await lab.json('heddle token user ada --group vision')
    const ada = homeOf('ada')
    expect(await lab.refusal('heddle ps', ada)).toContain('heddle login')
    expect(await lab.out(line, ada)).toContain('as ada (user)')
    expect(statSync(join(lab.dir, 'ada/heddle/login.json')).mode & 0o777).toBe(0o600)
    await lab.out('heddle users groups ada speech')
    expect(await lab.json('heddle whoami', ada)).toMatchObject({ user: 'ada', groups: ['speech'] })
    await lab.out(`heddle token revoke ${id}`)
    expect(await lab.refusal('heddle run -- true', ada)).toMatch(/revoked.*heddle login/)
  })

  test('a user is disabled and enabled, which the trail of the tenant shows', async () => {
    const { token } = await lab.json('heddle token user cy')
    const cy = { HEDDLE_TOKEN: token }
    expect((await lab.sh('heddle users disable cyy')).stderr).toContain('cyy holds no token')
    expect(await lab.sh('heddle users disable cy')).toMatchObject({ code: 0, stderr: '' })
    expect(await lab.refusal('heddle cluster check', cy)).toContain('disabled')
    await lab.out('heddle users enable cy')
    expect(await lab.out('heddle cluster check', cy)).toBe('Every total is right.')
    expect((await lab.json('heddle audit --tenant --target cy')).items).toMatchObject([
      { detail: '{"disabled":false}' },
      { detail: '{"disabled":true}' },
    ])
  })

  test('the operator who logs in to a tenant stays the operator, until logging out', async () => {
    const home = homeOf('operator')
    await lab.out(`heddle login ${lab.service.url} < ${lab.service.dataDir}/operator-token`, home)
    await lab.out('heddle tenant create maths', home)
    await lab.out(await lab.out('heddle tenant admin-token maths --revoke-others', home), home)
    await lab.out('heddle token renew; heddle tenant suspend maths', home)
    expect(await lab.refusal('heddle whoami', home)).toContain('suspended')
    await lab.out('heddle tenant resume maths; heddle whoami; heddle logout', home)
    expect(await lab.refusal('heddle tenant', home)).toContain("operator's token")
  })

  test('a machine joins with the printed line', async () => {
    const { env } = await ownCluster('joined')
    const line = await lab.out('heddle token node', env)
    await lab.start(`exec env ${line} --name second --cpu 3`, 'Joined', homeOf('second'))
    expect(await lab.out('heddle nodes', env)).toMatch(/^second +running +0 \/ 3 /m)
  })

  test('an unreachable service gives one line, and the saved token goes to no other', async () => {
    const HEDDLE_URL = `http://127.0.0.1:${await freePort()}`
    expect(await lab.refusal('heddle ps', { HEDDLE_URL })).toContain('no token for')
    expect(await lab.refusal('heddle run true', { HEDDLE_URL, HEDDLE_TOKEN: 'x' })).toMatch(
      /cannot reach.*heddle serve/,
    )
  })

  test('apply shows the difference, and a dry run or a fault changes nothing', async () => {
    const { client, env } = await ownCluster('applied', { queues: { a: { weight: 1 } } })
    lab.write('next.yaml', 'queues:\n  a: {weight: 2}\n  007: {}\n  __proto__: {order: fifo}\n')
    lab.write('bad.yaml', 'queues:\n  a: {guarantee: {cpu: 9}, max: {cpu: 1}}\n')
    expect((await lab.out('heddle apply --dry-run next.yaml', env)).split('\n')).toEqual([
      '- queues.a.weight: 1',
      '+ queues.a.weight: 2',
      '+ queues.007: {}',
      '+ queues.__proto__:',
      '+   order: fifo',
      'Dry run: this would make 3 changes to cluster applied.',
    ])
    expect(await lab.refusal('heddle apply bad.yaml', env)).toContain('guarantee')
    expect((await client.getCluster()).config).toEqual({ queues: { a: { weight: 1 } } })
    await lab.out('heddle apply next.yaml', env)
    expect(await lab.out('heddle config | heddle apply -', env)).toContain('already')
    expect(await lab.out('heddle queues', env)).toMatch(/^ {2}__proto__ /m)
    expect(await lab.refusal('heddle cluster create applied')).toContain('exists already')
    expect(await lab.refusal('heddle cluster delete aplied')).toContain('no cluster')
    expect(await lab.out('heddle audit', env)).toContain('queues.a.weight: 1 → 2')
  })

  test("apply takes YARN's files", async () => {
    lab.write('fair.xml', '<allocations><queue name="etl"><weight>3</weight></queue></allocations>')
    expect(await lab.out('heddle apply fair.xml -c yarn')).toContain('Created cluster yarn')
    expect((await lab.service.client({ cluster: 'yarn' }).getQueue('etl')).weight).toBe(3)
  })

  test('nodes are resized, labelled, drained, restored and removed', async () => {
    const { client, env } = await ownCluster('tended')
    await client.registerNode('n', {
      resources: { cpu: 4, memory: 1024 },
      labels: { a: '1', b: '2' },
    })
    await lab.out(
      'heddle nodes resize n --memory 2G; heddle nodes label n --remove a c=3; heddle drain n --wait',
      env,
    )
    const { state, resources, labels } = await client.getNode('n')
    expect({ state, resources, labels }).toEqual({
      state: 'drained',
      resources: { cpu: 4, memory: 2048 },
      labels: { b: '2', c: '3' },
    })
    const { code, stdout } = await lab.sh('heddle nodes restore typo n', env)
    expect({ code, stdout }).toEqual({ code: 1, stdout: 'n is running.\n' })
    expect(await lab.refusal('heddle nodes remov n', env)).toContain('remove')
    await lab.out('heddle nodes remove n', env)
    expect(await lab.json('heddle nodes', env)).toEqual({ items: [] })
  })

  test("tables line up, and users' text cannot steer the terminal", async () => {
    const { client, env } = await ownCluster('hostile')
    await client.submit({ name: '\x1b[2J\n\u202e' })
    await client.submit({ name: '織機' })
    const table = await lab.out('heddle ps', env)
    const [heading, wide, hostile] = table.split('\n') as [string, string, string]
    expect(hostile).toContain('\\u001b[2J\\u000a\\u202e')
    expect(hostile.indexOf('default')).toBe(heading.indexOf('QUEUE'))
    expect(wide.indexOf('default')).toBe(heading.indexOf('QUEUE') - '織機'.length)
    const rest = await lab.out('heddle events; heddle ps 1; heddle ps --json', env)
    expect(rest.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
  })

  test('an app is moved and given a priority, which events and demand show', async () => {
    const { client, env } = await ownCluster('steered', { queues: { a: {}, b: {} } })
    const { id } = await client.submit({
      name: 'x',
      queue: 'a',
      job: { launch: { command: ['true'] }, resources: { cpu: 3 } },
    })
    const events = await lab.start('exec heddle events -f --json', 'appSubmitted', env)
    await lab.out(`heddle move ${id} b; heddle priority ${id} -2`, env)
    expect(await client.getApp(id)).toMatchObject({ queue: 'root.b', priority: -2 })
    await expect.poll(events.stdout).toMatch(/^\{.*"appMoved".*\}$/m)
    expect(await lab.out('heddle demand', env)).toMatch(/machines:\n.*\n +1 .*3 cpu/)
    await client.killApp(id)
    expect(await lab.out('heddle events', env)).toMatch(/withdrawn .* 1 container of .*3 cpu/)
  })

  test('usage is a table or CSV', async () => {
    const { client, env } = await ownCluster('metered')
    await client.registerNode('n', { resources: { cpu: 1_000_000, memory: 1024 } })
    const { id } = await client.submit({ name: 'x', user: 'bo' })
    await client.allocate(id, { seq: 1, asks: [{ id: 'a', resources: { cpu: 1_000_000 } }] })
    await expect.poll(async () => (await client.usage()).items[0]?.hours.cpu).toBeGreaterThan(1)
    expect(await lab.out('heddle usage --by user --since 1d', env)).toMatch(
      /^USER +CPU-HOURS\nbo +[1-9][\d.]+$/,
    )
    expect(await lab.out('heddle usage --by user --csv', env)).toMatch(/^bo,/m)
  })

  test('a cluster moves to a new tenant by export and restore', async () => {
    const { client, env } = await ownCluster('moved', { queues: { kept: {} } })
    const { id } = await client.submit({ name: 'survivor', queue: 'kept' })
    await lab.out('heddle export moved.heddle', env)
    expect(statSync(join(lab.dir, 'moved.heddle')).mode & 0o777).toBe(0o600)

    expect(await lab.refusal('heddle restore moved.heddle', env)).toContain('--cluster')

    expect(await lab.refusal('heddle restore moved.gz -c other')).toContain('gunzip')
    expect(await lab.refusal('mkfifo pipe; heddle export pipe')).toContain('not a plain file')
    expect(await lab.refusal('heddle export no/file')).toContain(' no/file: no such file')

    const physics = homeOf('physics')
    await lab.out(await lab.out('heddle tenant create physics --quota nodes=5'), physics)
    await lab.out('heddle restore moved.heddle -c lab; heddle cluster use lab', physics)
    expect(await lab.json(`heddle ps ${id}`, physics)).toMatchObject({
      name: 'survivor',
      queue: 'root.kept',
    })

    expect((await lab.json('heddle tenant quota physics logBytes=1G')).quotas).toEqual({
      nodes: 5,
      logBytes: 2 ** 30,
    })
    expect(await lab.refusal('heddle tenant delete physics')).toContain('--yes')
    await lab.out('heddle tenant delete physics --yes')
    expect(await lab.out('heddle tenant')).not.toContain('physics')
  })
})
