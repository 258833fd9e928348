import type { Command } from 'commander'
import type { AuditEntry } from '../../protocol/history.ts'
import { connect } from '../connect.ts'
import { type CommonOptions, examples, parseCount, withCommonOptions } from '../options.ts'
import { formatTime } from '../output/format.ts'
import { type Column, printList } from '../output/table.ts'
import { newest } from '../pages.ts'

interface Options extends CommonOptions {
  user?: string
  target?: string
  tenant?: boolean
  limit: number
}

const COLUMNS: Column<AuditEntry>[] = [
  { heading: 'time', cell: ({ at }) => formatTime(at) },
  { heading: 'by', cell: ({ by }) => by },
  { heading: 'action', cell: ({ action }) => action },
  { heading: 'target', cell: ({ target }) => target },
  { heading: 'detail', cell: ({ detail }) => detail, maxWidth: 120 },
]

export function define(command: Command): void {
  withCommonOptions(command)
    .description('List who changed what in the cluster, or in its tenant, newest first.')
    .option('--tenant', "the tenant's changes: tokens, users, clusters and quotas")
    .option('-u, --user <name>', "only this user's changes")
    .option('--target <id>', 'only changes to this app, node, token or user')
    .option('-n, --limit <count>', 'list at most this many', parseCount, 50)
    .addHelpText(
      'after',
      examples('heddle audit --target gpu-3', 'heddle audit --tenant --target ada'),
    )
    .action(async (options: Options) => {
      const client = connect(options)
      const { user: by, target, tenant, limit } = options
      const list = tenant ? 'listTenantAudit' : 'listAudit'
      const entries = await newest(limit, (page) => client[list]({ ...page, by, target }))
      const hint = tenant ? '' : '; --tenant lists those to tokens and users'
      printList(options, entries, COLUMNS, `no such changes${hint}`)
    })
}
