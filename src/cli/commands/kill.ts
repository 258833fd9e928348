import type { Command } from 'commander'
import type { HeddleClient } from '../../client/client.ts'
import { isRefusal } from '../../client/errors.ts'
import type { AppView } from '../../protocol/views.ts'
import { connect } from '../connect.ts'
import { actOnEach } from '../each.ts'
import { appsArgument, type CommonOptions, examples, withCommonOptions } from '../options.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Stop apps. Their tasks get SIGTERM, and SIGKILL after the grace.')
    .addArgument(appsArgument())
    .addHelpText(
      'after',
      examples('heddle kill app-12 app-13', 'heddle kill $(heddle ps --ids --user ada)'),
    )
    .action((ids: string[], options: CommonOptions) => {
      const client = connect(options)
      return actOnEach(
        ids,
        options,
        (id) => kill(client, id),
        ({ id, state }) => (state === 'killed' ? `Killed ${id}.` : `${id} had already ${state}.`),
      )
    })
}

/** An app that has just ended by itself is no reason for a script to fail. */
async function kill(client: HeddleClient, id: string): Promise<AppView> {
  try {
    return await client.killApp(id)
  } catch (error) {
    if (isRefusal(error, 'appEnded')) return client.getApp(id)
    throw error
  }
}
