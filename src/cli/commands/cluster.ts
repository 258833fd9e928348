import { type Command, Option } from 'commander'
import { allPages } from '../../client/client.ts'
import { type ClusterEntry, LocationHint } from '../../protocol/tenants.ts'
import { connect, findCluster } from '../connect.ts'
import { readSavedLogin, saveLogin } from '../login.ts'
import {
  type CommonOptions,
  clusterOption,
  examples,
  subcommandsOf,
  withJsonOption,
} from '../options.ts'
import { formatTime, resourceNames, resourcesCell, usedOf } from '../output/format.ts'
import { note, print, printJson, printResult, safe } from '../output/print.ts'
import { type Column, printFields, printList } from '../output/table.ts'
import { confirmDeletion } from '../prompt.ts'

interface Options extends CommonOptions {
  location?: LocationHint
  yes?: boolean
}

export function define(command: Command): void {
  command.addHelpText(
    'after',
    examples(
      'heddle cluster show',
      'heddle cluster create gpus --location weur',
      'heddle cluster use gpus',
    ),
  )
  const subcommand = subcommandsOf(command, withJsonOption)
  subcommand('list', "List the tenant's clusters").action(list)
  subcommand('show [name]', "Show a cluster's size, use and backlog")
    .addOption(clusterOption())
    .action(show)
  subcommand('create <name>', 'Make a cluster with one queue')
    .addOption(
      new Option('--location <region>', 'where on Cloudflare it should live').choices(
        LocationHint.options,
      ),
    )
    .action(create)
  subcommand('use <name>', 'Make it the cluster of the saved login').action(use)
  subcommand('check [name]', "Recompute a cluster's totals, and report any that are wrong")
    .addOption(clusterOption())
    .action(check)
  subcommand('delete <name>', 'Delete a cluster with its apps, history and logs')
    .option('-y, --yes', 'do not ask')
    .action(remove)
}

async function list(options: Options): Promise<void> {
  const client = connect(options)
  const columns: Column<ClusterEntry>[] = [
    {
      heading: 'cluster',
      cell: ({ name }) => (name === client.cluster ? `${name} (in use)` : name),
    },
    { heading: 'created', cell: ({ createdAt }) => formatTime(createdAt) },
    { heading: 'location', cell: ({ locationHint }) => locationHint },
  ]
  const clusters = await allPages((page) => client.listClusters(page))
  printList(
    options,
    clusters,
    columns,
    'no clusters yet: "heddle cluster create default" makes one',
  )
}

async function show(name: string | undefined, options: Options): Promise<void> {
  const client = connect({ cluster: name ?? options.cluster })
  const summary = await client.summary()
  if (options.json) return printJson({ name: client.cluster, ...summary })
  const { capacity, used, pending, reserved } = summary
  const counts = (byState: Record<string, number>): string =>
    Object.entries(byState)
      .filter(([, count]) => count > 0)
      .map(([state, count]) => `${count} ${state}`)
      .join(', ') || 'none'
  printFields({
    cluster: client.cluster,
    nodes: counts(summary.nodes),
    apps: counts(summary.apps),
    containers: counts(summary.containers),
    ...Object.fromEntries(
      resourceNames([capacity]).map((resource) => [
        `${resource} used`,
        usedOf(resource, used, capacity),
      ]),
    ),
    reserved: resourcesCell(reserved),
    pending: resourcesCell(pending),
  })
}

async function create(name: string, options: Options): Promise<void> {
  const client = connect({ cluster: name })
  // The same call would replace the configuration of one that exists.
  if (await findCluster(client))
    throw new Error(`cluster ${name} exists already; "heddle apply" changes it`)
  const cluster = await client.putCluster({}, { locationHint: options.location })
  const hint = connect({}).cluster === name ? '' : ` "heddle cluster use ${name}" switches to it.`
  printResult(options, cluster, `Created cluster ${name}.${hint}`)
}

async function use(name: string, options: Options): Promise<void> {
  const client = connect({ cluster: name })
  const saved = readSavedLogin()
  if (saved?.url !== client.http.options.url) {
    throw new Error(
      `there is no saved login for this service: set HEDDLE_CLUSTER=${name}, or run "heddle login"`,
    )
  }
  await client.summary()
  await saveLogin({ ...saved, cluster: name })
  printResult(options, { name }, `Commands now go to cluster ${name}.`)
  if ((process.env.HEDDLE_CLUSTER || name) !== name)
    note('HEDDLE_CLUSTER names another, and comes first: unset it')
}

async function check(name: string | undefined, options: Options): Promise<void> {
  const report = await connect({ cluster: name ?? options.cluster }).check()
  if (options.json || report.ok) printResult(options, report, 'Every total is right.')
  else for (const violation of report.violations) print(safe(violation))
  if (!report.ok) process.exitCode = 1
}

async function remove(name: string, options: Options): Promise<void> {
  const client = connect({ cluster: name })
  // A cluster that cannot answer must still be deletable, so --yes asks it nothing.
  if (!options.yes) await client.summary()
  await confirmDeletion('cluster', name, options)
  await client.deleteCluster()
  printResult(options, { name }, `Deleted cluster ${name}.`)
}
