import { createInterface } from 'node:readline'

/** One line from standard input; empty if there is none. A terminal does not show a secret. */
export async function readLine(prompt: string, { isSecret = false } = {}): Promise<string> {
  const terminal = process.stdin.isTTY === true
  if (terminal) process.stderr.write(prompt)
  const lines = createInterface({ input: process.stdin, terminal: terminal && isSecret })
  const { value = '' } = await lines[Symbol.asyncIterator]().next()
  lines.close()
  if (terminal && isSecret) process.stderr.write('\n')
  return value.trim()
}

/** Goes on only if `--yes` was given or the name is typed again. */
export async function confirmDeletion(
  kind: string,
  name: string,
  { yes }: { yes?: boolean },
): Promise<void> {
  if (yes) return
  const warning = `${kind} ${name} will be deleted for good, with all its apps, history and logs`
  if (!process.stdin.isTTY) throw new Error(`${warning}: add --yes to go on`)
  const typed = await readLine(`The ${warning}. Type its name to go on: `)
  if (typed !== name) throw new Error('nothing was deleted')
}
