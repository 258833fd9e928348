import { type Command, Option } from 'commander'
import type { UsageLine } from '../../protocol/history.ts'
import { shortQueue } from '../../protocol/words.ts'
import { connect } from '../connect.ts'
import {
  type CommonOptions,
  collectList,
  examples,
  parseMoment,
  withCommonOptions,
} from '../options.ts'
import { amountOf, resourceNames } from '../output/format.ts'
import { note, printJson, safeLines } from '../output/print.ts'
import { type Column, printTable } from '../output/table.ts'

interface Options extends CommonOptions {
  by?: string[]
  since?: number
  until?: number
  queue?: string
  user?: string
  csv?: boolean
}

const DIMENSIONS: Column<UsageLine>[] = [
  { heading: 'day', cell: ({ day }) => day },
  { heading: 'queue', cell: ({ queue }) => queue && shortQueue(queue) },
  { heading: 'user', cell: ({ user }) => user },
  { heading: 'app', cell: ({ app }) => app },
  { heading: 'name', cell: ({ name }) => name, maxWidth: 32 },
  { heading: 'gpu model', cell: ({ model }) => model },
]

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Show the resource-hours that were held, in whole days of UTC.')
    .option('--by <what>', 'some of day, queue, user, app, model; default: queue,user', collectList)
    .option(
      '--since <when>',
      'the first day, as 2027-01-01 or 7d; default: the last 30 days',
      parseMoment,
    )
    .option('--until <when>', 'the last day; default: today', parseMoment)
    .option('-q, --queue <path>', 'only this queue and those under it')
    .option('-u, --user <name>', 'only this user')
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .addHelpText(
      'after',
      examples(
        'heddle usage --by user,model --since 7d',
        'heddle usage --since 2027-01-01 --until 2027-01-31 --csv > january.csv',
      ),
    )
    .action(usage)
}

async function usage(options: Options): Promise<void> {
  const client = connect(options)
  const { queue, user } = options
  const query = {
    by: options.by?.join(','),
    from: dayOf(options.since),
    to: dayOf(options.until),
    queue,
    user,
  }
  if (options.csv) {
    const csv = await client.usageCsv(query)
    process.stdout.write(process.stdout.isTTY ? safeLines(csv.replaceAll('\r\n', '\n')) : csv)
    return
  }
  const report = await client.usage(query)
  if (options.json) return printJson(report)
  const { items, from, to } = report
  note(`${items.length > 0 ? 'usage' : 'nothing was used'} from ${from} to ${to}`)
  const used = resourceNames(items.map(({ hours }) => hours)).filter((name) =>
    items.some(({ hours }) => amountOf(hours, name) > 0),
  )
  printTable(items, [...DIMENSIONS, ...used.map(hoursColumn)])
}

function dayOf(atMs: number | undefined): string | undefined {
  return atMs === undefined ? undefined : new Date(atMs).toISOString().slice(0, 10)
}

function hoursColumn(name: string): Column<UsageLine> {
  const isMemory = name === 'memory'
  return {
    heading: `${isMemory ? 'GiB' : name}-hours`,
    cell: ({ hours }) => (amountOf(hours, name) / (isMemory ? 1024 : 1)).toFixed(2),
    align: 'right',
  }
}
