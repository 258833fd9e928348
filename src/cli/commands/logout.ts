import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Command } from 'commander'
import { loginPath, loginToReplace } from '../login.ts'
import { type CommonOptions, examples, withJsonOption } from '../options.ts'
import { shellWord } from '../output/format.ts'
import { note, printResult } from '../output/print.ts'

export function define(command: Command): void {
  withJsonOption(command)
    .description('Forget the saved login. Its token stays valid until it is revoked.')
    .addHelpText('after', examples('heddle logout'))
    .action(logOut)
}

async function logOut(options: CommonOptions): Promise<void> {
  const saved = loginToReplace()
  await rm(loginPath(), { force: true })
  printResult(options, {}, 'Logged out.')
  if (!saved?.dataDir) return
  const tokenPath = join(saved.dataDir, 'admin-token')
  note(`to come back as the admin: heddle login ${shellWord(saved.url)} < ${shellWord(tokenPath)}`)
}
