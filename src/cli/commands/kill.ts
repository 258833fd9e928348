import type { Command } from 'commander'
import { connect } from '../connect.ts'
import { actOnEach } from '../each.ts'
import { type CommonOptions, collectAppIds, examples, withCommonOptions } from '../options.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Stop apps. Their tasks get SIGTERM, and SIGKILL after the grace.')
    .argument('<app...>', 'such as app-12, or 12', collectAppIds)
    .addHelpText(
      'after',
      examples('heddle kill app-12 app-13', 'heddle kill $(heddle ps --ids --user ada)'),
    )
    .action((ids: string[], options: CommonOptions) => {
      const client = connect(options)
      return actOnEach(
        ids,
        options,
        (id) => client.killApp(id),
        ({ id, state }) => (state === 'killed' ? `Killed ${id}.` : `${id} had already ${state}.`),
      )
    })
}
