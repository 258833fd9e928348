import Papa from 'papaparse'
import type { Resources } from '../protocol/scalars.ts'
import { toAmount } from '../protocol/units.ts'
import { LogBook, type Row, unquote } from './log.ts'
import type { Workload } from './workload.ts'

// Slurm's `sacct --parsable2`. It quotes nothing, so a "|" in a job's name makes an extra field.

/** What Open XDMoD has sacct export, with no header. Its older versions leave out QOS. */
const XDMOD_COLUMNS = (
  'JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,' +
  'Elapsed,ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName'
).split(',')
export const HOW_TO_EXPORT =
  'export it with: sacct --allusers --allocations --parsable2 ' +
  '--format=JobID,User,Account,Partition,Submit,Eligible,Start,End,NNodes,AllocTRES,Timelimit'
const FREE_TEXT = ['jobname', 'comment', 'constraints', 'workdir', 'submitline', 'admincomment']
const NEEDED = [
  ['JobID', 'JobIDRaw'],
  ['Submit'],
  ['Start'],
  ['End', 'Elapsed', 'ElapsedRaw'],
  ['AllocTRES', 'AllocCPUS', 'NCPUS', 'ReqTRES', 'ReqCPUS'],
]
/** A title may stand above the header. */
const HEADER_WITHIN_LINES = 20
/** Slurm has marked memory that is for each CPU by setting this bit, and sacct has shown it. */
const PER_CPU_FLAG = 2 ** 31

/** The first of these columns that has a value. */
type Read = (...columns: string[]) => string | undefined

function findHeader(lines: string[]): number {
  const isHeader = (line: string): boolean =>
    /(^|[|,;\t])[\s"]*(jobid(raw)?|submit|start)[\s"]*[|,;\t]/i.test(line)
  return lines.slice(0, HEADER_WITHIN_LINES).findIndex(isHeader)
}

