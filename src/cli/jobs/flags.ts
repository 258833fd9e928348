import { isAbsolute, posix } from 'node:path'
import { type Command, InvalidArgumentError, Option } from 'commander'
import type { AskTerms } from '../../protocol/asks.ts'
import {
  type CommonOptions,
  collect,
  collectAppIds,
  collectList,
  collectPairs,
  parseCount,
  parseDuration,
  parseInteger,
  parsePair,
  type ResourceOptions,
  withCommonOptions,
  withResourceOptions,
} from '../options.ts'

type Signal = NonNullable<AskTerms['signal']>

export interface RunOptions extends CommonOptions, ResourceOptions {
  detach?: boolean
  dryRun?: boolean
  name?: string
  queue?: string
  priority?: number
  user?: string
  time?: string
  array?: number
  parallel?: number
  gang?: number
  master?: boolean
  askOrder?: string
  after?: string[]
  retries?: number
  retryDelay?: string
  signal?: Signal
  grace?: string
  lostAfter?: string
  env?: Record<string, string>
  cwd?: string
  upload?: boolean
  output?: string[]
  port?: string[]
  label?: Record<string, string[]>
  node?: string[]
  rack?: string[]
  prefer?: boolean
  spread?: boolean
  sameRack?: boolean
  perNode?: number
  perRack?: number
  tag?: string[]
  near?: string[]
  awayFrom?: string[]
}

const SIGNALS: Signal[] = ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2']

export function withRunOptions(command: Command): Command {
  withCommonOptions(command)
    .option('-d, --detach', "print the job's id and return at once")
    .option('--dry-run', 'say where it would land and whom it would preempt')
    .option('--name <name>', "default: the program's or script's name")
    .option('-q, --queue <path>', "default: by the cluster's placement rules")
    .option('-p, --priority <number>', 'larger is more urgent', parseInteger)
    .option('--user <name>', "submit in another's name (admins only)")
    .helpOption('-h, --help', 'display help for command')
  withResourceOptions(
    command.optionsGroup("Each task's size (the queue's defaults fill in the rest):"),
  ).option('-t, --time <duration>', 'stop it after this long; lets it backfill', parseDuration)
  command
    .optionsGroup('Many tasks:')
    .option('-a, --array <count>', 'run this many tasks, indexed from 0', parseCount)
    .option('--parallel <count>', 'run at most this many of them at once', parseCount)
    .addOption(
      new Option('--gang <count>', 'start this many together, or none')
        .argParser(parseCount)
        .conflicts(['array', 'parallel']),
    )
    .addOption(
      new Option('--master', "it is an app master: hand it the app's token").conflicts([
        'array',
        'gang',
      ]),
    )
    .option('--ask-order <order>', "a master's asks: flexible, strict or weighted")
    .option('--after <app>', 'start once this app has succeeded; repeatable', collectAppIds)
    .optionsGroup('Files and environment:')
    .option(
      '-e, --env <name[=value]>',
      'set a variable, or pass on yours; repeatable',
      collectVariable,
    )
    .option('--cwd <path>', 'run in this directory of the node; default: yours')
    .addOption(
      new Option('--upload', 'send this directory, less what .gitignore names').conflicts('cwd'),
    )
    .option('-o, --output <path>', 'bring this file or folder back; repeatable', collectOutput)
    .option('--port <name>', 'have a free port picked; repeatable', collectList)
    .optionsGroup('When a task fails or is stopped:')
    .option('--retries <count>', 'try each failed task again this often', parseInteger)
    .option('--retry-delay <duration>', 'wait before the first retry; it doubles', parseDuration)
    .option('--signal <name>', 'warn with this of a preemption, drain or time limit', parseSignal)
    .option('--grace <duration>', 'leave this long from the warning to the stop', parseDuration)
    .option(
      '--lost-after <duration>',
      'give up on a silent node after this; default 1h',
      parseDuration,
    )
  return command
    .optionsGroup('Where:')
    .option(
      '-l, --label <name=value>',
      'only nodes with this label; a,b is either value',
      collectLabel,
    )
    .option('--node <name>', 'only these nodes; repeatable', collectList)
    .option('--rack <name>', 'only these racks; repeatable', collectList)
    .option('--prefer', 'take --node and --rack as a wish, given up in time')
    .option('--spread', 'take the emptiest node, not the fullest')
    .option('--same-rack', 'keep a gang within one rack')
    .option('--per-node <count>', 'at most this many of its tasks on a node', parseCount)
    .option('--per-rack <count>', 'at most this many of its tasks in a rack', parseCount)
    .option('--tag <tag>', 'mark its tasks, for the next two; repeatable', collectList)
    .option('--near <tag>', 'only on nodes that run a task with this tag', collectList)
    .option('--away-from <tag>', 'only on nodes that run no task with this tag', collectList)
}

function parseSignal(text: string): Signal {
  const signal = SIGNALS.find((name) => [name, name.slice(3)].includes(text.toUpperCase()))
  if (!signal) throw new InvalidArgumentError(`Give one of ${SIGNALS.join(', ')}.`)
  return signal
}

function collectVariable(text: string, earlier?: Record<string, string>): Record<string, string> {
  if (text.includes('=')) return collectPairs(text, earlier)
  if (!Object.hasOwn(process.env, text))
    throw new InvalidArgumentError('It is not set here; write NAME=VALUE.')
  return { ...earlier, [text]: process.env[text] ?? '' }
}

/** A name that is given twice takes the values of both. */
function collectLabel(
  text: string,
  earlier: Record<string, string[]> = {},
): Record<string, string[]> {
  const [name, list] = parsePair(text)
  const values = list.split(',').map((value) => value.trim())
  return { ...earlier, [name]: [...(new Map(Object.entries(earlier)).get(name) ?? []), ...values] }
}

function collectOutput(text: string, earlier?: string[]): string[] {
  const path = posix.normalize(text)
  if (isAbsolute(path) || path.split('/')[0] === '..') {
    throw new InvalidArgumentError("Give a path within the task's directory, such as results.")
  }
  return collect(path, earlier)
}
