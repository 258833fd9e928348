import { execFileSync } from 'node:child_process'
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from 'node:fs'
import { describe, expect, test } from 'vitest'
import { AppMaster } from '../../src/client/index.ts'
import { isRunning, until, useService } from './support.ts'

const newLab = useService()

const variablesIn = (text: string) =>
  Object.fromEntries(
    text
      .trim()
      .split('\n')
      .map((line) => line.split(/=(.*)/s)),
  )
/** dd keeps its buffer while nothing reads it. */
const hold = (mib: number, meanwhile = 'sleep 60') =>
  `dd if=/dev/zero bs=${mib}M count=1 | { head -c 1 >/dev/null; ${meanwhile}; }`

describe.concurrent('a task', () => {
  test('gets its arguments untouched, and gives its output and exit code', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const words = ['$(touch pwned)', '; id', '*', '', 'two\nlines', 'é🧵', '-n', '']
    const echoed = await lab.run('', { launch: { command: ['printf', '[%s]', ...words] } })
    expect(echoed.stdout).toBe(words.map((word) => `[${word}]`).join(''))
    expect(
      await lab.run('echo a; echo b >/dev/stderr; echo c >/dev/stdout; cat; exit 7'),
    ).toMatchObject({
      state: 'failed',
      reason: 'exited',
      exitCode: 7,
      stdout: 'a\nc\n',
      stderr: 'b\n',
      notice: '',
    })
    expect(await lab.run('kill -SEGV $$')).toMatchObject({ exitCode: 139 })
    expect(await lab.run('kill -40 $$')).toMatchObject({ state: 'failed', exitCode: 168 })
    expect(await lab.run('yes | head -1')).toMatchObject({ stdout: 'y\n', stderr: '' })
    await until(() => readdirSync(`${lab.workDir}/state/records`).length === 0)
    expect(readdirSync(`${lab.workDir}/state/logs`)).toEqual([])
    await until(() => readdirSync(`${lab.workDir}/tasks`).length === 0)
  })

  test('never writes into the log of a later one', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const first = await lab.submit('echo $$ >pid; until [ -e go ]; do sleep 0.05; done')
    // As a process would that had escaped the clean-up.
    const held = openSync(`/proc/${await lab.read('pid')}/fd/1`, 'w')
    lab.write('go')
    await lab.outcome(first)
    await lab.run('chmod 0 /dev/stdout /dev/stderr')
    const later = await lab.submit(
      'echo up >up; until [ -e done ]; do sleep 0.05; done; echo a >/dev/stdout; echo b >/dev/stderr',
    )
    await lab.read('up')
    writeFileSync(held, 'late\n')
    closeSync(held)
    lab.write('done')
    expect(await lab.outcome(later)).toMatchObject({ stdout: 'a\n', stderr: 'b\n' })
  })

  test('never reads the output of a later one', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const spy = await lab.submit(
      'exec 3</dev/stdout 4</dev/stderr >/dev/null 2>&1; sleep 0.2; echo up >up; until [ -e go ]; do cat <&3; cat <&4; done >got',
    )
    await lab.read('up')
    const later = await lab.run('for i in 1 2 3 4 5; do echo $i; echo $i >&2; sleep 0.05; done')
    lab.write('go')
    await lab.outcome(spy)
    expect(later).toMatchObject({ stdout: '1\n2\n3\n4\n5\n', stderr: '1\n2\n3\n4\n5\n' })
  })

  test('with a relative directory does not depend on where the last one ran', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    mkdirSync(lab.path('usr'))
    await lab.run('true')
    expect(await lab.run('pwd', { launch: { cwd: 'usr' } })).toMatchObject({ stdout: '/usr\n' })
  })

  test('that cannot start says why, and does not condemn the node', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    mkdirSync(lab.path('closed'), { mode: 0o400 })
    const env = { PATH: `${lab.path('closed')}:/usr/bin` }
    expect(
      await lab.run('', { tasks: 6, launch: { command: ['no such; program'], env } }),
    ).toMatchObject({
      reason: 'launchFailed',
      exitCode: 127,
      detail: 'cannot run no …: not found',
    })
    expect(await lab.run('', { launch: { command: ['/etc/passwd'] } })).toMatchObject({
      exitCode: 126,
      detail: 'cannot run /etc/passwd: permission denied',
    })
    expect(await lab.run('true')).toMatchObject({ state: 'succeeded' })
  })

  test("gets the documented variables, and none of the agent's", async (context) => {
    const lab = await newLab(context)
    await lab.agent([], { SECRET: 'hush' })
    const env = { NAMED: 'a=b', PATH: '/bin:/opt/mine', CUDA_VISIBLE_DEVICES: '0' }
    const { id, container, stdout } = await lab.run('', {
      user: 'ada',
      resources: { cpu: 1.5, memory: '1G' },
      launch: { command: ['env'], env, ports: ['http', 'debug'] },
    })
    const variables = variablesIn(stdout)
    expect(variables).toEqual({
      ...env,
      CUDA_VISIBLE_DEVICES: '',
      HEDDLE_APP: id,
      HEDDLE_CONTAINER: container,
      HEDDLE_NODE: 'n1',
      HEDDLE_USER: 'ada',
      HEDDLE_INDEX: '0',
      HEDDLE_ATTEMPT: '1',
      HEDDLE_CPU: '1.5',
      HEDDLE_MEMORY: '1024',
      HEDDLE_GPU: '0',
      HEDDLE_RESOURCES: expect.stringContaining('"cpu":1.5'),
      HEDDLE_TASK_DIR: `${lab.workDir}/tasks/${container}`,
      HEDDLE_PORT_HTTP: expect.stringMatching(/^\d+$/),
      HEDDLE_PORT_DEBUG: expect.stringMatching(/^\d+$/),
      OMP_NUM_THREADS: '2',
      PYTHONUNBUFFERED: '1',
      PWD: lab.box.dir,
      HOME: expect.any(String),
      USER: expect.any(String),
      LOGNAME: variables.USER,
    })
    expect(variables.HEDDLE_PORT_HTTP).not.toBe(variables.HEDDLE_PORT_DEBUG)
  })

  test('of a gang knows its rank and its peers', async (context) => {
    const lab = await newLab(context)
    await lab.agent(['--address', 'n1.lab'])
    const { stdout } = await lab.run('echo $HEDDLE_RANK/$HEDDLE_GANG_SIZE $HEDDLE_PEERS', {
      gang: true,
      tasks: 2,
    })
    expect(stdout.trim().split('\n').sort()).toEqual(['0/2 n1.lab,n1.lab', '1/2 n1.lab,n1.lab'])
  })

  test('whose directory the node lacks runs in an empty one, with one notice', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const launch = { cwd: '/no/such/place', env: { PATH: '/nor/this' } }
    const ended = await lab.run('ls -A; [ "$PWD" = "$HEDDLE_TASK_DIR" ] && touch result', {
      launch,
      tasks: 3,
    })
    expect(ended).toMatchObject({ state: 'succeeded', stdout: '' })
    expect(ended.notice).toMatch(
      /^[^\n]* cannot enter \/no\/such\/place on n1 \(no such file[^\n]*\n$/,
    )
    await until(() => readdirSync(`${lab.workDir}/state/records`).length === 0)
    expect(existsSync(`${lab.workDir}/tasks/${ended.container}/result`)).toBe(true)
  })

  test('can be followed live, and megabytes of output arrive whole', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const id = await lab.submit('echo ready; until [ -e go ]; do sleep 0.05; done; seq 500000')
    await until(async () => (await lab.log(id)) === 'ready\n')
    lab.write('go')
    const numbers = Array.from({ length: 500_000 }, (_, index) => `${index + 1}\n`).join('')
    expect((await lab.outcome(id)).stdout === `ready\n${numbers}`).toBe(true)
  })

  test('runs in its upload, and sends back its outputs', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    mkdirSync(lab.path('project'))
    lab.write('project/make.sh', '#!/bin/sh\nmkdir out; tr a-z A-Z <input >out/result\n')
    writeFileSync(lab.path('project/input'), 'cloth\n')
    const { id: upload } = await lab.client.upload(
      execFileSync('tar', ['-czf', '-', '-C', lab.path('project'), '.']),
    )
    const launch = { upload, outputs: ['out', '--absent'] }
    const { id, container, state, notice } = await lab.run('./make.sh', { launch })
    expect(state).toBe('succeeded')
    expect(notice).toMatch(/^not all outputs could be read: --absent: [^;]*\n$/)
    const input = Buffer.from(await (await lab.client.openOutput(id, container!)).arrayBuffer())
    expect(execFileSync('tar', ['-xzOf', '-', 'out/result'], { input }).toString()).toBe('CLOTH\n')

    const { id: junk } = await lab.client.upload(
      execFileSync('gzip', { input: 'no tar'.repeat(500) }),
    )
    expect(await lab.run('true', { launch: { upload: junk } })).toMatchObject({
      reason: 'launchFailed',
      detail: expect.stringContaining('cannot unpack the upload'),
    })
  })

  test("runs inside the site's wrapper, which its variables cannot steer", async (context) => {
    const lab = await newLab(context)
    lab.write('wrap', '#!/bin/bash\necho "$1, $HEDDLE_CPU cpu"; shift; exec "$@"\n')
    await lab.agent(['--wrapper', 'wrap "two words"'])
    const env = { BASH_ENV: lab.write('hook', 'echo steered\n') }
    const { stdout } = await lab.run('echo $BASH_ENV', { launch: { env } })
    expect(stdout).toBe(`two words, 1 cpu\n${env.BASH_ENV}\n`)
  })
})

