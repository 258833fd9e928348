import type { Command } from 'commander'
import type { HeddleClient } from '../../client/client.ts'
import { formatResources } from '../../protocol/units.ts'
import type { AppView } from '../../protocol/views.ts'
import { counted, shortQueue } from '../../protocol/words.ts'
import { connect, patient } from '../connect.ts'
import { cancelOnSignals } from '../jobs/cancel.ts'
import { type RunOptions, withRunOptions } from '../jobs/flags.ts'
import { followApp } from '../jobs/follow.ts'
import { LogPrinter } from '../jobs/log-printer.ts'
import { narrator } from '../jobs/narrator.ts'
import { describeOutcome, exitCodeOf } from '../jobs/outcome.ts'
import { type JobRequest, requestOf } from '../jobs/request.ts'
import { examples } from '../options.ts'
import { printBlockers, printVictims } from '../output/blockers.ts'
import { note, print, printError, printJson, printResult, safe } from '../output/print.ts'
import { startProgress } from '../output/progress.ts'

export function define(command: Command): void {
  withRunOptions(command)
    .description(
      'Run a command on the cluster, show its output, and exit with its code. Ctrl-C cancels it.',
    )
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the program and its arguments; no shell reads them')
    .passThroughOptions()
    .addHelpText(
      'after',
      examples(
        'heddle run --gpu 1 --memory 32G --time 8h -- python train.py',
        "heddle run --array 100 --parallel 10 -- sh -c 'python fit.py $HEDDLE_INDEX'",
        'heddle run --upload --output results -- make results',
        'heddle run --gang 4 --gpu 8 --label model=a100,h100 -- ./launch.sh',
        'heddle run --after "$(heddle run --detach -- ./prepare.sh)" -- ./train.sh',
      ),
    )
    .action(run)
}

async function run(command: string[], options: RunOptions): Promise<void> {
  const request = requestOf(command, options)
  const client = connect(options)
  if (options.dryRun) return dryRun(client, request, options)
  const { launch } = request.job
  if (options.upload) {
    // A job that would be refused should not cost an upload first.
    await client.dryRun(request)
    launch.upload = await (await import('../jobs/upload.ts')).uploadDirectory(client)
  }

  const submitted = client.submit(request)
  const cancelCode = options.detach ? undefined : cancelOnSignals(client, submitted)
  const { id, queue } = await submitted
  if (process.stderr.isTTY) note(`submitted ${id} to ${shortQueue(queue)}`)
  if (options.detach) {
    if (options.output) note(`when it has ended, "heddle outputs ${id}" brings its results back`)
    return printResult(options, { id, queue }, id)
  }

  const app = await attach(patient(client), id, options)
  if (options.output && app.startedAt) await bringOutputsBack(patient(client), app, options.output)
  // It would expire anyway, but until then it counts against the tenant's quota.
  if (launch.upload) await client.deleteUpload(launch.upload).catch(() => {})
  if (options.json) printJson(app)
  if (app.state !== 'succeeded' && !cancelCode?.())
    printError(safe(describeOutcome(app) + hintFor(app, command)))
  process.exitCode = cancelCode?.() ?? exitCodeOf(app)
}

function hintFor({ job }: AppView, [program = '']: string[]): string {
  const isShellLine = job?.firstFailure?.reason === 'launchFailed' && /[\s=]/.test(program)
  return isShellLine ? ". No shell reads the command: for one, write sh -c '…'" : ''
}

/** Shows the job's output and progress, and gives its last view. */
async function attach(client: HeddleClient, id: string, options: RunOptions): Promise<AppView> {
  const isLabelled = (options.array ?? options.gang ?? 1) > 1 || options.master === true
  const printer = new LogPrinter({
    isLabelled,
    stdout: options.json ? process.stderr : process.stdout,
  })
  const progress = (options.array ?? 1) > 1 ? await startProgress() : undefined
  try {
    const app = await client.getApp(id)
    return await followApp(client, app, {}, narrator(progress), (chunks) => printer.print(chunks))
  } finally {
    progress?.stop()
    await printer.finish()
  }
}

async function bringOutputsBack(
  client: HeddleClient,
  app: AppView,
  paths: string[],
): Promise<void> {
  const { fetchOutputs } = await import('../jobs/outputs.ts')
  const isSingle = app.job?.tasks === 1
  const fetched = await fetchOutputs(client, app, isSingle ? '.' : app.id, paths)
  if (fetched.length === 0) return
  const files = counted(fetched.flatMap(({ files }) => files).length, 'file')
  const kept = fetched.flatMap(({ kept }) => kept).length
  const where = isSingle ? '' : ` to ${app.id}/, in a folder for each task`
  note(
    `brought back ${files}${where}${kept > 0 ? `; kept ${kept} that are as new or newer here` : ''}`,
  )
}

async function dryRun(
  client: HeddleClient,
  request: JobRequest,
  options: RunOptions,
): Promise<void> {
  const shipment = options.upload && (await (await import('../jobs/upload.ts')).listShipment())
  const plan = await client.dryRun(request)
  if (options.json) return printJson(plan)
  const { queue, resources, nodes, blockers, wouldPreempt } = plan
  if (shipment) print(`It would upload ${shipment.description}.`)
  print(safe(`Each task would ask ${shortQueue(queue)} for ${formatResources(resources)}.`))
  const where = safe([...new Set(nodes)].join(', '))
  if (blockers.length === 0 && wouldPreempt.length === 0)
    return print(`It would start now, on ${where}.`)
  print(where ? `It would wait, and then start on ${where}:` : 'It would wait:')
  printBlockers(blockers)
  printVictims(wouldPreempt)
}
