import type { Command } from 'commander'
import { shortQueue } from '../../protocol/words.ts'
import { connect } from '../connect.ts'
import { appArgument, type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { printResult } from '../output/print.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Move a live app to another queue. Its containers keep running.')
    .addArgument(appArgument())
    .argument('<queue>', 'the path of a leaf queue')
    .addHelpText('after', examples('heddle move app-12 prod.etl'))
    .action(async (id: string, queue: string, options: CommonOptions) => {
      const app = await connect(options).changeApp(id, { queue })
      printResult(options, app, `Moved ${app.id} to ${shortQueue(app.queue)}.`)
    })
}
