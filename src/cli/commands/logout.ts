import { rm } from 'node:fs/promises'
import type { Command } from 'commander'
import { loginPath } from '../login.ts'
import { type CommonOptions, examples, withJsonOption } from '../options.ts'
import { printResult } from '../output/print.ts'

export function define(command: Command): void {
  withJsonOption(command)
    .description('Forget the saved login. Its token stays valid until it is revoked.')
    .addHelpText('after', examples('heddle logout'))
    .action(async (options: CommonOptions) => {
      await rm(loginPath(), { force: true })
      printResult(options, {}, 'Logged out.')
    })
}
