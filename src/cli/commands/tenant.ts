import { type Command, InvalidArgumentError } from 'commander'
import { allPages, type HeddleClient } from '../../client/client.ts'
import { Quotas, type TenantChange, type TenantView } from '../../protocol/tenants.ts'
import { toAmount } from '../../protocol/units.ts'
import { connectAsOperator } from '../connect.ts'
import { printInvitation } from '../invitation.ts'
import { serviceUrl } from '../login.ts'
import {
  examples,
  parseInteger,
  parsePair,
  parseQuantity,
  subcommandsOf,
  withJsonOption,
} from '../options.ts'
import { formatPairs, formatTime, paintState } from '../output/format.ts'
import { printResult } from '../output/print.ts'
import { type Column, printList } from '../output/table.ts'
import { confirmDeletion } from '../prompt.ts'

interface Options {
  json?: boolean
  yes?: boolean
  user?: string
  url?: string
  quota?: Quotas
  revokeOthers?: boolean
}

const QUOTA_NAMES = Object.keys(Quotas.shape)

const COLUMNS: Column<TenantView>[] = [
  { heading: 'tenant', cell: ({ name }) => name },
  { heading: 'state', cell: ({ state }) => state, paint: paintState },
  { heading: 'clusters', cell: ({ clusters }) => clusters, align: 'right' },
  { heading: 'created', cell: ({ createdAt }) => formatTime(createdAt) },
  { heading: 'id', cell: ({ id }) => id },
  { heading: 'quotas', cell: ({ quotas }) => formatPairs(quotas) },
]

export function define(command: Command): void {
  command
    .description(
      "Manage tenants, with the operator's token: HEDDLE_OPERATOR_TOKEN, or the login of a local service.",
    )
    .addHelpText(
      'after',
      examples(
        'heddle tenant create physics --user ada --quota nodes=50',
        'heddle tenant quota physics logBytes=20G nodes=none',
        'heddle tenant admin-token physics --revoke-others',
      ),
    )
  const subcommand = subcommandsOf(command, withJsonOption)
  const inviting = (usage: string, summary: string): Command =>
    subcommand(usage, summary)
      .option('--user <name>', 'who holds the admin token; default: admin')
      .option('--url <url>', "the service's address as they will reach it", serviceUrl)

  subcommand('list', 'List tenants').action(async (options: Options) => {
    const client = connectAsOperator()
    printList(options, await allPages((page) => client.listTenants(page)), COLUMNS, 'no tenants')
  })
  inviting('create <name>', 'Make a tenant, and print the line with which its admin logs in')
    .option('--quota <name=limit>', `${QUOTA_NAMES.join(', ')}; repeatable`, collectQuota)
    .action(create)
  subcommand('quota <name>', "Change some of a tenant's quotas")
    .argument('<quota=limit...>', `${QUOTA_NAMES.join(', ')}; "none" lifts one`, collectQuota)
    .action(async (name: string, changed: Quotas, options: Options) => {
      const { quotas } = await connectAsOperator().getTenant(name)
      await change(name, { quotas: { ...quotas, ...changed } }, options)
    })
  subcommand('suspend <name>', "Refuse all of a tenant's calls, and keep its data").action(
    (name: string, options: Options) => change(name, { suspended: true }, options),
  )
  subcommand('resume <name>', 'End a suspension').action((name: string, options: Options) =>
    change(name, { suspended: false }, options),
  )
  inviting('admin-token <name>', 'Replace a lost admin token')
    .option('--revoke-others', "end the tenant's other admin tokens")
    .action(replaceAdminToken)
  subcommand('delete <name>', 'Delete a tenant with all its clusters and logs')
    .option('-y, --yes', 'do not ask')
    .action(remove)
}

function collectQuota(text: string, earlier: Quotas = {}): Quotas {
  const [name, limit] = parsePair(text)
  if (!QUOTA_NAMES.includes(name))
    throw new InvalidArgumentError(`The quotas are ${QUOTA_NAMES.join(', ')}.`)
  if (limit === 'none') return { ...earlier, [name]: undefined }
  const isSize = name === 'logBytes' && /\D/.test(limit)
  const amount = isSize
    ? toAmount('memory', parseQuantity('memory')(limit)) * 2 ** 20
    : parseInteger(limit)
  return { ...earlier, [name]: amount }
}

async function create(name: string, options: Options): Promise<void> {
  const { user, quota: quotas } = options
  await inviteAdmin(name, options, (client) => client.createTenant({ name, user, quotas }))
}

async function replaceAdminToken(name: string, options: Options): Promise<void> {
  const { user, revokeOthers } = options
  await inviteAdmin(name, options, (client) =>
    client.createAdminToken(name, { user, revokeOthers }),
  )
}

async function inviteAdmin(
  name: string,
  options: Options,
  issue: (client: HeddleClient) => Promise<{ token: string }>,
): Promise<void> {
  const client = connectAsOperator()
  const { url = client.http.options.url } = options
  const remark = `the admin of tenant ${name} logs in with this, shown only now:`
  printInvitation(options, await issue(client), { url }, remark)
}

async function change(name: string, tenantChange: TenantChange, options: Options): Promise<void> {
  const tenant = await connectAsOperator().changeTenant(name, tenantChange)
  printResult(
    options,
    tenant,
    `${name} is ${tenant.state}, with ${formatPairs(tenant.quotas) || 'no quotas'}.`,
  )
}

async function remove(name: string, options: Options): Promise<void> {
  const client = connectAsOperator()
  await client.getTenant(name)
  await confirmDeletion('tenant', name, options)
  await client.deleteTenant(name)
  printResult(options, { name }, `Deleted tenant ${name}.`)
}
