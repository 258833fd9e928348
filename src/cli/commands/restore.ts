import { open } from 'node:fs/promises'
import { Readable } from 'node:stream'
import type { Command } from 'commander'
import { connect } from '../connect.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { counted } from '../output/format.ts'
import { printResult } from '../output/print.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Make a cluster from what "heddle export" wrote, on this service or another.')
    .argument('<file>', '- is standard input')
    .addHelpText(
      'after',
      examples(
        'heddle restore lab.heddle --cluster lab',
        'gunzip < lab.heddle.gz | heddle restore - --cluster lab',
      ),
    )
    .action(async (file: string, options: CommonOptions) => {
      const client = connect(options)
      const source = file === '-' ? process.stdin : (await open(file)).createReadStream()
      const cluster = await client.restoreCluster(Readable.toWeb(source) as ReadableStream)
      const { nodes, apps } = cluster.summary
      const nodeCount = Object.values(nodes).reduce((sum, count) => sum + count)
      const contents = `${counted(nodeCount, 'node')} and ${counted(apps.waiting + apps.running, 'live app')}`
      printResult(options, cluster, `Restored cluster ${cluster.name}, with ${contents}.`)
    })
}
