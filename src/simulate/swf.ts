import { LogBook, type Row, unquote } from './log.ts'
import type { Workload } from './workload.ts'

// The Standard Workload Format of the Parallel Workloads Archive: a job a line, -1 for unknown.

const FIELD_COUNT = 18
const LAST_START_SECONDS = 8e9
/** These statuses mark one part of a job that was swapped out; another line sums the parts. */
const PARTIAL_STATUSES = [2, 3, 4]

type Fields = [number, number, number, number, number, ...number[]]

interface Header {
  startMs: number
  MaxProcs?: number
  MaxNodes?: number
  queueNames: Map<number, string>
}

function readComment(comment: string, header: Header): void {
  const [, key, digits, word] =
    /^\W*(\w+):\s*(\d+)[ \t]*([A-Za-z][\w-]{0,255})?/.exec(comment) ?? []
  const value = Number(digits)
  if (key === 'UnixStartTime' && value < LAST_START_SECONDS) header.startMs = value * 1000
  if (key === 'MaxProcs' || key === 'MaxNodes') header[key] = value
  if (key === 'Queue' && word !== undefined) header.queueNames.set(value, word)
}

function fieldsOf(line: string): string[] {
  // Where spaces part the fields, a comma is part of a number, and the row is refused for it.
  const spaced = line.split(/\s+/)
  if (spaced.length === FIELD_COUNT && !/["|,;]/.test(line)) return spaced
  const parted = line.split(/[;|]/.test(line) ? /[;|]/ : ',')
  const fields = (parted.length >= FIELD_COUNT ? parted : spaced).map(unquote)
  while (fields.at(-1) === '') fields.pop()
  return fields
}

function readJob(line: string, header: Header): Row {
  const texts = fieldsOf(line)
  if (texts.length !== FIELD_COUNT) return `the line does not have ${FIELD_COUNT} fields`
  const fields = texts.map((text) => (text === '' ? -1 : Number(text))) as Fields
  const bad = fields.findIndex((value) => !Number.isFinite(value))
  if (bad >= 0) return `field ${bad + 1} is not a number such as 12 or 0.5`
  const [job, submit, wait, run, given, , usedKb = -1, asked = -1, limit = -1, ...rest] = fields
  const [askedKb = -1, status = -1, user = -1, group = -1, , queue = -1] = rest
  const processors = given > 0 ? given : asked
  if (PARTIAL_STATUSES.includes(status)) return 'it is a part of a job, not a whole one'
  if (submit < 0 || submit > LAST_START_SECONDS) return 'its submit time is unknown'
  if (run < 0) return 'its run time is unknown'
  if (processors < 1 || !Number.isInteger(processors)) return 'its processor count is unknown'
  const askedAtMs = header.startMs + Math.round(submit * 1000)
  const memoryKb = askedKb > 0 ? askedKb : usedKb
  return {
    key: `${job} ${submit}`,
    name: `${job}`,
    user: user < 0 ? 'unknown' : `${user}`,
    group: group < 0 ? undefined : `${group}`,
    queue: queue < 0 ? undefined : (header.queueNames.get(queue) ?? `${queue}`),
    askedAtMs,
    startedAtMs:
      wait < 0 || wait > LAST_START_SECONDS ? undefined : askedAtMs + Math.round(wait * 1000),
    runMs: Math.round(run * 1000),
    limitMs: limit > 0 ? Math.ceil(limit * 1000) : undefined,
    resources: memoryKb > 0 ? { cpu: 1, memory: Math.ceil(memoryKb / 1024) } : { cpu: 1 },
    members: processors,
    isDivisible: true,
  }
}

export function readSwf(lines: string[]): Workload {
  const header: Header = { startMs: 0, queueNames: new Map() }
  const book = new LogBook()
  for (const [index, text] of lines.entries()) {
    const line = text.trim()
    if (/^"?[;#]/.test(line)) readComment(line, header)
    else if (/\w/.test(line)) book.add(readJob(line, header), index + 1)
  }
  const cpu = header.MaxProcs || header.MaxNodes
  return book.close(cpu ? { cpu } : undefined)
}
