import { writeFile } from 'node:fs/promises'
import { setImmediate } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { type Command, Option } from 'commander'
import { allPages } from '../../client/client.ts'
import type { ClusterConfig } from '../../protocol/config.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { counted } from '../../protocol/words.ts'
import { type Comparison, compare, type Scenario } from '../../simulate/compare.ts'
import { readHistory } from '../../simulate/history.ts'
import { CURRENT, parseMachines } from '../../simulate/machines.ts'
import { isLog, readLog } from '../../simulate/read-log.ts'
import { renderReport } from '../../simulate/report.ts'
import { groupTable, leftOutTable, overallTable, type Table } from '../../simulate/tables.ts'
import type { Workload } from '../../simulate/workload.ts'
import { configIn } from '../config/read.ts'
import { connect } from '../connect.ts'
import {
  type CommonOptions,
  collect,
  collectList,
  examples,
  parseMoment,
  withCommonOptions,
} from '../options.ts'
import { formatBytes, formatTime, shellWord } from '../output/format.ts'
import { note, print, printJson } from '../output/print.ts'
import { startProgress } from '../output/progress.ts'
import { printTable } from '../output/table.ts'
import { readTextFile } from '../text-file.ts'

interface Options extends CommonOptions {
  since?: number
  log?: string
  columns?: string[]
  machines?: string[]
  html?: string
}

interface Source {
  name: string
  workload: Workload
  /** The configuration that it ran under, if it is the cluster's own. */
  config?: ClusterConfig
}

const GROUPS_SHOWN = 10

export function define(command: Command): void {
  withCommonOptions(command)
    .description(
      'Replay a workload through the scheduler in virtual time, and compare configurations or ' +
        'sets of machines. Nothing on the cluster changes.',
    )
    .argument('[config...]', "configurations to try, in Heddle's form or YARN's")
    .option('--since <when>', "replay the cluster's history from then; default: 7d", parseMoment)
    .addOption(
      new Option(
        '--log <file>',
        'replay a Standard Workload Format log or a sacct --parsable2 export, gzipped or not; - for standard input',
      ).conflicts(['since', 'cluster']),
    )
    .option('--columns <list>', "sacct's --format list, for an export with no header", collectList)
    .option(
      '--machines <set>',
      'machines to try, as 16:cpu=32,memory=256G or current+2:gpu=8,cpu=64,label.model=H100; repeatable',
      collect,
    )
    .option('--html <file>', 'also write a report with plots')
    .addHelpText(
      'after',
      examples(
        'heddle simulate proposed.yaml --since 7d',
        'heddle simulate --machines current+4:cpu=64,memory=512G,gpu=8',
        'heddle simulate fifo.yaml fair.yaml --log jobs.swf.gz --html report.html',
      ),
    )
    .action(simulate)
}

async function fromCluster(options: Options): Promise<Source> {
  if (options.columns) throw new Error('--columns describes a sacct export: name it with --log')
  const client = connect(options)
  const sinceMs = Math.max(0, options.since ?? parseMoment('7d'))
  const [{ name, config }, nodes, records] = await Promise.all([
    client.getCluster(),
    allPages((page) => client.listNodes(page)),
    allPages((page) => client.listHistory({ ...page, since: sinceMs })),
  ])
  const since = `since ${formatTime(sinceMs)}`
  const workload = readHistory(records, nodes, { sinceMs, nowMs: Date.now() })
  if (workload.tasks.length === 0) {
    throw new Error(`nothing has run ${since}: look further back with --since, or give a --log`)
  }
  return { name: `cluster ${name} ${since}`, workload, config }
}

async function fromLog(path: string, columns: string[] | undefined): Promise<Source> {
  const file = await readTextFile(path, LIMITS.workloadBytes)
  return { name: file.name, workload: readLog(file, columns) }
}

async function configToTry(path: string): Promise<ClusterConfig> {
  // Read with a log's limit, to tell a log in the wrong place from a configuration that is too large.
  const file = await readTextFile(path, LIMITS.workloadBytes)
  if (isLog(file.text)) {
    throw new Error(
      `${file.name} is a log, not a configuration: give it as --log ${shellWord(path)}`,
    )
  }
  if (file.text.length > LIMITS.yarnFileBytes) {
    throw new Error(`${file.name} is larger than the limit of ${formatBytes(LIMITS.yarnFileBytes)}`)
  }
  return configIn(file)
}

/** Each configuration on each set of machines, after the cluster as it is. */
function scenariosOf(
  { workload, config: own }: Source,
  configs: Omit<Scenario, 'machines'>[],
  sets: string[] | undefined,
): Scenario[] {
  const base = { name: own ? CURRENT : 'defaults', config: own ?? {}, machines: workload.machines }
  const tried = (configs.length > 0 ? configs : [base]).flatMap(({ name, config }) =>
    (sets ?? [CURRENT]).map((set) => ({
      name: set === CURRENT ? name : configs.length > 0 ? `${name} on ${set}` : set,
      config,
      machines: parseMachines(set, workload.machines),
    })),
  )
  return own && !tried.some(({ name }) => name === CURRENT) ? [base, ...tried] : tried
}

async function simulate(paths: string[], options: Options): Promise<void> {
  // Left alone, V8 lets the heap grow to four times what a long log keeps in it.
  setFlagsFromString('--heap-growing-percent=40')
  const configs = []
  for (const name of paths) configs.push({ name, config: await configToTry(name) })
  const { log, columns } = options
  const source = log === undefined ? await fromCluster(options) : await fromLog(log, columns)
  const scenarios = scenariosOf(source, configs, options.machines)
  const progress = await startProgress()
  const comparison = await compare(source.name, source.workload, scenarios, (fraction, name) => {
    progress?.update(fraction, `${Math.floor(100 * fraction)}% ${name}`)
    return setImmediate()
  }).finally(() => progress?.stop())
  if (options.json) printJson(comparison)
  else printComparison(comparison)
  if (options.html === undefined) return
  await writeFile(options.html, renderReport(comparison))
  note(`wrote ${options.html}`)
}

function show({ header, rows, labels }: Table): void {
  if (rows.length === 0) return
  print('')
  printTable(
    rows,
    header.map((heading, index) => ({
      heading,
      cell: (row) => row[index],
      ...(index >= labels && { align: 'right' }),
    })),
  )
}

function printComparison(comparison: Comparison): void {
  note(`${counted(comparison.tasks, 'task')} from ${comparison.source}`)
  show(overallTable(comparison))
  for (const kind of ['queue', 'user'] as const) {
    const table = groupTable(comparison, kind, GROUPS_SHOWN)
    show(table)
    if (table.leftOut > 0)
      print(`and ${counted(table.leftOut, `more ${kind}`)}, in --json and --html`)
  }
  show(leftOutTable(comparison))
}
