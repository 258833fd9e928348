import { readFileSync } from 'node:fs'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { compare } from '../../src/simulate/compare.ts'
import { parseMachines } from '../../src/simulate/machines.ts'
import { readLog } from '../../src/simulate/read-log.ts'

const sample = (name) => readFileSync(new URL(`samples/${name}`, import.meta.url), 'utf8')
const [SWF, SACCT] = [sample('jobs.swf'), sample('sacct.txt')]
const read = (text, columns?) => readLog({ name: 'log', text }, columns)
const reasons = ({ skipped }) => skipped.list().map(({ first, reason }) => `${first}: ${reason}`)
const SEEDED = { seed: 1, numRuns: 150 }

describe('the Standard Workload Format', () => {
  test('gives jobs, machines and what happened', () => {
    const workload = read(SWF)
    expect(workload.machines).toEqual([{ resources: { cpu: 8 } }])
    expect(workload.tasks.map(({ members }) => members)).toEqual([6, 8, 2, 2])
    expect(workload.tasks[0]).toMatchObject({
      app: { user: '1', groups: ['1'], queue: 'batch' },
      askedAtMs: 1_800_000_000_000,
      runMs: 1_000_000,
      limitMs: 1_200_000,
      resources: { cpu: 1, memory: 2000 },
    })
    expect(workload.recorded[1].startedAtMs).toBe(1_800_001_000_000)
    expect(reasons(workload)).toEqual(['line 9: its run time is unknown'])
  })

  const parted = (mark) => SWF.replace(/^\d.*/gm, (line) => line.replaceAll(' ', mark))
  test.for([
    ['Windows line ends', SWF.replaceAll('\n', '\r\n')],
    ['tabs', parted('\t')],
    ['commas', parted(',')],
    ['semicolons', parted(';')],
    ['quotes', SWF.replace(/^\d.*/gm, (line) => `"${line.replaceAll(' ', '","')}"`)],
    ['two copies', SWF + SWF],
  ])('is the same with %s', ([, text]) => {
    expect(read(text).tasks).toEqual(read(SWF).tasks)
  })

  test('a decimal comma is not taken for two fields', () => {
    expect(reasons(read(SWF.replace('12.5', '12,5')))[0]).toMatch(/^line 6: /)
  })

  test('reads back any job', async () => {
    const whole = fc.integer({ min: 1, max: 1e6 })
    const gap = fc.constantFrom(' ', '   ', '\t')
    const property = fc.property(whole, whole, whole, gap, (submit, run, width, space) => {
      const fields = [1, submit, 0, run, width, ...Array(13).fill(-1)]
      expect(read(fields.join(space)).tasks).toMatchObject([
        { askedAtMs: submit * 1000, runMs: run * 1000, members: width },
      ])
    })
    await fc.assert(property, SEEDED)
  })
})

