import type { AuditEntry, AuditQuery } from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { List } from '../../protocol/scalars.ts'

const DEFAULT_PAGE_ITEMS = 100

/** Who changed what. Entries are rare, and each is written with the change that it tells of. */
export class AuditTrail {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec('CREATE TABLE IF NOT EXISTS audit (id INTEGER PRIMARY KEY, entry TEXT NOT NULL)')
  }

  record(entry: Omit<AuditEntry, 'id'>): void {
    const { detail } = entry
    const isLong = detail !== undefined && detail.length > LIMITS.auditDetailLength
    const kept = isLong ? `${detail.slice(0, LIMITS.auditDetailLength - 1)}…` : detail
    const { id } = this.#sql
      .exec<{ id: number }>(
        'INSERT INTO audit (entry) VALUES (?) RETURNING id',
        JSON.stringify({ ...entry, detail: kept }),
      )
      .one()
    this.#sql.exec('DELETE FROM audit WHERE id <= ?', id - LIMITS.auditEntries)
  }

  list({ cursor, by, target, limit = DEFAULT_PAGE_ITEMS }: AuditQuery): List<AuditEntry> {
    const rows = this.#sql
      .exec<{ id: number; entry: string }>(
        `SELECT id, entry FROM audit WHERE id < ?1
           AND (?2 IS NULL OR json_extract(entry, '$.by') = ?2)
           AND (?3 IS NULL OR json_extract(entry, '$.target') = ?3)
         ORDER BY id DESC LIMIT ?4`,
        Number(cursor ?? Number.MAX_SAFE_INTEGER),
        by ?? null,
        target ?? null,
        limit + 1,
      )
      .toArray()
    const items: AuditEntry[] = rows
      .slice(0, limit)
      .map(({ id, entry }) => ({ id: String(id), ...JSON.parse(entry) }))
    return { items, next: rows.length > limit ? (items.at(-1)?.id ?? null) : null }
  }
}
