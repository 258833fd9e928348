import type { Command } from 'commander'
import type { ClusterEvent } from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { formatDuration } from '../../protocol/units.ts'
import { counted, shortQueue } from '../../protocol/words.ts'
import { connect, FOLLOW_WAIT_MS, patient } from '../connect.ts'
import { describeEnd } from '../jobs/outcome.ts'
import {
  type CommonOptions,
  collectList,
  examples,
  parseAppId,
  parseCount,
  withCommonOptions,
} from '../options.ts'
import { formatTime, resourcesCell } from '../output/format.ts'
import { colors, note, print, printJsonLine, safe } from '../output/print.ts'

interface Options extends CommonOptions {
  follow?: boolean
  limit: number
  cursor?: string
  app?: string
  node?: string
  user?: string
  queue?: string
  type?: string[]
}

export function define(command: Command): void {
  withCommonOptions(command)
    .description(
      'Print what has happened to apps, containers and nodes, oldest first. With --json, one event a line.',
    )
    .option('-f, --follow', 'go on printing events as they happen')
    .option(
      '-n, --limit <count>',
      `start with the latest this many, up to ${LIMITS.listPageItems}`,
      parseCount,
      50,
    )
    .option(
      '--cursor <cursor>',
      'start after the event that has this cursor in --json; 0 gives all that are kept',
    )
    .option('--app <app>', "only this app's", parseAppId)
    .option('--node <name>', "only this node's")
    .option('-u, --user <name>', "only this user's")
    .option('-q, --queue <path>', "only this queue's")
    .option('--type <type>', 'only these, such as finished,nodeLost', collectList)
    .addHelpText(
      'after',
      examples('heddle events -f', 'heddle events -f --json --type appEnded --user ada'),
    )
    .action(events)
}

async function events(options: Options): Promise<void> {
  const { app, node, user, queue, follow, limit, cursor } = options
  const filter = { app, node, user, queue, type: options.type?.join(',') }
  const client = connect(options)
  const reader = follow ? patient(client) : client
  let page = await client.listEvents({ ...filter, cursor, limit })
  for (;;) {
    if (page.missed > 0) note(`${counted(page.missed, 'event')} here are no longer kept`)
    for (const event of page.items) (options.json ? printJsonLine : printEvent)(event)
    if (page.caughtUp && !follow) return
    page = await reader.listEvents({
      ...filter,
      cursor: page.next,
      limit: LIMITS.listPageItems,
      waitMs: follow ? FOLLOW_WAIT_MS : 0,
    })
  }
}

function printEvent(event: ClusterEvent): void {
  const { at, type, app, container, node } = event
  const subject = [app, container, node && (container ? `on ${node}` : node)]
    .filter(Boolean)
    .join(' ')
  print(
    `${colors.dim(formatTime(at))}  ${type.padEnd(12)}  ${safe(`${subject}  ${detailOf(event)}`.trim())}`,
  )
}

function detailOf(event: ClusterEvent): string {
  const { type, name, user, queue = '', resources = {}, waitedMs, heldMs, reason, exitCode } = event
  if (reason) return `${describeEnd({ reason, exitCode })}, after ${formatDuration(heldMs ?? 0)}`
  if (waitedMs !== undefined) {
    const howMany = event.count === undefined ? '' : `${counted(event.count, 'container')} of `
    return `${howMany}${resourcesCell(resources)}, after waiting ${formatDuration(waitedMs)}`
  }
  if (type === 'appSubmitted') return `${name}, by ${user} to ${shortQueue(queue)}`
  if (type === 'appMoved') return `to ${shortQueue(queue)}`
  return event.state ?? event.cause ?? (type === 'started' ? '' : resourcesCell(resources))
}
