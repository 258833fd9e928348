import { type Command, Option } from 'commander'
import { allPages, type HeddleClient, hasEnded } from '../../client/client.ts'
import { formatDuration } from '../../protocol/units.ts'
import type { AppQuery, AppState, AppView } from '../../protocol/views.ts'
import { shortQueue } from '../../protocol/words.ts'
import { connect } from '../connect.ts'
import { causeOfEnd } from '../jobs/outcome.ts'
import {
  type CommonOptions,
  examples,
  parseAppId,
  parseCount,
  withCommonOptions,
} from '../options.ts'
import { printContainers } from '../output/containers.ts'
import { formatTime, paintState, resourcesCell } from '../output/format.ts'
import { print, printJson, safe } from '../output/print.ts'
import { type Column, printList, printRow } from '../output/table.ts'
import { newest } from '../pages.ts'

interface Options extends CommonOptions, Pick<AppQuery, 'user' | 'queue' | 'search'> {
  all?: boolean
  state?: AppState | 'pending'
  limit: number
  ids?: boolean
}

const STATES = ['waiting', 'pending', 'running', 'succeeded', 'failed', 'killed']

const COLUMNS: Column<AppView>[] = [
  { heading: 'id', cell: ({ id }) => id },
  { heading: 'name', cell: ({ name }) => name, maxWidth: 24 },
  { heading: 'user', cell: ({ user }) => user, maxWidth: 24 },
  { heading: 'queue', cell: ({ queue }) => shortQueue(queue) },
  { heading: 'priority', cell: ({ priority }) => priority || '', align: 'right' },
  { heading: 'state', cell: shownState, paint: paintState },
  {
    heading: 'done',
    cell: ({ job }) => (job && job.tasks > 1 ? `${job.succeeded + job.failed}/${job.tasks}` : ''),
    align: 'right',
  },
  { heading: 'using', cell: ({ used }) => resourcesCell(used) },
  { heading: 'time', cell: timeInState, align: 'right' },
  {
    heading: 'reason',
    cell: (app) => (hasEnded(app) ? causeOfEnd(app) : app.blocker?.detail),
    maxWidth: 100,
  },
]

export function define(command: Command): void {
  withCommonOptions(command)
    .description(
      'List live apps, newest first, with what each waits for; or show one app and its containers.',
    )
    .argument('[app]', 'show this app', parseAppId)
    .option('-a, --all', 'include apps that have ended')
    .addOption(new Option('--state <state>', 'only apps in this state').choices(STATES))
    .option('-u, --user <name>', "only this user's")
    .option('-q, --queue <path>', "only this queue's")
    .option('--search <text>', 'only those with this text in their id, name or user')
    .option('-n, --limit <count>', 'list at most this many', parseCount, 100)
    .addOption(new Option('--ids', 'print only ids').conflicts('json'))
    .addHelpText(
      'after',
      examples(
        'heddle ps',
        'heddle ps --state failed --user ada',
        'heddle ps app-12',
        'heddle kill $(heddle ps --ids --search sweep)',
      ),
    )
    .action((id: string | undefined, options: Options) =>
      id === undefined
        ? listApps(connect(options), options)
        : showApp(connect(options), id, options),
    )
}

/** An admitted app that holds nothing and wants something is not running in any user's sense. */
function shownState({ state, containers, pending }: AppView): string {
  return state === 'running' && containers === 0 && resourcesCell(pending) ? 'pending' : state
}

/** How long it has run, or else has waited. */
function timeInState({ submittedAt, startedAt, endedAt }: AppView): string {
  return formatDuration(Math.max(0, (endedAt ?? Date.now()) - (startedAt ?? submittedAt)))
}

async function listApps(client: HeddleClient, options: Options): Promise<void> {
  const { user, queue, search, limit } = options
  const asked = options.state ?? (options.all ? undefined : 'live')
  const state = asked === 'pending' ? 'running' : asked
  const shown = await newest(
    limit,
    (page) => client.listApps({ ...page, state, user, queue, search }),
    (app) => !options.state || shownState(app) === options.state,
  )
  const whenEmpty = asked === 'live' ? 'no live apps; --all lists ended ones too' : 'no such apps'
  if (options.ids) for (const { id } of shown) print(safe(id))
  else printList(options, shown, COLUMNS, whenEmpty)
}

async function showApp(client: HeddleClient, id: string, { json }: Options): Promise<void> {
  const app = await client.getApp(id)
  if (json) return printJson(app)
  const { job, startedAt, endedAt } = app
  printRow(app, [
    ...COLUMNS.filter(({ heading }) => heading !== 'done'),
    { heading: 'pending', cell: () => resourcesCell(app.pending) },
    { heading: 'reserved', cell: () => resourcesCell(app.reserved) },
    {
      heading: 'tasks',
      cell: () =>
        job &&
        `${job.tasks}: ${job.running} running, ${job.succeeded} succeeded, ${job.failed} failed`,
    },
    { heading: 'submitted', cell: () => formatTime(app.submittedAt) },
    { heading: 'started', cell: () => startedAt && formatTime(startedAt) },
    { heading: 'ended', cell: () => endedAt && formatTime(endedAt) },
  ])
  if (app.containers > 0)
    printContainers(await allPages((page) => client.listContainers({ ...page, app: id })))
}
