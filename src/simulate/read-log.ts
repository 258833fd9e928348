import { HOW_TO_EXPORT, isSacct, readSacct } from './sacct.ts'
import { readSwf } from './swf.ts'
import type { Workload } from './workload.ts'

/** Enough for a long header and some jobs. */
const HEAD_CHARACTERS = 2 ** 16

function readEither(text: string, columns: string[] | undefined): Workload {
  const lines = text.split(/\r\n?|\n/)
  const isSlurm = columns !== undefined || isSacct(lines)
  const workload = isSlurm ? readSacct(lines, columns) : readSwf(lines)
  if (workload.tasks.length > 0) return workload
  const [commonest] = workload.skipped.list()
  if (commonest === undefined) throw new Error('it has no jobs')
  const mend = isSlurm
    ? HOW_TO_EXPORT
    : 'give a Standard Workload Format log, or the output of sacct --parsable2'
  throw new Error(`no row can be used (${commonest.first}: ${commonest.reason}); ${mend}`)
}

/** A Standard Workload Format log or a sacct export, whichever the text is. */
export function readLog(file: { name: string; text: string }, columns?: string[]): Workload {
  try {
    return readEither(file.text, columns)
  } catch (error) {
    throw new Error(`${file.name}: ${(error as Error).message}`)
  }
}

/** Whether a job can be read from the start of the text. */
export function isLog(text: string): boolean {
  try {
    return readEither(text.slice(0, HEAD_CHARACTERS), undefined).tasks.length > 0
  } catch {
    return false
  }
}
