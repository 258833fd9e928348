import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync } from 'node:fs'
import { availableParallelism, hostname, userInfo } from 'node:os'
import { dirname } from 'node:path'
import { describe, expect, test } from 'vitest'
import { modelOf } from '../../src/agent/gpus.ts'
import { IS_ROOT, type Lab, until, useService } from './support.ts'

const newLab = useService()

const UUIDS = ['a', 'b', 'c'].map((digit) => `GPU-${digit.repeat(8)}-79ee-1016-8ea3-c1fff3f1c1d2`)
const LOST = 'Unable to determine the device handle for GPU 0000:0B:00.0: Unknown Error'

/** As with older drivers, one lost device fails every listing but those of the others alone. */
function fakeNvidiaSmi(lab: Lab, states: string[]) {
  const rows = states.map(
    (state, index) => `${index}, ${UUIDS[index]}, NVIDIA A100-SXM4-80GB, ${state}`,
  )
  lab.write('gpus', `${rows.join('\n')}\n`)
  lab.write(
    'nvidia-smi',
    `#!/bin/sh
    rows=$(grep -F -e "\${3#--id=}" ${lab.path('gpus')})
    case $rows in *lost*) echo "${LOST}"; exit 15 ;; esac
    echo "$rows"`,
  )
}

test.for([
  ['NVIDIA A100-SXM4-80GB', 'a100'],
  ['NVIDIA H100 80GB HBM3', 'h100'],
  ['Tesla V100-PCIE-16GB', 'v100'],
  ['NVIDIA L40S', 'l40s'],
  ['NVIDIA RTX A6000', 'rtx-a6000'],
  ['NVIDIA RTX 6000 Ada Generation', 'rtx-6000-ada'],
  ['NVIDIA GeForce RTX 2080 Ti', 'rtx-2080-ti'],
  ['TITAN RTX', 'titan-rtx'],
])('%s is labelled %s', ([product, model]) => {
  expect(modelOf(product!)).toBe(model)
})

describe.concurrent('the agent', () => {
  test('finds what the machine has, and tells two machines of one name apart', async (context) => {
    const lab = await newLab(context)
    fakeNvidiaSmi(lab, ['P0, 0', 'P0, 0', 'P8, [N/A]'])
    const env = {
      PATH: `${lab.box.dir}:/usr/bin:/bin`,
      HEDDLE_URL: lab.server.url,
      HEDDLE_TOKEN: lab.joinToken.token,
    }
    const join = async (flags: string[], more = {}) => {
      const agent = lab.box.start(['agent', '--json', '--cluster', lab.client.cluster, ...flags], {
        ...env,
        ...more,
      })
      return lab.client.getNode(JSON.parse(await until(agent.output)).id)
    }
    const found = await join([])
    expect(found).toMatchObject({
      id: hostname(),
      resources: { cpu: availableParallelism(), gpu: 3 },
      labels: { model: 'a100', product: 'NVIDIA A100-SXM4-80GB' },
    })
    expect(found.resources.memory).toBeGreaterThan(100)
    const flags = [
      '--work-dir',
      lab.workDir,
      '--memory',
      '1G',
      '--resource',
      'licence=2',
      '--label',
      'model=x',
      '--rack',
      'r1',
    ]
    expect(await join(flags, { CUDA_VISIBLE_DEVICES: '2' })).toMatchObject({
      id: expect.stringContaining(`${hostname()}-`),
      resources: { memory: 1024, gpu: 1, licence: 2 },
      devices: [{ id: UUIDS[2] }],
      labels: { model: 'x' },
      rack: 'r1',
    })
  })

  test('gives each container its own devices, and two halves one between them', async (context) => {
    const lab = await newLab(context)
    fakeNvidiaSmi(lab, ['P0, 0', 'P0, 0', 'P0, 0'])
    await lab.agent()
    const show = (name: string, gpu: number) =>
      lab.submit(`echo $CUDA_VISIBLE_DEVICES >${name}; sleep 60`, { resources: { gpu } })
    await show('half', 0.5)
    await show('other', 0.5)
    await show('pair', 2)
    const [half, other, pair] = await Promise.all(
      ['half', 'other', 'pair'].map((name) => lab.read(name)),
    )
    expect(other).toBe(half)
    expect([half, ...pair!.split(',')].sort()).toEqual(UUIDS)
  })

  test.for([
    ['lost', LOST],
    ['[GPU requires reset], [N/A]', 'GPU requires reset'],
    ['P0, 2', '2 uncorrected memory errors'],
  ])('takes a device out of use before the retry (%s)', async ([state, reason], context) => {
    const lab = await newLab(context)
    fakeNvidiaSmi(lab, ['P0, 0', 'P0, 0'])
    await lab.agent()
    const script =
      'echo $CUDA_VISIBLE_DEVICES | tee first; until [ -e go ]; do sleep 0.05; done; [ $HEDDLE_ATTEMPT = 2 ]'
    const id = await lab.submit(script, { resources: { gpu: 1 }, retries: 1, retryDelay: '0s' })
    const first = await lab.read('first')
    fakeNvidiaSmi(
      lab,
      UUIDS.slice(0, 2).map((uuid) => (uuid === first ? state! : 'P0, 0')),
    )
    lab.write('go')
    expect((await lab.outcome(id)).stdout.trim().split('\n').sort()).toEqual(UUIDS.slice(0, 2))
    expect((await lab.client.getNode('n1')).faults).toEqual({ devices: [{ id: first, reason }] })
  })

  test('takes out a node on which nothing starts, until it is mended', async (context) => {
    const lab = await newLab(context)
    const mended = lab.path('mended')
    lab.write('wrap', `#!/bin/sh\n[ -e ${mended} ] && exec "$@"\necho no daemon >&2; exit 125\n`)
    await lab.agent(['--wrapper', 'wrap', '--cpu', '1'])
    const id = await lab.submit('true', { tasks: 20, retries: 1, retryDelay: '0s' })
    const { faults } = await until(async () => {
      const node = await lab.client.getNode('n1')
      return node.faults?.node && node
    })
    expect(faults?.node).toBe('tasks fail to start: no daemon')
    expect((await lab.client.listEvents({ type: 'finished', cursor: '0' })).items).toHaveLength(3)
    lab.write('mended')
    await until(async () => (await lab.client.getApp(id)).job?.succeeded)
  })
})

