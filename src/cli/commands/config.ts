import type { Command } from 'commander'
import { configToYaml } from '../../protocol/config-text/yaml.ts'
import { connect } from '../connect.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { print, printJson } from '../output/print.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Print the cluster\'s configuration as YAML that "heddle apply" takes back.')
    .addHelpText('after', examples('heddle config > cluster.yaml'))
    .action(async (options: CommonOptions) => {
      const { config } = await connect(options).getCluster()
      if (options.json) printJson(config)
      else print(configToYaml(config).trimEnd())
    })
}
