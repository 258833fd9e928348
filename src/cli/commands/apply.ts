import type { Command } from 'commander'
import { type Change, changesBetween } from '../../protocol/changes.ts'
import { configToYaml } from '../../protocol/config-text/yaml.ts'
import { counted } from '../../protocol/words.ts'
import { readConfigFile } from '../config/read.ts'
import { connect, findCluster } from '../connect.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { colors, print, printJson, safe } from '../output/print.ts'

interface Options extends CommonOptions {
  dryRun?: boolean
  site?: string
}

export function define(command: Command): void {
  withCommonOptions(command)
    .description(
      "Replace the cluster's configuration, wholly or not at all, and show what changes.",
    )
    .argument('<file>', "YAML, JSON, or YARN's queue file; - is standard input")
    .option('--dry-run', 'check it and show the difference, but change nothing')
    .option('--site <file>', 'the yarn-site.xml that goes with a YARN queue file')
    .addHelpText(
      'after',
      examples(
        'heddle config > cluster.yaml',
        'heddle apply --dry-run cluster.yaml',
        'heddle apply capacity-scheduler.xml --site yarn-site.xml',
      ),
    )
    .action(apply)
}

async function apply(path: string, options: Options): Promise<void> {
  const config = await readConfigFile(path, options.site)
  const client = connect(options)
  const { cluster } = client
  const { dryRun = false } = options
  const before = await findCluster(client)
  const changes = changesBetween(before?.config ?? {}, config)
  const isNeeded = !before || changes.length > 0
  if (isNeeded) await client.putCluster(config, dryRun ? { dryRun } : {})
  if (options.json)
    return printJson({ cluster, created: !before, applied: isNeeded && !dryRun, changes })

  for (const change of changes) printChange(change)
  const count = counted(changes.length, 'change')
  if (!isNeeded) print(`Cluster ${cluster} has this configuration already.`)
  else if (!dryRun)
    print(before ? `Applied ${count} to cluster ${cluster}.` : `Created cluster ${cluster}.`)
  else print(`Dry run: this would ${before ? `make ${count} to` : 'create'} cluster ${cluster}.`)
}

function printChange({ path, before, after }: Change): void {
  const printSide = (value: unknown, sign: string, paint: (text: string) => string): void => {
    if (value === undefined) return
    for (const line of configToYaml({ [path]: value })
      .trimEnd()
      .split('\n'))
      print(paint(`${sign} ${safe(line)}`))
  }
  printSide(before, '-', colors.red)
  printSide(after, '+', colors.green)
}