describe('sacct', () => {
  const [header, ...rows] = SACCT.split('\n')

  test('gives jobs but not their steps, and machines as large as the peak', () => {
    const workload = read(SACCT)
    expect(workload.tasks).toMatchObject([
      { members: 2, resources: { cpu: 8, gpu: 2, memory: 32_000 }, limitMs: 86_400_000 },
      {
        app: { name: '102_7', user: 'zoë', groups: ['speech'], queue: 'cpu' },
        askedAtMs: Date.parse('2027-01-14T09:30:00Z'),
        runMs: 600_000,
        limitMs: 1_800_000,
      },
      { limitMs: undefined },
    ])
    expect(workload.machines).toEqual([{ resources: { cpu: 17, gpu: 4, memory: 64_500 } }])
    expect(reasons(workload)).toEqual([
      'line 3: it is a step of a job, not a job',
      'line 5: it never started',
    ])
  })

  test.for([
    ['a title', `Jobs of January\n\n${SACCT}`],
    ["--parsable's last bar", SACCT.replaceAll('\n', '|\n')],
    ['a retyped header', SACCT.replace('JobID', 'Job ID')],
    ['slashes in dates', SACCT.replaceAll('2027-01-14T', '2027/01/14 ')],
    ['a bar in a name', SACCT.replace('sweep', 'a|b|c')],
    ['a quote in a name', SACCT.replace('sweep', '"sweep')],
    ['CSV', SACCT.replace(/^.+/gm, (line) => `"${line.replaceAll('|', '","')}"`)],
    ['epoch times', SACCT.replace(/2027[^|]+/g, (time) => `${Date.parse(`${time}Z`) / 1000}`)],
    ['two overlapping exports', SACCT + SACCT],
  ])('is the same with %s', ([, text]) => {
    expect(read(text).tasks).toEqual(read(SACCT).tasks)
  })

  test('without a header, the columns are asked for', () => {
    expect(() => read(rows.join('\n'))).toThrow(/^log: it has no header.*--columns/)
    expect(read(rows.join('\n'), header.split('|')).tasks).toEqual(read(SACCT).tasks)
  })

  test('a missing column, and dates that could be read two ways, are named', () => {
    expect(() => read(SACCT.replace('Start', 'Other'))).toThrow(/no column Start; export it with/)
    expect(() => read(SACCT.replaceAll('2027-01-14T', '01/02/2027 '))).toThrow(/not written as/)
  })

  test.for([
    ['4000Mn', 4000],
    ['1Gc', 4096],
    ['6G', 3072],
    ['2147486448Mn', 11_200],
  ])('ReqMem %s, for 8 CPUs on 2 nodes, is %i MiB a node', ([reqMem, memory]) => {
    const text = `JobID|Submit|Start|Elapsed|NCPUS|NNodes|ReqMem\n1|1800000000|1800000000|00:10|8|2|${reqMem}`
    expect(read(text).tasks[0].resources).toEqual({ cpu: 4, memory })
  })
})

test.for([
  ['SWF', SWF],
  ['sacct', SACCT],
])('a damaged %s log is refused clearly, or has every task accounted for', async ([, text]) => {
  const scrap = fc.oneof(fc.string(), fc.constantFrom('|', ' ', '-', '9999999', 'e9', '.', '\n'))
  const edits = fc.array(fc.tuple(fc.nat(text.length), fc.nat(4), scrap), { maxLength: 4 })
  const property = fc.asyncProperty(edits, async (changes) => {
    const damaged = changes.reduce(
      (whole, [at, cut, put]) => whole.slice(0, at) + put + whole.slice(at + cut),
      text,
    )
    let workload: ReturnType<typeof read>
    try {
      workload = read(damaged)
    } catch (error) {
      expect(error.message).toMatch(/^log: (it has no|no row can be used)/)
      return
    }
    const machines = parseMachines('4:cpu=8,memory=64G,gpu=4', [])
    const { scenarios } = await compare('log', workload, [{ name: 'a', config: {}, machines }])
    const { tasks, unrun, waitMs } = scenarios.at(-1)
    expect(unrun.reduce((sum, { count }) => sum + count, tasks)).toBe(workload.tasks.length)
    expect(waitMs.mean).toBeGreaterThanOrEqual(0)
  })
  await fc.assert(property, SEEDED)
})

test('machines are groups joined by +', () => {
  const own = [{ resources: { cpu: 1 } }]
  const added = { resources: { memory: 2048, gpu: 2 }, labels: { model: 'T4' } }
  expect(parseMachines('current + 2:memory=2G, gpu=2, label.model=T4', own)).toEqual([
    ...own,
    added,
    added,
  ])
  expect(() => parseMachines('cpu=4', own)).toThrow(/write a count/)
  expect(() => parseMachines('2:cpu=lots', own)).toThrow(/cpu: expected a number/)
  expect(() => parseMachines('9999999:cpu=1', own)).toThrow(/the limit is/)
})
