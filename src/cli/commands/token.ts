import { type Command, Option } from 'commander'
import { allPages } from '../../client/client.ts'
import type { Role, TokenView } from '../../protocol/tenants.ts'
import { connect } from '../connect.ts'
import { actOnEach } from '../each.ts'
import { printInvitation } from '../invitation.ts'
import { readSavedLogin, saveLogin, serviceUrl } from '../login.ts'
import {
  type CommonOptions,
  collectList,
  examples,
  parseDuration,
  subcommandsOf,
  withJsonOption,
} from '../options.ts'
import { formatTime, fromNow } from '../output/format.ts'
import { printResult } from '../output/print.ts'
import { type Column, printList } from '../output/table.ts'

interface CreateOptions extends CommonOptions {
  allClusters?: boolean
  group?: string[]
  expires?: string
  url?: string
}

const ROLES: [role: Role, name: string, summary: string][] = [
  ['node', '[name]', 'Make a token with which machines join, and print the line to run on them'],
  ['user', '<name>', 'Make a token that submits work, and print the line to log in with it'],
  ['viewer', '[name]', 'Make a token that only looks'],
  ['admin', '[name]', 'Make a token that may do anything in the tenant'],
]

const COLUMNS: Column<TokenView>[] = [
  { heading: 'id', cell: ({ id }) => id },
  { heading: 'role', cell: ({ role }) => role },
  { heading: 'user', cell: ({ user }) => user },
  { heading: 'groups', cell: ({ groups }) => groups.join(',') },
  { heading: 'cluster', cell: ({ cluster }) => cluster ?? '(all)' },
  { heading: 'created', cell: ({ createdAt }) => formatTime(createdAt) },
  { heading: 'expires', cell: ({ expiresAt }) => expiresAt && fromNow(expiresAt) },
]

export function define(command: Command): void {
  command.addHelpText(
    'after',
    examples(
      'heddle token node --url https://heddle.example.com',
      'heddle token user ada --group vision --expires 90d',
      'heddle token revoke ID',
    ),
  )
  const subcommand = subcommandsOf(command, withJsonOption)
  subcommand('list', 'List tokens, without their secrets').action(
    async (options: CommonOptions) => {
      const client = connect(options)
      printList(options, await allPages((page) => client.listTokens(page)), COLUMNS, 'no tokens')
    },
  )
  for (const [role, name, summary] of ROLES) {
    subcommand(`${role} ${name}`, summary)
      .option(
        '-c, --cluster <name>',
        `confine it to this cluster${role === 'admin' ? '' : '; default: the present one'}`,
      )
      .addOption(
        new Option('--all-clusters', 'let it into every cluster')
          .conflicts('cluster')
          .hideHelp(role === 'admin'),
      )
      .option('-g, --group <name>', "the user's groups; repeatable", collectList)
      .option('--expires <duration>', 'such as 12h or 90d', parseDuration)
      .option('--url <url>', "the service's address as the holder will reach it", serviceUrl)
      .action((user: string | undefined, options: CreateOptions) => create(role, user, options))
  }
  subcommand(
    'revoke <id...>',
    "End tokens at once, with the apps' and nodes' tokens that they made",
  ).action(revoke)
  subcommand('renew', "Have your token signed anew, after the service's key was rotated").action(
    renew,
  )
}

async function create(role: Role, user: string | undefined, options: CreateOptions): Promise<void> {
  const client = connect(options)
  const { cluster } = client
  const isConfined = role === 'admin' ? options.cluster !== undefined : !options.allClusters
  const credential = await client.createToken({
    role,
    user,
    cluster: isConfined ? cluster : undefined,
    groups: options.group,
    expiresIn: options.expires,
  })
  const isForNode = role === 'node'
  const url = options.url ?? client.http.options.url
  const use = isForNode
    ? 'run this on each machine that should join'
    : 'its holder logs in with this'
  printInvitation(
    options,
    credential,
    { url, cluster, isForNode },
    `made token ${credential.id}, shown only now; ${use}:`,
  )
}

function revoke(ids: string[], options: CommonOptions): Promise<void> {
  const client = connect(options)
  return actOnEach(
    ids,
    options,
    (id) => client.revokeToken(id).then(() => ({ id })),
    ({ id }) => `Revoked ${id}.`,
  )
}

async function renew(options: CommonOptions): Promise<void> {
  const client = connect(options)
  const credential = await client.renewToken()
  const saved = readSavedLogin()
  if (saved?.token !== client.http.options.token)
    return printResult(options, credential, credential.token)
  await saveLogin({ ...saved, token: credential.token })
  printResult(options, credential, 'Renewed the saved login.')
}
