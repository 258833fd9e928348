import type { Command } from 'commander'
import { allPages, type HeddleClient } from '../../client/client.ts'
import type { Identity } from '../../protocol/tenants.ts'
import { clientOf } from '../connect.ts'
import {
  findLogin,
  isLoopback,
  LOCAL_TOKEN_HINT,
  loginToReplace,
  saveLogin,
  serviceUrl,
  tokenIn,
} from '../login.ts'
import { type CommonOptions, examples, withJsonOption } from '../options.ts'
import { note, printResult } from '../output/print.ts'
import { readLine } from '../prompt.ts'

export function define(command: Command): void {
  withJsonOption(command)
    .description(
      'Check a token and save it for later commands. It comes from HEDDLE_TOKEN, a prompt or standard input.',
    )
    .argument('[url]', "the service's address; default: the present one")
    .option('-c, --cluster <name>', 'the cluster that later commands use')
    .addHelpText(
      'after',
      examples(
        'heddle login https://heddle.example.com',
        'heddle login https://heddle.example.com --cluster gpus < token.txt',
      ),
    )
    .action(logIn)
}

async function logIn(address: string | undefined, options: CommonOptions): Promise<void> {
  const url = address === undefined ? findLogin().url : serviceUrl(address)
  if (!url)
    throw new Error('give the address of the service: heddle login https://heddle.example.com')
  if (url.startsWith('http:') && !isLoopback(url))
    note(`${url} is not encrypted: whoever sees the traffic sees your token`)
  const token = tokenIn(process.env.HEDDLE_TOKEN || (await readLine('Token: ', { isSecret: true })))
  if (!token) {
    const hint = isLoopback(url)
      ? LOCAL_TOKEN_HINT
      : 'An admin makes one with "heddle token user NAME"'
    throw new Error(`no token was given. ${hint}`)
  }

  const client = clientOf({ url, token })
  const identity = await client.whoami()
  const { role, user, tenant } = identity
  const isOperator = role === 'operator'
  const cluster = isOperator
    ? 'default'
    : await chooseCluster(client, identity, options.cluster ?? process.env.HEDDLE_CLUSTER)
  // The operator, who logs in to one of their tenants, stays the operator.
  const replaced = loginToReplace()
  const kept = replaced?.url === url ? replaced : undefined
  await saveLogin({ ...kept, url, token, cluster, ...(isOperator && { operatorToken: token }) })
  const who = isOperator
    ? 'the operator'
    : `${user} (${role}) of tenant ${tenant}, on cluster ${cluster}`
  printResult(options, { ...identity, url, cluster }, `Logged in to ${url} as ${who}.`)
  const { HEDDLE_URL } = process.env
  if (HEDDLE_URL && serviceUrl(HEDDLE_URL) !== url)
    note('HEDDLE_URL names another service, and comes first: unset it')
}

async function chooseCluster(
  client: HeddleClient,
  identity: Identity,
  named: string | undefined,
): Promise<string> {
  if (identity.cluster) {
    if (named && named !== identity.cluster)
      throw new Error(`this token is only for cluster ${identity.cluster}`)
    return identity.cluster
  }
  if (identity.role === 'node') return named || 'default'
  const names = (await allPages((page) => client.listClusters(page))).map(({ name }) => name)
  const cluster = named || (names.includes('default') ? 'default' : (names[0] ?? 'default'))
  if (!names.includes(cluster))
    note(`there is no cluster ${cluster} yet: "heddle cluster create ${cluster}" makes it`)
  return cluster
}
