import type { Command } from 'commander'
import open from 'open'
import { route } from '../../client/http.ts'
import { connect } from '../connect.ts'
import { type CommonOptions, examples, parseAppId, withCommonOptions } from '../options.ts'
import { note, print, printJson } from '../output/print.ts'

interface Options extends CommonOptions {
  open: boolean
}

export function define(command: Command): void {
  withCommonOptions(command)
    .argument('[app]', "start at this app's page", parseAppId)
    .option('--no-open', 'only print the link, for a browser on another machine')
    .addHelpText('after', examples('heddle ui', 'heddle ui app-12 --no-open'))
    .action(openDashboard)
}

async function openDashboard(app: string | undefined, options: Options): Promise<void> {
  const client = connect(options)
  const { code, expiresAt } = await client.createSignInCode()
  const page = route`/${client.cluster}` + (app ? route`/apps/${app}` : '/overview')
  // A browser sends the fragment to no server, so the code reaches no log.
  const url = `${client.http.options.url}/#${page}?${new URLSearchParams({ code })}`
  if (options.json) return printJson({ url, expiresAt })
  print(url)
  note('the link signs in once, within a minute')
  if (!options.open) return
  const opener = await open(url)
  opener.on('error', () => note('no browser could be started here: open the link yourself'))
}
