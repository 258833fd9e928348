import type { Command } from 'commander'
import { hasEnded } from '../../client/client.ts'
import { formatResources } from '../../protocol/units.ts'
import type { AppView, Explanation } from '../../protocol/views.ts'
import { counted, shortQueue } from '../../protocol/words.ts'
import { connect } from '../connect.ts'
import { describeOutcome } from '../jobs/outcome.ts'
import { appArgument, type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { printBlockers, printVictims } from '../output/blockers.ts'
import { formatTime, fromNow } from '../output/format.ts'
import { print, printJson, safe } from '../output/print.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Say what an app waits for, what would lift it, and when it may start.')
    .addArgument(appArgument())
    .addHelpText('after', examples('heddle why app-12'))
    .action(why)
}

async function why(id: string, options: CommonOptions): Promise<void> {
  const client = connect(options)
  const app = await client.getApp(id)
  const explanation = hasEnded(app) ? { asks: [] } : await client.explain(id)
  if (options.json) return printJson(explanation)
  if (hasEnded(app)) return print(safe(describeOutcome(app)))
  const waiting = explanation.asks.filter(
    ({ pending, blockers }) => pending > 0 || blockers.length > 0,
  )
  for (const ask of waiting) printAsk(app, ask)
  if (waiting.length > 0) return
  if (!app.blocker)
    return print(safe(`${id} waits for nothing, and has ${counted(app.containers, 'container')}.`))
  print(safe(`${id} is waiting:`))
  printBlockers([app.blocker])
}

function printAsk(app: AppView, ask: Explanation['asks'][number]): void {
  const { pending, placeInLine, estimatedStart } = ask
  const size = app.asks.find(({ id }) => id === ask.id)?.resources
  const what =
    counted(pending, app.job ? 'task' : 'container') + (size ? ` of ${formatResources(size)}` : '')
  const who = app.job ? app.id : `${app.id}, ask "${ask.id}",`
  const place = placeInLine > 0 ? `number ${placeInLine} in line in` : 'in'
  print(safe(`${who} waits to start ${what}, ${place} ${shortQueue(app.queue)}:`))
  printBlockers(ask.blockers)
  printVictims(ask.wouldPreempt)
  if (estimatedStart !== undefined)
    print(`It should start by ${formatTime(estimatedStart)} (${fromNow(estimatedStart)}).`)
}
