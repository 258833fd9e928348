import { appendFileSync, readFileSync } from 'node:fs'
import type { ContainerReport } from '../protocol/nodes.ts'
import type { Resources } from '../protocol/scalars.ts'
import type { Account } from './accounts.ts'
import type { ProcessIdentity } from './processes.ts'

/** The keeper's part of a record. */
export interface Outcome {
  pid?: number | undefined
  /** Why `cwd` could not be entered. */
  cwdErrno?: number | undefined
  /** Why it could not be started. */
  failure?: { errno?: number | undefined; message?: string } | undefined
  exitCode?: number | undefined
  /** Its process group had other members when it ended. */
  hasLeftovers?: boolean | undefined
}

/**
 * All that a later agent needs to take a task over. On disk it is lines of JSON that each set some
 * fields, since the agent and the keeper both append to it. It never holds the environment.
 */
export interface TaskRecord extends Outcome {
  id: string
  app: string
  resources: Resources
  softMemory?: boolean | undefined
  devices?: string[] | undefined
  outputs?: string[] | undefined
  /** Its directory holds only a copy of what the submitter has. */
  isDisposable?: boolean
  cwd?: string | undefined
  program?: string | undefined
  account?: Account
  ports?: Record<string, number> | undefined
  /** Set just before the keeper is asked to start it. */
  keeper?: ProcessIdentity
  /** What the agent has to tell the submitter. */
  notices?: string
  warnedUntilMs?: number
  killAtMs?: number
  /** Why it ended, where the agent knows better than the exit status. */
  verdict?: Pick<ContainerReport, 'reason' | 'detail'>
}

export function appendRecord(path: string, fields: Partial<TaskRecord>): void {
  appendFileSync(path, `${JSON.stringify(fields)}\n`)
}

/** Empty if the file is gone. A line that a power cut left unfinished is skipped. */
export function readRecord(path: string): Partial<TaskRecord> {
  const record = {}
  try {
    for (const line of readFileSync(path, 'utf8').split('\n')) {
      if (line.startsWith('{') && line.endsWith('}')) Object.assign(record, JSON.parse(line))
    }
  } catch {
    // What could be read stands.
  }
  return record
}
