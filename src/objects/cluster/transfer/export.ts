import { type Fact, snapshot } from '../../../core/index.ts'
import { LIMITS } from '../../../protocol/limits.ts'
import type { Caller } from '../../../protocol/tokens.ts'
import { takeStep } from '../../stream.ts'
import type { Host } from '../host.ts'
import { FORMAT } from '../storage/meta.ts'
import { checksum } from '../storage/text-table.ts'
import { Timer } from '../timer.ts'
import { type Head, type Line, PLAIN_TABLES, toCell } from './lines.ts'

const PAGE_ROWS = 100

/** Each holds a copy of the state in memory, so a cluster's new export stops its last. */
const running = new WeakMap<Host, (reason: Error) => void>()

/** The cluster as of now, while it goes on serving. */
export function exportCluster(host: Host, caller: Caller): ReadableStream<Uint8Array> {
  running.get(host)?.(new Error('a newer export began'))
  let texts: Generator<string> | undefined = withChecksum(capture(host))
  let controller: ReadableByteStreamController
  const stall = new Timer(() => stop(new Error('the export was not read')))
  const stop = (reason?: Error): void => {
    if (!texts) return
    texts = undefined
    stall.stop()
    host.store.keepsAllUntilMs = 0
    if (reason) controller.error(reason)
  }
  const renew = (): void => {
    host.store.keepsAllUntilMs = Date.now() + LIMITS.transferStallMs
    stall.stop()
    stall.by(host.store.keepsAllUntilMs)
  }
  running.set(host, stop)
  renew()
  return new ReadableStream({
    type: 'bytes',
    start: (given) => {
      controller = given
    },
    pull: async () => {
      await scheduler.wait(0)
      const refusal = host.isDiscarded ? new Error('the cluster restarted') : host.refusalOf(caller)
      if (refusal || !texts) return stop(refusal)
      const text = takeStep(texts)
      if (text) {
        renew()
        return controller.enqueue(new TextEncoder().encode(text))
      }
      stop()
      controller.close()
      controller.byobRequest?.respond(0)
    },
    cancel: () => stop(),
  })
}

function capture(host: Host): Iterable<Head | Line> {
  host.commit()
  const commit = host.store.log.lastCommit
  host.history.save(commit)
  const head: Head = { heddle: 'export', format: FORMAT, commit }
  return linesOf(host, head, snapshot(host.cluster), host.history.captureRows())
}

function* linesOf(
  { sql, store }: Host,
  head: Head,
  chunks: Iterable<Fact[]>,
  historyRows: Iterable<[table: string, row: SqlStorageValue[]]>,
): Generator<Head | Line> {
  yield head
  for (const facts of chunks) yield { facts }
  for (const row of store.launches.rows()) yield { table: 'launches', row }
  for (const [table, key] of Object.entries(PLAIN_TABLES)) {
    for (const row of rowsOf(sql, table, key)) yield { table, row: row.map(toCell) }
  }
  for (const [table, row] of historyRows) yield { table, row: row.map(toCell) }
}

/** No cursor stays open between rows. */
function* rowsOf(sql: SqlStorage, table: string, key: string[]): Generator<SqlStorageValue[]> {
  const query = `SELECT * FROM ${table} WHERE (${key}) > (${key.map(() => '?')}) ORDER BY ${key} LIMIT ${PAGE_ROWS}`
  for (let after: SqlStorageValue[] | undefined = key.map(() => ''); after; ) {
    const rows: SqlStorageValue[][] = [...sql.exec(query, ...after).raw()]
    yield* rows
    after = rows[PAGE_ROWS - 1]?.slice(0, key.length)
  }
}

function* withChecksum(lines: Iterable<Head | Line>): Generator<string> {
  let sum = checksum('')
  for (const line of lines) {
    const text = JSON.stringify(line)
    sum = checksum(text, sum)
    yield `${text}\n`
  }
  yield `${JSON.stringify({ checksum: sum } satisfies Line)}\n`
}
