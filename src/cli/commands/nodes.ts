import { type Command, Option } from 'commander'
import { allPages } from '../../client/client.ts'
import { formatResources } from '../../protocol/units.ts'
import type { NodeState, NodeView } from '../../protocol/views.ts'
import { connect } from '../connect.ts'
import { actOnEach } from '../each.ts'
import {
  type CommonOptions,
  collectList,
  collectPairs,
  examples,
  type ResourceOptions,
  resourcesOf,
  subcommandsOf,
  withCommonOptions,
  withResourceOptions,
} from '../options.ts'
import { printContainers } from '../output/containers.ts'
import {
  formatPairs,
  fromNow,
  paintState,
  resourceNames,
  resourcesCell,
  usedOf,
} from '../output/format.ts'
import { printJson, printResult } from '../output/print.ts'
import { type Column, printList, printRow } from '../output/table.ts'

const STATES: NodeState[] = ['running', 'draining', 'drained', 'lost']

export function define(command: Command): void {
  command.addHelpText(
    'after',
    examples(
      'heddle nodes',
      'heddle nodes show gpu-3',
      'heddle nodes resize gpu-3 --memory 200G',
      'heddle nodes label gpu-3 disk=ssd --remove spare',
      'heddle nodes restore gpu-3',
    ),
  )
  const subcommand = subcommandsOf(command, withCommonOptions)
  subcommand('list', 'List nodes, with what is used of each')
    .addOption(new Option('--state <state>', 'only nodes in this state').choices(STATES))
    .action(list)
  subcommand('show <node>', 'Show a node and its containers').action(show)
  subcommand('restore <node...>', 'Put drained or faulty nodes back to work').action(restore)
  withResourceOptions(
    subcommand('resize <node>', 'Change what a node offers, until its agent registers again'),
  ).action(resize)
  subcommand('label <node>', "Change a node's labels, until its agent registers again")
    .argument('[name=value...]', 'labels to set', collectPairs)
    .option('--remove <name>', 'a label to remove; repeatable', collectList)
    .action(label)
  subcommand(
    'remove <node...>',
    'Take nodes out; what runs there is lost, and a live agent joins again',
  ).action(remove)
}

function columnsFor(nodes: readonly NodeView[]): Column<NodeView>[] {
  return [
    { heading: 'node', cell: ({ id }) => id },
    { heading: 'state', cell: ({ state }) => state, paint: paintState },
    ...resourceNames(nodes.map(({ resources }) => resources)).map(
      (name): Column<NodeView> => ({
        heading: name,
        cell: ({ used, resources }) => usedOf(name, used, resources),
        align: 'right',
      }),
    ),
    { heading: 'containers', cell: ({ containers }) => containers, align: 'right' },
    { heading: 'rack', cell: ({ rack }) => rack },
    { heading: 'labels', cell: ({ labels }) => formatPairs(labels), maxWidth: 60 },
    { heading: 'note', cell: noteOn, maxWidth: 100 },
  ]
}

function noteOn({
  state,
  lastSeenAt,
  unavailable,
  drainDeadline,
  faults,
  reserved,
}: NodeView): string {
  const notes = [
    state === 'lost' ? `last seen ${fromNow(lastSeenAt)}` : (unavailable ?? faults?.node),
    state === 'draining' && drainDeadline && `stops its work ${fromNow(drainDeadline)}`,
    ...(faults?.devices ?? []).map(({ id, reason }) => `GPU ${id}: ${reason}`),
    resourcesCell(reserved) && `reserved for ${resourcesCell(reserved)}`,
  ]
  return notes.filter(Boolean).join('; ')
}

async function list(options: CommonOptions & { state?: NodeState }): Promise<void> {
  const client = connect(options)
  const { state } = options
  const nodes = await allPages((page) => client.listNodes({ ...page, state }))
  const whenEmpty = state
    ? `no node is ${state}`
    : 'no nodes yet: "heddle agent" joins this machine'
  printList(options, nodes, columnsFor(nodes), whenEmpty)
}

async function show(id: string, options: CommonOptions): Promise<void> {
  const client = connect(options)
  const node = await client.getNode(id)
  if (options.json) return printJson(node)
  printRow(node, [
    ...columnsFor([node]),
    {
      heading: 'gpus in use',
      cell: () => node.devices?.map(({ id, used }) => `${id}=${used}`).join(' '),
    },
    { heading: 'address', cell: () => node.address },
    { heading: 'version', cell: () => node.version },
  ])
  printContainers(await allPages((page) => client.listContainers({ ...page, node: id })))
}

function restore(ids: string[], options: CommonOptions): Promise<void> {
  const client = connect(options)
  return actOnEach(
    ids,
    options,
    (id) => client.restoreNode(id),
    ({ id, state }) => `${id} is ${state}.`,
  )
}

async function resize(id: string, options: CommonOptions & ResourceOptions): Promise<void> {
  const changes = resourcesOf(options)
  if (!changes) throw new Error('give the new size with --cpu, --memory, --gpu or --resource')
  const client = connect(options)
  const { resources } = await client.getNode(id)
  const node = await client.changeNode(id, { resources: { ...resources, ...changes } })
  printResult(options, node, `${id} offers ${formatResources(node.resources)}.`)
}

async function label(
  id: string,
  changes: Record<string, string> | [],
  options: CommonOptions & { remove?: string[] },
): Promise<void> {
  const { remove: removed = [] } = options
  if (Object.keys(changes).length + removed.length === 0) {
    throw new Error('give labels to set as NAME=VALUE, or labels to --remove')
  }
  const client = connect(options)
  const { labels } = await client.getNode(id)
  const missing = removed.find((name) => !Object.hasOwn(labels, name))
  if (missing !== undefined) throw new Error(`${id} has no label "${missing}"; nothing was changed`)
  const kept = Object.entries(labels).filter(([name]) => !removed.includes(name))
  const node = await client.changeNode(id, {
    labels: Object.fromEntries([...kept, ...Object.entries(changes)]),
  })
  printResult(options, node, `${id} has ${formatPairs(node.labels) || 'no labels'}.`)
}

function remove(ids: string[], options: CommonOptions): Promise<void> {
  const client = connect(options)
  return actOnEach(
    ids,
    options,
    (id) => client.removeNode(id).then(() => ({ id })),
    ({ id }) => `Removed ${id}.`,
  )
}