export function isSacct(lines: string[]): boolean {
  const hasDate = (line: string): boolean => /^[^;#].*[|,;\t][\s"]*\d{4}-\d\d-\d\d[T ]\d/.test(line)
  return findHeader(lines) >= 0 || lines.slice(0, HEADER_WITHIN_LINES).some(hasDate)
}

/** Undefined if it has not come yet, and NaN if it cannot be read. With no zone it counts as UTC. */
function readTime(text: string | undefined): number | undefined {
  if (text === undefined || /^(unknown|none)$/i.test(text)) return undefined
  if (/^\d{9,10}$/.test(text)) return Number(text) * 1000
  const [, day, time, zone = 'Z'] =
    /^(\d{4}[-/]\d\d[-/]\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?$/i.exec(text) ??
    []
  return day === undefined ? Number.NaN : Date.parse(`${day.replaceAll('/', '-')}T${time}${zone}`)
}

/** `[[days-]hours:]minutes:seconds`, or else a count of `unitMs` in the column's raw twin. */
function readSpan(read: Read, column: string, unitMs: number): number | undefined {
  const [, days = 0, hours = 0, minutes, seconds] =
    /^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$/.exec(read(column) ?? '') ?? []
  const raw = Number(read(`${column}raw`))
  if (minutes === undefined) return raw >= 0 ? raw * unitMs : undefined
  return (
    ((Number(days) * 24 + Number(hours)) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1000
  )
}

/** Without `--noconvert`, sacct writes 2048 as `2K`. */
function readCount(text: string | undefined): number {
  return /^[\d.]+k$/i.test(text ?? '')
    ? Math.round(Number.parseFloat(`${text}`) * 1024)
    : Number(text)
}

function readSize(read: Read): { resources: Resources; members: number } | string {
  const tres = (name: string): string | undefined =>
    new RegExp(`(?:^|,)${name}=([^,]+)`, 'i').exec(read('alloctres', 'reqtres') ?? '')?.[1]
  const cpus = readCount(read('alloccpus', 'ncpus') ?? tres('cpu') ?? read('reqcpus'))
  const members = readCount(read('nnodes', 'allocnodes') ?? tres('node') ?? '1')
  if (!(cpus > 0)) return 'its CPU count is unknown'
  if (!(members > 0) || !Number.isInteger(members)) return 'its node count is unknown'
  const [, amount = '', per = ''] =
    /^(.*?)([nc]?)\??$/i.exec(tres('mem') ?? read('reqmem') ?? '0') ?? []
  const mib = toAmount('memory', amount)
  const times = mib >= PER_CPU_FLAG || /c/i.test(per) ? cpus : /n/i.test(per) ? members : 1
  const memory = Math.ceil(((mib % PER_CPU_FLAG) * times) / members)
  const gpu = Math.ceil(readCount(tres('gres/gpu') ?? tres('gres/gpu:[^=,]+') ?? '0') / members)
  if (!(memory >= 0 && gpu >= 0)) return 'its memory or GPU count cannot be read'
  // Slurm does not say how it split an uneven count, so each node gets the mean.
  const cpu = Math.floor((cpus * 1000) / members) / 1000
  return { resources: { cpu, ...(memory > 0 && { memory }), ...(gpu > 0 && { gpu }) }, members }
}

function readJob(read: Read): Row {
  const id = read('jobid', 'jobidraw') ?? ''
  if (/^\d[\d_+]*\.\w+$/.test(id)) return 'it is a step of a job, not a job'
  if (!/^\d+([_+]\S+)?$/.test(id)) return 'its JobID is not one'
  const times = ['submit', 'eligible', 'start', 'end'].map((column) => readTime(read(column)))
  if (times.some(Number.isNaN)) return 'a time is not written as 2027-01-31T14:05:09'
  const [submitMs, eligibleMs = 0, startedAtMs, endMs] = times
  if (startedAtMs === undefined || /^none assigned$/i.test(read('nodelist') ?? '')) {
    return 'it never started'
  }
  // Elapsed holds across a change of the clocks, and for a job that still runs.
  const runMs = readSpan(read, 'elapsed', 1000) ?? (endMs ?? Number.NaN) - startedAtMs
  if (runMs === 0 && /^cancelled/i.test(read('state') ?? '')) return 'it never started'
  if (Number.isNaN(runMs)) return 'it has not ended'
  if (submitMs === undefined || runMs < 0) return 'its times are missing or out of order'
  const size = readSize(read)
  if (typeof size === 'string') return size
  return {
    key: `${id} ${startedAtMs} ${read('cluster')}`,
    name: id,
    user: read('user', 'uid') ?? 'unknown',
    group: read('account', 'group'),
    queue: read('partition'),
    // Until it is eligible, a job is held or waits for another, and not for the scheduler.
    askedAtMs: Math.min(Math.max(submitMs, eligibleMs), startedAtMs),
    startedAtMs,
    runMs,
    limitMs: readSpan(read, 'timelimit', 60_000) || undefined,
    ...size,
    isDivisible: false,
  }
}

function readRow(fields: string[], columns: Map<string, number>, width: number): Row {
  const readFrom = (values: string[]): Row =>
    readJob((...names) => names.map((name) => values[columns.get(name) ?? -1]).find(Boolean))
  const extra = fields.length - width
  if (extra < 0) return 'the row has too few fields'
  if (extra === 0) return readFrom(fields)
  // The surplus belongs to some column of free text, or is a mark at the end of the row.
  const places = FREE_TEXT.flatMap((name) => columns.get(name) ?? [])
  if (fields.slice(width).join('') === '') places.push(width)
  const rows = places.map((place) => readFrom(fields.toSpliced(place, extra)))
  const jobs = rows.filter((row) => typeof row !== 'string')
  const meanings = jobs.length > 0 ? jobs : rows
  const isClear = new Set(meanings.map((row) => JSON.stringify(row))).size === 1
  return isClear ? (meanings[0] as Row) : 'the row has too many fields'
}

function splitterFor(sample: string): (line: string) => string[] {
  const count = (mark: string): number => sample.split(mark).length
  const delimiter = ['|', '\t', ';'].find((mark) => count(mark) > 3) ?? ','
  return (line) =>
    (delimiter === '|'
      ? line.split('|')
      : (Papa.parse<string[]>(line, { delimiter }).data[0] ?? [])
    ).map(unquote)
}

function headerless(width: number): string[] {
  if (width >= XDMOD_COLUMNS.length) return XDMOD_COLUMNS
  if (width === XDMOD_COLUMNS.length - 1) return XDMOD_COLUMNS.filter((name) => name !== 'QOS')
  throw new Error("it has no header: give sacct's --format list as --columns")
}

/** `named` are the columns of an export that has no header. */
export function readSacct(lines: string[], named?: string[]): Workload {
  const headerAt = findHeader(lines)
  const sample = lines[headerAt] ?? lines.find((line) => /\d:\d\d|\d{9}/.test(line)) ?? ''
  const split = splitterFor(sample)
  const names = headerAt >= 0 ? split(sample) : (named ?? headerless(split(sample).length))
  // A format list may give widths, as in JobName%30, and people write "Job ID".
  const columns = new Map(names.map((name, i) => [name.toLowerCase().replace(/%.*|[ _]/g, ''), i]))
  const width = names.findLastIndex(Boolean) + 1
  for (const choices of NEEDED) {
    if (choices.some((name) => columns.has(name.toLowerCase()))) continue
    throw new Error(`it has no column ${choices.join(' or ')}; ${HOW_TO_EXPORT}`)
  }
  const book = new LogBook()
  for (const [index, line] of lines.entries()) {
    if (index <= headerAt || line === lines[headerAt] || !/\w/.test(line)) continue
    book.add(readRow(split(line), columns, width), index + 1)
  }
  return book.close()
}
