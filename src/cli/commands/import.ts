import type { Command } from 'commander'
import { configToYaml } from '../../protocol/config-text/yaml.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { convertYarnFile } from '../config/read.ts'
import { examples, withJsonOption } from '../options.ts'
import { print, printJson, safeLines } from '../output/print.ts'
import { readTextFile } from '../text-file.ts'

export function define(command: Command): void {
  withJsonOption(command)
    .description(
      "Print YARN's queue file as a Heddle configuration. " +
        'What is not carried over is listed on standard error, with the reason.',
    )
    .argument(
      '<file>',
      "capacity-scheduler.xml (or Ambari's text, or scheduler-conf JSON) or fair-scheduler.xml; - for standard input",
    )
    .option('--site <file>', "the cluster's yarn-site.xml, for preemption, sizes and timeouts")
    .addHelpText(
      'after',
      examples(
        'heddle import capacity-scheduler.xml --site yarn-site.xml > cluster.yaml',
        'heddle import fair-scheduler.xml --json',
      ),
    )
    .action(async (path: string, options: { site?: string; json?: boolean }) => {
      const config = await convertYarnFile(
        await readTextFile(path, LIMITS.yarnFileBytes),
        options.site,
      )
      if (options.json) printJson(config)
      else print(safeLines(configToYaml(config).trimEnd()))
    })
}
