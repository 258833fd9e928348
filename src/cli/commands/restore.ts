import { open, stat } from 'node:fs/promises'
import { Readable } from 'node:stream'
import type { Command } from 'commander'
import { counted } from '../../protocol/words.ts'
import { connect, findCluster } from '../connect.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { shellWord } from '../output/format.ts'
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
    .action(restore)
}

async function restore(file: string, options: CommonOptions): Promise<void> {
  const client = connect(options)
  // The service refuses this too, but a refusal may be lost behind a body that is still going out.
  if (await findCluster(client)) {
    throw new Error(
      `cluster ${client.cluster} exists: name a new one with --cluster, or delete it first`,
    )
  }
  if (file.endsWith('.gz'))
    throw new Error(`unpack it on the way: gunzip < ${shellWord(file)} | heddle restore -`)
  if (file !== '-' && (await stat(file)).isDirectory())
    throw new Error(`${file} is a directory: name the export in it`)
  const source = file === '-' ? process.stdin : (await open(file)).createReadStream()
  const cluster = await client.restoreCluster(Readable.toWeb(source) as ReadableStream)
  const { nodes, apps } = cluster.summary
  const nodeCount = Object.values(nodes).reduce((sum, count) => sum + count)
  const contents = `${counted(nodeCount, 'node')} and ${counted(apps.waiting + apps.running, 'live app')}`
  printResult(options, cluster, `Restored cluster ${cluster.name}, with ${contents}.`)
}
