import { formatDuration } from '../../protocol/units.ts'
import type { ContainerView } from '../../protocol/views.ts'
import { formatPairs, fromNow, paintState, resourcesCell } from './format.ts'
import { print } from './print.ts'
import { type Column, printTable } from './table.ts'

const COLUMNS: Column<ContainerView>[] = [
  { heading: 'container', cell: ({ id }) => id },
  { heading: 'app', cell: ({ app }) => app },
  { heading: 'ask', cell: ({ ask, task }) => (task ? '' : ask), maxWidth: 32 },
  { heading: 'task', cell: ({ task }) => task?.index, align: 'right' },
  { heading: 'attempt', cell: ({ task }) => task?.attempt, align: 'right' },
  { heading: 'node', cell: ({ node }) => node },
  { heading: 'state', cell: ({ state }) => state, paint: paintState },
  { heading: 'size', cell: ({ resources }) => resourcesCell(resources) },
  { heading: 'gpus', cell: ({ devices }) => devices?.join(',') },
  { heading: 'ports', cell: ({ ports }) => formatPairs(ports) },
  {
    heading: 'time',
    cell: ({ grantedAt }) => formatDuration(Math.max(0, Date.now() - grantedAt)),
    align: 'right',
  },
  {
    heading: 'warning',
    cell: ({ warning }) => warning && `${warning.cause} ${fromNow(warning.deadline)}`,
  },
]

/** The live containers of an app or a node, under its own fields. */
export function printContainers(containers: readonly ContainerView[]): void {
  if (containers.length === 0) return
  print('')
  printTable(containers, COLUMNS)
}
