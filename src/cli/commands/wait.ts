import type { Command } from 'commander'
import { type HeddleClient, hasEnded } from '../../client/client.ts'
import { toMs } from '../../protocol/units.ts'
import type { AppView } from '../../protocol/views.ts'
import { connect, patient } from '../connect.ts'
import { watchToEnd } from '../jobs/follow.ts'
import { narrator } from '../jobs/narrator.ts'
import { describeOutcome, EXIT, exitCodeOf } from '../jobs/outcome.ts'
import {
  appsArgument,
  type CommonOptions,
  examples,
  parseDuration,
  withCommonOptions,
} from '../options.ts'
import { print, printError, printJson, safe } from '../output/print.ts'
import { startProgress } from '../output/progress.ts'

interface Options extends CommonOptions {
  timeout?: string
}

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Wait for apps to end, and exit with the code of the first that did not succeed.')
    .addArgument(appsArgument())
    .option('--timeout <duration>', 'then exit with 124, and leave them running', parseDuration)
    .addHelpText('after', examples('heddle wait app-12 app-13 && ./report.sh'))
    .action(wait)
}

async function wait(ids: string[], options: Options): Promise<void> {
  const client = connect(options)
  // A mistyped id should show now, and not once the apps before it have ended.
  const apps: AppView[] = []
  for (const id of ids) apps.push(await client.getApp(id))
  const items: AppView[] = []
  if (options.timeout && !apps.every(hasEnded)) {
    exitAt(
      Date.now() + toMs(options.timeout),
      () => `${ids[items.length]} has not ended after ${options.timeout}`,
    )
  }
  for (const app of apps) {
    const ended = await waitFor(patient(client), app)
    items.push(ended)
    if (!options.json) print(safe(describeOutcome(ended)))
  }
  if (options.json) printJson({ items })
  process.exitCode = items.map(exitCodeOf).find(Boolean) ?? 0
}

async function waitFor(client: HeddleClient, app: AppView): Promise<AppView> {
  const progress = (app.job?.tasks ?? 1) > 1 ? await startProgress() : undefined
  return watchToEnd(client, app, narrator(progress)).finally(progress?.stop)
}

/** A timer holds at most 24 days, so a longer wait is made of several. */
function exitAt(deadlineMs: number, message: () => string): void {
  if (Date.now() >= deadlineMs) {
    printError(message())
    process.exit(EXIT.timeLimit)
  }
  setTimeout(exitAt, Math.min(deadlineMs - Date.now(), 2 ** 31 - 1), deadlineMs, message).unref()
}
