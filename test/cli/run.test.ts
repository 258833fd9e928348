import { readdirSync, readFileSync, symlinkSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { Lab } from './lab.ts'

let lab: Lab
beforeAll(async () => {
  lab = await Lab.open('--name one --cpu 64 --memory 64G --label disk=ssd')
})
afterAll(() => lab.close())

async function appNamed(name: string) {
  return (await lab.service.client().listApps({ search: name })).items[0]!
}

const UNTIL_STOPPED = `sh -c 'trap "echo stopped; exit 0" TERM; echo ready; sleep 60 & wait'`

describe.concurrent('heddle run', () => {
  test('keeps the streams apart and the bytes whole, and exits with the code', async () => {
    const ran = await lab.sh(`heddle run sh -c 'printf "\\033]0;x\\007é"; echo oops >&2; exit 3'`)
    expect(ran).toMatchObject({ code: 3, stdout: '\x1b]0;x\x07é' })
    expect(ran.stderr).toMatch(/^oops\nheddle: app-\d+ failed: exited with code 3\n$/)
  })

  test('sends the directory, PATH and named variables, and nothing else', async () => {
    const script =
      'echo "$PWD|$(echo $PATH | cut -d: -f1)|$A|$B|$SECRET|$HEDDLE_CPU|$HEDDLE_MEMORY|$1"'
    const line = `heddle run -e A -e B=x=y --cpu 0.5 -m 1G -l 'disk=hdd, ssd' -l disk=tape sh -c '${script}' - --gpu`
    expect(await lab.out(line, { A: 'a b', SECRET: 's' })).toBe(
      `${lab.dir}|${lab.dir}/bin|a b|x=y||0.5|1024|--gpu`,
    )
  })

  test('says so when the node lacks the directory', async () => {
    const { code, stdout, stderr } = await lab.sh('heddle run --cwd /no/such/place -- ls -A')
    expect({ code, stdout }).toEqual({ code: 0, stdout: '' })
    expect(stderr).toMatch(/^heddle: .*\/no\/such\/place.*empty/)
  })

  test('names a missing program in one line', async () => {
    const { code, stderr } = await lab.sh('heddle run -- no-such-program')
    expect(code).toBe(127)
    expect(stderr).toMatch(/^heddle: .*no-such-program.*\n$/)
  })

  test.for(['API_KEY=hunter2 true', "'true --key a/hunter2'"])(
    'shows other users nothing of a shell line typed as the program: %s',
    async (line) => {
      const { code, stdout, stderr } = await lab.sh(`heddle run --json -- ${line}`)
      expect(code).toBe(127)
      expect(stderr).toContain('sh -c')
      expect(JSON.parse(stdout).name).toMatch(/^(API_KEY|true)$/)
      expect(stdout).not.toContain('hunter2')
    },
  )

  test('does not exit with 0 for a task that did, when told of its time limit', async () => {
    const task = `sh -c 'trap "echo saved; exit 0" USR1; sleep 60 & wait'`
    const ran = await lab.sh(`heddle run --time 5s --grace 1s --signal usr1 -- ${task}`)
    expect(ran).toMatchObject({ code: 124, stdout: 'saved\n' })
    expect(ran.stderr).toContain('reached its time limit')
  })

  test('retries, and shows every attempt', async () => {
    const task = `sh -c 'echo $HEDDLE_ATTEMPT; test $HEDDLE_ATTEMPT = 3'`
    expect(await lab.out(`heddle run --retries 2 --retry-delay 10ms -- ${task}`)).toBe('1\n2\n3')
  })

  test("labels an array's lines, and exits as its failed task did", async () => {
    const task = `sh -c 'printf "a\\nb$HEDDLE_INDEX"; test $HEDDLE_INDEX != 1 || exit 7'`
    const { code, stdout, stderr } = await lab.sh(
      `heddle run --name sweep --array 3 --parallel 2 -- ${task}`,
    )
    expect(code).toBe(7)
    expect(stdout.trimEnd().split('\n').sort()).toEqual([
      '[0] a',
      '[0] b0',
      '[1] a',
      '[1] b1',
      '[2] a',
      '[2] b2',
    ])
    expect(stderr).toContain('task 1 exited with code 7 (1 of 3 tasks failed)')
    const { id } = await appNamed('sweep')
    expect(await lab.out(`heddle logs ${id} --task 2 --tail 1`)).toBe('b2')
    expect(await lab.refusal(`heddle logs ${id} --task 3`)).toContain('no task 3')
  })

  test("gives a gang's members their ranks", async () => {
    const printed = await lab.out(
      `heddle run --name crew --gang 2 -- sh -c 'echo $HEDDLE_RANK/$HEDDLE_GANG_SIZE'`,
    )
    expect(printed.split('\n').sort()).toEqual(['[0] 0/2', '[1] 1/2'])
    expect(await lab.out(`heddle logs ${(await appNamed('crew')).id}`)).toBe(printed)
  })

  test('cancels on Ctrl-C, and shows the last words', async () => {
    const run = await lab.start(`exec heddle run --name interrupted -- ${UNTIL_STOPPED}`, 'ready')
    expect(await run.end('SIGINT')).toBe(130)
    expect(run.stdout()).toBe('ready\nstopped\n')
    expect((await appNamed('interrupted')).state).toBe('killed')
  })

  test('cancels when its reader leaves, but not when its terminal closes', async () => {
    await lab.out(
      `heddle run --name piped -- sh -c 'while echo y; do sleep 0.1; done' 2>&1 | head -1`,
    )
    expect((await appNamed('piped')).state).toBe('killed')
    const run = await lab.start(`exec heddle run --name hung-up -- ${UNTIL_STOPPED}`, 'ready')
    await run.end('SIGHUP')
    const { id, state } = await appNamed('hung-up')
    expect(state).toBe('running')
    expect((await lab.sh(`heddle wait --timeout 10ms ${id}`)).code).toBe(124)
    expect(await lab.sh(`heddle kill ${id}; heddle wait ${id}`)).toMatchObject({ code: 143 })
  })

  test('says why it waits, here and in ps, why and a dry run, and starts when it can', async () => {
    const flags = '--name picky --label room=attic'
    const run = await lab.start(`heddle run ${flags} -- echo up`, 'is waiting')
    expect(run.stderr()).toContain('room')
    const { id } = await appNamed('picky')
    expect(await lab.out('heddle ps --search picky')).toMatch(/REASON\n.* pending .*room/)
    expect(await lab.out(`heddle why ${id}`)).toMatch(/\* .*room.*\n +to lift it: /)
    expect(await lab.out(`heddle run --dry-run ${flags} true`)).toMatch(/would wait:\n.*room/)
    await lab.out('heddle nodes label one room=attic')
    expect(await run.done()).toMatchObject({ code: 0, stdout: 'up\n' })
    expect(await lab.out(`heddle run --dry-run ${flags} true`)).toContain('start now, on one')
    expect((await appNamed('picky')).id).toBe(id)
  })

  test('never starts after a job that failed', async () => {
    const { code, stdout } = await lab.sh(
      'heddle run --json --after "$(heddle run -d false)" echo ran',
    )
    expect(code).toBe(1)
    expect(JSON.parse(stdout)).toMatchObject({ state: 'failed', job: { succeeded: 0 } })
  })

  test('uploads what .gitignore leaves, and brings outputs back', async () => {
    for (const name of [
      '.env',
      '.git/config',
      '@at',
      'a [1].txt',
      'src/.hidden',
      'src/keep.log',
      'src/x.log',
    ])
      lab.write(`project/${name}`, name)
    lab.write('project/.gitignore', '.env\r\n*.log\r\n')
    lab.write('project/src/.gitignore', '!keep.log\n')
    symlinkSync('/etc', join(lab.dir, 'project/link'))
    const task = `sh -c 'found=$(find . ! -type d); mkdir out; echo "$found" > out/found; touch stray'`
    await lab.out(`cd project; heddle run --upload --output out -- ${task}`)
    expect(
      readFileSync(join(lab.dir, 'project/out/found'), 'utf8').trim().split('\n').sort(),
    ).toEqual([
      './.gitignore',
      './@at',
      './a [1].txt',
      './link',
      './src/.gitignore',
      './src/.hidden',
      './src/keep.log',
    ])
    expect(readdirSync(join(lab.dir, 'project'))).not.toContain('stray')
  })

  test('keeps a file that was edited here while the job ran', async () => {
    lab.write('edited/notes', 'old')
    const task = `sh -c 'echo ready; until test -e ${lab.dir}/was-edited; do sleep 0.05; done; echo 1 > result'`
    const run = await lab.start(
      `cd edited; heddle run --upload --output . -- ${task}; cat notes result`,
      'ready',
    )
    lab.write('edited/notes', 'new')
    lab.write('was-edited', '')
    expect((await run.done()).stdout).toBe('ready\nnew1\n')
  })

  test("fetches a detached array's outputs into a folder for each task", async () => {
    lab.write('fan/input', '')
    const job = `$(heddle run -d --array 2 --upload -o n -- sh -c 'echo $HEDDLE_INDEX > n')`
    const printed = await lab.out(
      `cd fan; job=${job}; heddle wait $job; heddle outputs $job got; cat got/0/n got/1/n`,
    )
    expect(printed).toMatch(/2 files.*\n0\n1$/)
  })

  test('refuses an upload that is too large, and names what makes it so', async () => {
    lab.write('big/data/set', '')
    truncateSync(join(lab.dir, 'big/data/set'), 101 * 2 ** 20)
    expect(await lab.refusal('cd big; heddle run --upload true')).toMatch(
      /100 MiB.*data \(101 MiB\)/,
    )
  })

  test.each([
    ['--time 90', 'with a unit'],
    ['--parallel 2', 'needs --array'],
    ['--env UNSET', 'not set'],
    ['--output ../up', "within the task's directory"],
    ['--queue nowhere', 'heddle queues'],
  ])('refuses %s', async (flags, cause) => {
    expect(await lab.refusal(`heddle run ${flags} true`)).toContain(cause)
  })
})

test('run outlasts a restart of the service, and repeats no output', async () => {
  const task = `sh -c 'echo before; until test -e go; do sleep 0.05; done; echo after; exit 5'`
  const run = await lab.start(`heddle run -- ${task}`, 'before')
  await lab.service.end('SIGKILL')
  await expect.poll(run.stderr).toContain('trying again')
  lab.write('go', '')
  lab.service = await lab.box.serve(['--port', `${lab.service.port}`])
  expect(await run.done()).toMatchObject({ code: 5, stdout: 'before\nafter\n' })
})
