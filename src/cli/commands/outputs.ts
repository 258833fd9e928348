import type { Command } from 'commander'
import { counted } from '../../protocol/words.ts'
import { connect } from '../connect.ts'
import { fetchOutputs } from '../jobs/outputs.ts'
import { appArgument, type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { printResult } from '../output/print.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Bring back what a job named with --output. Each task of an array gets a folder.')
    .addArgument(appArgument())
    .argument('[directory]', 'where to put them; default: a folder named for the app')
    .addHelpText(
      'after',
      examples('heddle outputs app-12', 'heddle wait app-12 && heddle outputs app-12 .'),
    )
    .action(async (id: string, directory: string | undefined, options: CommonOptions) => {
      const client = connect(options)
      const app = await client.getApp(id)
      const root = directory ?? app.id
      const items = await fetchOutputs(client, app, root)
      if (items.length === 0) {
        throw new Error(`${id} has no outputs: a task sends what --output names when it ends`)
      }
      const files = counted(items.flatMap((item) => item.files).length, 'file')
      printResult(options, { items }, `Brought back ${files} to ${root}`)
    })
}
