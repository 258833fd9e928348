import type { Command } from 'commander'
import type { Demand } from '../../protocol/views.ts'
import { shortQueue } from '../../protocol/words.ts'
import { connect } from '../connect.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { formatPairs, fromNow, resourcesCell } from '../output/format.ts'
import { print, printJson } from '../output/print.ts'
import { type Column, printTable } from '../output/table.ts'

const COUNT: Column<{ count: number }> = {
  heading: 'count',
  cell: ({ count }) => count,
  align: 'right',
}

export function define(command: Command): void {
  withCommonOptions(command)
    .description(
      'Show what more machines would start, what limits hold back, and which nodes are idle.',
    )
    .addHelpText(
      'after',
      examples('heddle demand', "heddle demand --json | jq -r '.idleNodes[].id'"),
    )
    .action(async (options: CommonOptions) => {
      const demand = await connect(options).demand()
      if (options.json) printJson(demand)
      else printDemand(demand)
    })
}

function printDemand({ lackingMachines, lackingQuota, idleNodes }: Demand): void {
  printSection('Waiting for machines', lackingMachines, [
    COUNT,
    { heading: 'size', cell: ({ resources }) => resourcesCell(resources) },
    { heading: 'pool', cell: ({ pool }) => pool },
    { heading: 'labels', cell: ({ labels }) => formatPairs(labels) },
  ])
  print('')
  printSection('Waiting for a limit', lackingQuota, [
    COUNT,
    { heading: 'resources', cell: ({ resources }) => resourcesCell(resources) },
    { heading: 'queue', cell: ({ queue }) => shortQueue(queue) },
  ])
  print('')
  printSection('Idle nodes', idleNodes, [
    { heading: 'node', cell: ({ id }) => id },
    { heading: 'since', cell: ({ since }) => fromNow(since) },
  ])
}

function printSection<Row>(
  title: string,
  rows: readonly Row[],
  columns: Column<NoInfer<Row>>[],
): void {
  print(`${title}:${rows.length === 0 ? ' none' : ''}`)
  printTable(rows, columns)
}