describe.concurrent(IS_ROOT ? 'an agent started as root' : 'an agent started as a user', () => {
  test('runs tasks with no privilege, even under directories that are closed to others', async (context) => {
    const lab = await newLab(context)
    mkdirSync(lab.path('private/project'), { recursive: true, mode: 0o700 })
    const agent = await lab.agent(['--work-dir', lab.path('private/work')])
    const launch = { cwd: lab.path('private/project') }
    const { stdout, notice } = await lab.run(
      'id -un; id -G; touch "$HEDDLE_TASK_DIR/x" && rm "$HEDDLE_TASK_DIR/x" && pwd',
      { launch },
    )
    const [user, groups, cwd] = stdout.split('\n')
    expect(user).toBe(IS_ROOT ? 'nobody' : userInfo().username)
    expect(groups?.split(' ')).not.toContain('0')
    expect(cwd).toMatch(IS_ROOT ? /^\/var\/tmp\/heddle-tasks-/ : launch.cwd)
    expect(notice).toMatch(IS_ROOT ? /nobody cannot enter .*permission denied/ : /^$/)
    await agent.end('SIGINT')
    expect(existsSync(dirname(cwd!))).toBe(!IS_ROOT)
  })

  test('keeps its token from tasks', async (context) => {
    const lab = await newLab(context)
    const agent = await lab.agent()
    const places = [
      '/proc/$$/environ',
      '/proc/$PPID/environ',
      `/proc/${agent.process.pid}/cmdline`,
      `${lab.workDir}/state/*.json`,
    ]
    // Nothing can hide a process's environment from its own user.
    if (IS_ROOT) places.push(`/proc/${agent.process.pid}/environ`)
    const { stdout } = await lab.run(`cat ${places.join(' ')}`)
    expect(stdout).toContain('HEDDLE_APP=')
    expect(stdout).not.toContain(lab.joinToken.token)
  })

  test('runs tasks as their submitter only if it may, and never as a system account', async (context) => {
    const lab = await newLab(context)
    if (!IS_ROOT) {
      const agent = lab.startAgent(['--run-as', 'submitter'])
      expect([await agent.exited, agent.output()]).toEqual([1, expect.stringContaining('as root')])
      return
    }
    lab.write(
      'getent',
      '#!/bin/sh\n[ "$3" = ada ] && echo ada:x:4321:4321::/tmp:/bin/sh || exec /usr/bin/getent "$@"\n',
    )
    lab.write('id', '#!/bin/sh\n[ "$3" = ada ] && echo 4321 77 || exec /usr/bin/id "$@"\n')
    await lab.agent(['--run-as', 'submitter'])
    const script = '/bin/echo $(/usr/bin/id -u) $(/usr/bin/id -G) $HOME $USER "$ODD" $V0'
    expect(
      await lab.run(script, { user: 'ada', launch: { env: { ODD: '$HOME "a  b" \\n#' } } }),
    ).toMatchObject({
      stdout: '4321 4321 77 /tmp ada $HOME "a  b" \\n#\n',
    })
    for (const [user, cause] of [
      ['root', 'system'],
      ['nobody', 'system'],
      ['0', 'no account'],
      ['--help', 'no account'],
    ]) {
      expect(await lab.run('true', { user })).toMatchObject({
        reason: 'launchFailed',
        detail: expect.stringContaining(cause!),
      })
    }
  })

  test('sends back no output that the task could not read', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    mkdirSync(lab.path('secrets'))
    lab.write('secrets/key', 'hush')
    execFileSync('chmod', ['0', lab.path('secrets/key')])
    const { id, notice } = await lab.run('ln -s secrets link', {
      launch: { outputs: ['link/key'] },
    })
    expect(notice).toMatch(/link\/key: .*Permission denied/)
    expect(await lab.client.listOutputs(id)).toMatchObject({ items: [] })
  })
})
