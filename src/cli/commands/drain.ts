import { setTimeout as sleep } from 'node:timers/promises'
import type { Command } from 'commander'
import type { HeddleClient } from '../../client/client.ts'
import type { NodeView } from '../../protocol/views.ts'
import { counted } from '../../protocol/words.ts'
import { connect, patient } from '../connect.ts'
import { actOnEach } from '../each.ts'
import { type CommonOptions, examples, parseDuration, withCommonOptions } from '../options.ts'
import { fromNow } from '../output/format.ts'

interface Options extends CommonOptions {
  timeout?: string
  wait?: boolean
}

const POLL_EVERY_MS = 1000

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Give nodes no new work. "heddle nodes restore" undoes it.')
    .argument('<node...>')
    .option(
      '--timeout <duration>',
      'then stop what still runs; jobs start again elsewhere',
      parseDuration,
    )
    .option('--wait', 'return only when the nodes are empty')
    .addHelpText(
      'after',
      examples('heddle drain gpu-3', 'heddle drain gpu-3 --timeout 30m --wait && sudo reboot'),
    )
    .action(drain)
}

async function drain(ids: string[], options: Options): Promise<void> {
  const client = connect(options)
  const draining: string[] = []
  const begin = async (id: string): Promise<NodeView> => {
    const node = await client.drainNode(id, { timeout: options.timeout })
    if (node.state === 'draining') draining.push(id)
    return node
  }
  await actOnEach(ids, options, begin, describe)
  if (options.wait) for (const id of draining) await waitUntilEmpty(patient(client), id)
}

function describe({ id, state, containers, drainDeadline }: NodeView): string {
  if (state !== 'draining') return `${id} is ${state}.`
  const end = drainDeadline ? `, to be stopped ${fromNow(drainDeadline)}` : ''
  return `${id} is draining: ${counted(containers, 'container')} left${end}.`
}

async function waitUntilEmpty(client: HeddleClient, id: string): Promise<void> {
  for (;;) {
    const { state, containers } = await client.getNode(id)
    if (state === 'running') throw new Error(`${id} was restored before it had drained`)
    if (containers === 0) return
    await sleep(POLL_EVERY_MS)
  }
}