describe.concurrent('stopping', () => {
  test('sends SIGTERM, and SIGKILL to the whole tree after the grace', async (context) => {
    const lab = await newLab(context, { preemption: { grace: '500ms' } })
    await lab.agent()
    const id = await lab.submit(
      `(trap '' TERM; exec sleep 60) & a=$!; (trap '' TERM; exec setsid sleep 60) & b=$!
       trap 'echo term' TERM; sleep 0.1; echo $$ $a $b >pids; while :; do sleep 0.05; done`,
      { grace: '500ms' },
    )
    const pids = (await lab.read('pids')).split(' ')
    await lab.client.killApp(id)
    expect(await lab.outcome(id)).toMatchObject({ state: 'killed', stdout: 'term\n' })
    expect(pids.filter(isRunning)).toEqual([])
  })

  test('lets a program finish its checkpoint though the shell above it has died', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const script = `sh -c 'trap "sleep 0.5; echo saved; exit" USR1; echo >up; while :; do sleep 0.1; done'; true`
    const id = await lab.submit(script, { signal: 'SIGUSR1', grace: '20s' })
    await until(() => existsSync(lab.path('up')))
    await lab.client.drainNode('n1', { timeout: '15s' })
    await until(async () => (await lab.client.getApp(id)).job?.lastEnd?.reason === 'drained')
    expect(await lab.log(id)).toBe('saved\n')
  })

  test('leaves nothing behind when a task ends, daemons included', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const [child] = (await lab.run('sleep 60 & echo $!')).stdout.split('\n')
    expect(isRunning(child!)).toBe(false)
    await lab.run(`setsid sh -c 'echo $$ >daemon; exec sleep 60' & until [ -s daemon ]; do :; done`)
    const daemon = await lab.read('daemon')
    await until(() => !isRunning(daemon))
  })
})

