import { createWriteStream, lstatSync } from 'node:fs'
import { rename, rm } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import type { Command } from 'commander'
import { connect } from '../connect.ts'
import { describeFailure } from '../failure.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { formatBytes } from '../output/format.ts'
import { printResult } from '../output/print.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description(
      'Write out a whole cluster, for "heddle restore". It holds jobs\' environments: keep it private.',
    )
    .argument('[file]', 'default: standard output', '-')
    .addHelpText(
      'after',
      examples('heddle export lab.heddle', 'heddle export | gzip > lab.heddle.gz'),
    )
    .action(exportCluster)
}

async function exportCluster(file: string, options: CommonOptions): Promise<void> {
  if (file === '-' && process.stdout.isTTY)
    throw new Error('name a file for the export, or pipe it to a command')
  // The export is renamed into place, which would replace a link, or a device such as /dev/null.
  if (file !== '-' && lstatSync(file, { throwIfNoEntry: false })?.isFile() === false)
    throw new Error(`${file} is not a plain file: name one, or use standard output`)
  const client = connect(options)
  const body = (await client.exportCluster()).body ?? []
  // An export that breaks off must not take the place of a whole one.
  const partial = `${file}.${process.pid}.partial`
  const refuse = (error: unknown): never => {
    throw new Error(
      `the export was not completed: ${describeFailure(error).replace(partial, () => file)}`,
    )
  }
  if (file === '-') return pipeline(body, process.stdout).catch(refuse)

  const output = createWriteStream(partial, { flags: 'wx', mode: 0o600, flush: true })
  await pipeline(body, output)
    .then(() => rename(partial, file))
    .catch(refuse)
    .finally(() => rm(partial, { force: true }))
  const { cluster } = client
  const bytes = output.bytesWritten
  printResult(
    options,
    { cluster, file, bytes },
    `Exported cluster ${cluster} to ${file} (${formatBytes(bytes)}).`,
  )
}
