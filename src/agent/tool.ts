import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { type Account, asAccount } from './accounts.ts'

const COMPLAINT_LENGTH = 800

interface Tool {
  child: ChildProcessWithoutNullStreams
  /** What it said if it failed; undefined if it succeeded. */
  failure: Promise<string | undefined>
}

/** Runs one of the agent's own helpers with no more than a task's rights. */
export function runTool(
  account: Account,
  command: string[],
  env: Record<string, string> = { PATH: process.env.PATH ?? '' },
): Tool {
  const { program, args, options } = asAccount(account, { command, env })
  const child = spawn(program, args, { ...options, cwd: '/' })
  let said = ''
  child.stderr.on('data', (data) => {
    said = `${said}${data}`.slice(0, COMPLAINT_LENGTH)
  })
  const failure = new Promise<string | undefined>((resolve) => {
    child.on('error', ({ message }) => resolve(message))
    child.on('close', (code, signal) => {
      const complaint = said.trim().replaceAll('\n', '; ') || `ended with ${code ?? signal}`
      resolve(code === 0 ? undefined : complaint)
    })
  })
  return { child, failure }
}
