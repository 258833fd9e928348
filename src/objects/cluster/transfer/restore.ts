import {
  type Cluster,
  check,
  createCluster,
  estimateBytes,
  finishRecovery,
  replay,
} from '../../../core/index.ts'
import { LIMITS } from '../../../protocol/limits.ts'
import { Refusal } from '../../../protocol/problems.ts'
import type { Amounts } from '../../access/shares.ts'
import { HISTORY_TABLES, History } from '../../history/index.ts'
import { Launches } from '../storage/launches.ts'
import { FORMAT, tooNew } from '../storage/meta.ts'
import { createTables } from '../storage/store.ts'
import { checksum } from '../storage/text-table.ts'
import { usageOf } from '../usage.ts'
import { type BodyReader, fromCell, Head, Line, PLAIN_TABLES, readLines } from './lines.ts'

const TABLES: string[] = [...Object.keys(PLAIN_TABLES), ...HISTORY_TABLES]
/** A full cluster still grants what was asked for, so it may be somewhat past its limit. */
const MOST_STATE_BYTES = 1.25 * LIMITS.stateBytes

export interface Staged extends Head {
  chunks: number
  usage: Amounts
}

/** Writes an export into fresh tables, and proves on a trial cluster that it recovers. */
export async function stageExport(
  sql: SqlStorage,
  body: BodyReader,
  signal: AbortSignal,
): Promise<Staged> {
  const lines = readLines(body)
  const { value: headText = '' } = await lines.next()
  const head = readHead(headText)
  signal.throwIfAborted()
  const snapshot = createTables(sql)
  new History(sql)
  const trial = createCluster()
  let sum = checksum(headText)
  let chunks = 0
  let number = 1
  for await (const text of lines) {
    signal.throwIfAborted()
    const line = atLine(++number, () => Line.parse(JSON.parse(text)))
    if ('checksum' in line) {
      if (line.checksum !== sum) throw unusable('it fails its checksum, so it was changed')
      if (!(await lines.next()).done) throw unusable(`it goes on past its end, at line ${number}`)
      return { ...head, chunks, usage: atLine(number, () => finishTrial(trial)) }
    }
    sum = checksum(text, sum)
    if ('table' in line) {
      atLine(number, () => insertRow(sql, line.table, line.row.map(fromCell)))
      continue
    }
    atLine(number, () => replay(trial, line.facts, 0))
    if (estimateBytes(trial) > MOST_STATE_BYTES)
      throw new Refusal('tooLarge', 'the export holds more than a cluster can')
    snapshot.append(JSON.stringify(line.facts))
    chunks++
  }
  throw unusable(`it is cut short after line ${number}`)
}

function readHead(text: string): Head {
  let head: Head
  try {
    head = Head.parse(JSON.parse(text))
  } catch {
    throw new Refusal(
      'malformed',
      'the body is not an export: send what GET /export gave, as it is',
    )
  }
  if (head.format <= FORMAT) return head
  throw new Refusal('malformed', `the export cannot be restored: ${tooNew(head.format)}`)
}

function insertRow(sql: SqlStorage, table: string, row: SqlStorageValue[]): void {
  if (table === 'launches') new Launches(sql).insert(row)
  else if (!TABLES.includes(table)) throw new Error('unknown table')
  else sql.exec(`INSERT INTO ${table} VALUES (${row.map(() => '?')})`, ...row)
}

function finishTrial(trial: Cluster): Amounts {
  finishRecovery(trial)
  const [violation] = check(trial).violations
  if (violation) throw unusable(`its state is not sound (${violation})`)
  return usageOf(trial)
}

function atLine<T>(number: number, work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw error instanceof Refusal ? error : unusable(`line ${number} is damaged or cut short`)
  }
}

function unusable(cause: string): Refusal {
  return new Refusal('malformed', `the export cannot be restored: ${cause}; export again`)
}
