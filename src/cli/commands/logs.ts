import { type Command, Option } from 'commander'
import { LIMITS } from '../../protocol/limits.ts'
import type { LogChunk, LogQuery, LogStream } from '../../protocol/logs.ts'
import { counted } from '../../protocol/words.ts'
import { connect, patient } from '../connect.ts'
import { followApp, readLogs } from '../jobs/follow.ts'
import { LogPrinter } from '../jobs/log-printer.ts'
import { narrator } from '../jobs/narrator.ts'
import {
  appArgument,
  type CommonOptions,
  examples,
  parseCount,
  parseInteger,
  withCommonOptions,
} from '../options.ts'
import { printJsonLine } from '../output/print.ts'

interface Options extends CommonOptions {
  follow?: boolean
  tail?: number
  task?: number
  container?: string
  stream?: LogStream
}

export function define(command: Command): void {
  withCommonOptions(command)
    .description("Print what an app's tasks wrote. With several tasks, each line names its own.")
    .addArgument(appArgument())
    .option('-f, --follow', 'go on until the app ends; Ctrl-C leaves it running')
    .option('-n, --tail <lines>', 'start this many lines before the end', parseCount)
    .option('--task <index>', 'only this task of an array or gang', parseInteger)
    .option('--container <id>', 'only this container')
    .addOption(new Option('--stream <name>', 'only this stream').choices(['stdout', 'stderr']))
    .addHelpText(
      'after',
      examples('heddle logs -f app-12', 'heddle logs app-12 --task 7 --tail 20'),
    )
    .action(logs)
}

async function logs(id: string, options: Options): Promise<void> {
  const { container, stream, task, tail } = options
  const client = connect(options)
  const app = await client.getApp(id)
  const tasks = app.job?.tasks ?? 0
  if (task !== undefined && (task < 0 || task >= tasks))
    throw new Error(`${id} has no task ${task}: it has ${counted(tasks, 'task')}, indexed from 0`)
  const isOneSource =
    container !== undefined || task !== undefined || (tasks === 1 && app.asks.length <= 1)
  const printer = new LogPrinter({
    isLabelled: !isOneSource,
    stdout: process.stdout,
    isTail: tail !== undefined,
  })
  const chosen = (chunks: LogChunk[]): LogChunk[] =>
    chunks.filter((chunk) => task === undefined || chunk.task?.index === task)
  const printJsonChunks = jsonPrinter()
  const show = async (chunks: LogChunk[]): Promise<void> =>
    options.json ? printJsonChunks(chosen(chunks)) : printer.print(chosen(chunks))

  const query: LogQuery = { container, stream }
  if (tail === undefined) query.cursor = await readLogs(client, id, query, show)
  else {
    let kept: LogChunk[] = []
    // The service cannot pick by task, so one task's last lines may lie anywhere.
    const tailBytes = task === undefined ? LIMITS.logBatchBytes : undefined
    query.cursor = await readLogs(client, id, { ...query, tailBytes }, async (chunks) => {
      kept = lastLines([...kept, ...chosen(chunks)], tail)
    })
    await show(kept)
  }
  if (options.follow) await followApp(patient(client), app, query, narrator(), show)
  await printer.finish()
}

/** The end of these chunks that holds their last `count` lines. */
function lastLines(chunks: LogChunk[], count: number): LogChunk[] {
  let linesLeft = count
  for (const [index, chunk] of [...chunks.entries()].reverse()) {
    const bytes = Buffer.from(chunk.data, 'base64')
    // The very last line end closes a line, and starts none.
    for (let at = bytes.length - (index === chunks.length - 1 ? 2 : 1); at >= 0; at--) {
      if (bytes[at] !== 0x0a || --linesLeft > 0) continue
      const data = bytes.subarray(at + 1).toString('base64')
      return [{ ...chunk, offset: chunk.offset + at + 1, data }, ...chunks.slice(index + 1)]
    }
  }
  return chunks
}

/** Prints a line of JSON for each chunk, with its bytes as `text`. */
function jsonPrinter(): (chunks: LogChunk[]) => void {
  const decoders = new Map<string, InstanceType<typeof TextDecoder>>()
  return (chunks) => {
    for (const { data, ...about } of chunks) {
      const key = `${about.container} ${about.stream}`
      const decoder = decoders.get(key) ?? new TextDecoder()
      decoders.set(key, decoder)
      printJsonLine({
        ...about,
        text: decoder.decode(Buffer.from(data, 'base64'), { stream: true }),
      })
    }
  }
}
