import { Argument, type Command, InvalidArgumentError, Option } from 'commander'
import { toAmount, toMs } from '../protocol/units.ts'

export interface CommonOptions {
  cluster?: string
  json?: boolean
}

export function clusterOption(): Option {
  return new Option('-c, --cluster <name>', 'use this cluster, not that of the login')
}

export function withJsonOption(command: Command): Command {
  return command.option('--json', 'print JSON')
}

/** Adds `--cluster` and `--json`. */
export function withCommonOptions(command: Command): Command {
  return withJsonOption(command.addOption(clusterOption()))
}

/** For `command.addHelpText('after', examples(…))`. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`
}

export function parseInteger(text: string): number {
  if (!/^[+-]?\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.')
  return Number(text)
}

export function parseDuration(text: string): string {
  if (Number.isNaN(toMs(text))) {
    throw new InvalidArgumentError('Give a number with a unit, such as 30s, 45m, 1h30m or 7d.')
  }
  return text
}

/** A parser for one resource's flag: `parseQuantity('memory')`. */
export function parseQuantity(resource: string): (text: string) => string {
  return (text) => {
    if (!Number.isNaN(toAmount(resource, text))) return text
    const hint = resource === 'memory' ? 'a size such as 512M or 4G' : 'a number such as 2 or 0.5'
    throw new InvalidArgumentError(`Give ${hint}.`)
  }
}

/** For a flag that may be repeated. */
export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text]
}

/** For a flag that may be repeated, or given a list with commas. */
export function collectList(text: string, earlier: string[] = []): string[] {
  return [
    ...earlier,
    ...text
      .split(',')
      .map((item) => item.trim())
      .filter(Boolean),
  ]
}

export function parsePair(text: string): [name: string, value: string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? []
  if (name === undefined || value === undefined)
    throw new InvalidArgumentError('Write it as NAME=VALUE.')
  return [name, value]
}

/** For a repeated `NAME=VALUE` flag. */
export function collectPairs(
  text: string,
  earlier: Record<string, string> = {},
): Record<string, string> {
  const [name, value] = parsePair(text)
  return { ...earlier, [name]: value }
}

export function parseCount(text: string): number {
  const count = parseInteger(text)
  if (count < 1) throw new InvalidArgumentError('Give 1 or more.')
  return count
}

/** `12` is short for `app-12`. */
export function parseAppId(text: string): string {
  return /^\d+$/.test(text) ? `app-${text}` : text
}

export function collectAppIds(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...collectList(text).map(parseAppId)]
}

const APP_HELP = 'such as app-12, or 12'

export function appArgument(): Argument {
  return new Argument('<app>', APP_HELP).argParser(parseAppId)
}

export function appsArgument(): Argument {
  return new Argument('<app...>', APP_HELP).argParser(collectAppIds)
}

/** A moment as epoch milliseconds, from a span before now (`7d`) or a date in ISO form. */
export function parseMoment(text: string): number {
  const isDate =
    /^\d{4}-\d\d-\d\d/.test(text) &&
    new Date(text.slice(0, 10)).getUTCDate() === Number(text.slice(8, 10))
  const atMs = isDate ? Date.parse(text) : Date.now() - toMs(text)
  if (Number.isNaN(atMs)) {
    throw new InvalidArgumentError('Give a span such as 7d, or a date such as 2027-01-31.')
  }
  return atMs
}

export interface ResourceOptions {
  cpu?: string
  memory?: string
  gpu?: string
  resource?: Record<string, string>
}

export function withResourceOptions(command: Command): Command {
  return command
    .option('--cpu <count>', 'CPUs, such as 4 or 0.5', parseQuantity('cpu'))
    .option('-m, --memory <size>', 'memory, such as 512M or 16G', parseQuantity('memory'))
    .option('--gpu <count>', 'GPUs, such as 2 or 0.5', parseQuantity('gpu'))
    .option('--resource <name=amount>', 'any other resource; repeatable', collectPairs)
}

/** The resources that were named; undefined if none was. */
export function resourcesOf({
  cpu,
  memory,
  gpu,
  resource,
}: ResourceOptions): Record<string, string> | undefined {
  const resources = {
    ...resource,
    ...(cpu && { cpu }),
    ...(memory && { memory }),
    ...(gpu && { gpu }),
  }
  return Object.keys(resources).length > 0 ? resources : undefined
}

/** Gives a function that adds a subcommand with these options. The first is the default. */
export function subcommandsOf(
  parent: Command,
  withOptions: (command: Command) => Command,
): (usage: string, summary: string) => Command {
  return (usage, summary) => {
    const isDefault = parent.commands.length === 0
    const command = parent.command(usage, { isDefault })
    if (isDefault) {
      // A mistyped subcommand arrives here as an argument.
      command.allowExcessArguments().hook('preAction', () => {
        const [word] = command.args.slice(command.registeredArguments.length)
        const names = parent.commands.map((sibling) => sibling.name()).join(', ')
        if (word !== undefined)
          throw new Error(`"heddle ${parent.name()}" takes one of ${names}, and not "${word}"`)
      })
    }
    return withOptions(command.description(isDefault ? `${summary} (the default)` : summary))
  }
}
