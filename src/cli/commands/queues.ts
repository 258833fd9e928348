import type { Command } from 'commander'
import { allPages } from '../../client/client.ts'
import { formatResources } from '../../protocol/units.ts'
import type { QueueView } from '../../protocol/views.ts'
import { connect } from '../connect.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { paintState, resourcesCell } from '../output/format.ts'
import { print, printJson } from '../output/print.ts'
import { type Column, printList, printRow, printTable } from '../output/table.ts'

type User = QueueView['users'][number]

const USE_COLUMNS: Column<Pick<User, 'used' | 'reserved' | 'pending'>>[] = [
  { heading: 'used', cell: ({ used }) => resourcesCell(used) || '-' },
  { heading: 'reserved', cell: ({ reserved }) => resourcesCell(reserved) },
  { heading: 'pending', cell: ({ pending }) => resourcesCell(pending) },
]

const QUEUE_COLUMNS: Column<QueueView>[] = [
  { heading: 'state', cell: ({ state }) => (state === 'open' ? '' : state), paint: paintState },
  { heading: 'apps', cell: ({ apps }) => apps.running + apps.waiting, align: 'right' },
  ...USE_COLUMNS,
  { heading: 'guarantee', cell: ({ guarantee }) => resourcesCell(guarantee) },
  { heading: 'max', cell: ({ max }) => limitCell(max) },
  { heading: 'weight', cell: ({ weight }) => (weight === 1 ? '' : weight), align: 'right' },
]

const USER_COLUMNS: Column<User>[] = [
  { heading: 'user', cell: ({ name }) => name },
  ...USE_COLUMNS,
  { heading: 'limit', cell: ({ limit }) => limitCell(limit) },
]

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Show the tree of queues; or one queue, with its fair share and its users.')
    .argument('[queue]', 'show this queue')
    .option('--pool <name>', "show this pool's amounts, not the default pool's")
    .addHelpText('after', examples('heddle queues', 'heddle queues prod.etl'))
    .action(queues)
}

async function queues(
  path: string | undefined,
  options: CommonOptions & { pool?: string },
): Promise<void> {
  const client = connect(options)
  const { pool } = options
  if (path === undefined) {
    const all = await allPages((page) => client.listQueues({ ...page, pool }))
    return printList(
      options,
      all,
      [{ heading: 'queue', cell: indentedName }, ...QUEUE_COLUMNS],
      'no queues',
    )
  }
  const queue = await client.getQueue(path, { pool })
  if (options.json) return printJson(queue)
  printRow(queue, [
    { heading: 'queue', cell: () => queue.path },
    ...QUEUE_COLUMNS,
    { heading: 'fair share', cell: () => resourcesCell(queue.fairShare) },
    { heading: 'order', cell: () => queue.order },
  ])
  if (queue.users.length === 0) return
  print('')
  printTable(queue.users, USER_COLUMNS)
}

function indentedName({ path }: QueueView): string {
  const names = path.split('.')
  return '  '.repeat(names.length - 1) + names.at(-1)
}

/** In a limit a zero counts, and it is what is left out that is unlimited. */
function limitCell(limit: QueueView['max']): string {
  return Object.keys(limit).length > 0 ? formatResources(limit) : ''
}
