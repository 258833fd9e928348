import { type Command, InvalidArgumentError, Option } from 'commander'
import { toAmount, toMs } from '../protocol/units.ts'

export interface CommonOptions {
  cluster?: string
  json?: boolean
}

export function clusterOption(): Option {
  return new Option('-c, --cluster <name>', 'use this cluster, not that of the login')
}

export function jsonOption(): Option {
  return new Option('--json', 'print JSON')
}

/** Adds `--cluster` and `--json`. */
export function withCommonOptions(command: Command): Command {
  return command.addOption(clusterOption()).addOption(jsonOption())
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

/** For a repeated `NAME=VALUE` flag. */
export function collectPairs(
  text: string,
  earlier: Record<string, string> = {},
): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? []
  if (name === undefined || value === undefined)
    throw new InvalidArgumentError('Write it as NAME=VALUE.')
  return { ...earlier, [name]: value }
}
