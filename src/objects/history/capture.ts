import { type ChunkKind, Chunks } from './chunks.ts'

export type Row = [table: string, values: SqlStorageValue[]]

const AUDIT_PAGE_ROWS = 100

/**
 * The stored history as it is now, to be read slowly while the cluster goes on. What may be written
 * again is read at once; the rest can only be pruned, and is read when its turn comes.
 */
export function captureRows(sql: SqlStorage, firstOpenDay: number): Iterable<Row> {
  const kinds: ChunkKind[] = ['state', 'usage', 'events', 'apps', 'seconds', 'minutes', 'hours']
  const readers = kinds.flatMap((kind) => {
    const chunks = new Chunks(sql, kind)
    return chunks.list().map(({ key }) => {
      const mayChange = kind === 'state' || (kind === 'usage' && key >= firstOpenDay)
      const rows = mayChange ? chunks.rows(key) : undefined
      return () => rows ?? chunks.rows(key)
    })
  })
  const { last } = sql
    .exec<{ last: number }>('SELECT coalesce(max(id), 0) AS last FROM audit')
    .one()
  return (function* (): Generator<Row> {
    for (const read of readers) for (const values of read()) yield ['history_chunks', values]
    for (const values of auditRows(sql, last)) yield ['audit', values]
  })()
}

function* auditRows(sql: SqlStorage, last: number): Generator<SqlStorageValue[]> {
  const query = 'SELECT * FROM audit WHERE id > ? AND id <= ? ORDER BY id LIMIT ?'
  for (let after: SqlStorageValue | undefined = 0; after !== undefined; ) {
    const rows: SqlStorageValue[][] = [...sql.exec(query, after, last, AUDIT_PAGE_ROWS).raw()]
    yield* rows
    after = rows.at(-1)?.[0]
  }
}