describe.concurrent('memory', () => {
  test('past what was asked for kills a task, and pages that workers share count once', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const resources = { cpu: 1, memory: 64 }
    const [greedy, forking] = await Promise.all([
      lab.run(hold(100), { resources }),
      lab.run('x=$(seq 1500000); for n in $(seq 9); do (sleep 1; :) & done; wait', { resources }),
    ])
    expect(greedy).toMatchObject({ state: 'failed', reason: 'outOfMemory', exitCode: 137 })
    expect(greedy.detail).toMatch(/^it used \d+ MiB of memory and had asked for 64 MiB$/)
    expect(forking.state).toBe('succeeded')
  })

  test('spares a task that named none until the node runs out', async (context) => {
    const lab = await newLab(context, {
      queues: { default: { defaults: { resources: { memory: 16 } } } },
    })
    await lab.agent(['--memory', '128M'])
    expect(await lab.run(hold(60, 'sleep 1'))).toMatchObject({ state: 'succeeded' })
    expect(await lab.run(hold(160))).toMatchObject({ reason: 'outOfMemory' })
  })

  test('follows a resize up, which it confirms, and down', async (context) => {
    const lab = await newLab(context, { timeouts: { resize: '2s' } })
    await lab.agent()
    const master = await AppMaster.submit(lab.client, { name: 'grow' })
    const script = `until [ -e go ]; do sleep 0.05; done; ${hold(80, 'sleep 3; echo held >held; sleep 60')}`
    const launch = { command: ['sh', '-c', script], cwd: lab.box.dir }
    master.ask({ id: 'a', resources: { memory: 32 }, launch })
    const heard = []
    for await (const event of master.events()) {
      heard.push(event.type === 'finished' ? event.reason : event.type)
      if (event.type === 'started') master.resize(event.container, { memory: 200 })
      if (event.type === 'resized' && event.token) {
        await master.flush()
        await until(() =>
          readFileSync(`${lab.workDir}/state/records/${event.container}`, 'utf8').includes(
            '"memory":200',
          ),
        )
        lab.write('go')
        await lab.read('held')
        master.resize(event.container, { memory: 40 })
      }
      if (['finished', 'rolledBack', 'rejected'].includes(event.type)) break
    }
    await master.finish('succeeded')
    expect(heard).toEqual(['granted', 'started', 'resized', 'resized', 'outOfMemory'])
  })
})
