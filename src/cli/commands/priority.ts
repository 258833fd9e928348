import type { Command } from 'commander'
import { connect } from '../connect.ts'
import {
  appArgument,
  type CommonOptions,
  examples,
  parseInteger,
  withCommonOptions,
} from '../options.ts'
import { printResult } from '../output/print.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description("Change a live app's priority within its queue.")
    .addArgument(appArgument())
    .argument('<priority>', 'larger is more urgent; apps start at 0', parseInteger)
    .addHelpText('after', examples('heddle priority app-12 10', 'heddle priority app-13 -1'))
    .action(async (id: string, priority: number, options: CommonOptions) => {
      const app = await connect(options).changeApp(id, { priority })
      printResult(options, app, `${app.id} has priority ${app.priority}.`)
    })
}
