import type { AuditEntry, AuditQuery } from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import type { List } from '../../protocol/scalars.ts'
import { selectPage } from '../page.ts'

type Row = { key: number; entry: string }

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

  list(query: AuditQuery): List<AuditEntry> {
    const { cursor = Number.MAX_SAFE_INTEGER, by = null, target = null } = query
    const select = `SELECT id key, entry FROM audit WHERE id < ?1
      AND (?2 IS NULL OR entry ->> 'by' = ?2) AND (?3 IS NULL OR entry ->> 'target' = ?3)
      ORDER BY id DESC`
    const describe = ({ key, entry }: Row): AuditEntry => ({
      id: String(key),
      ...JSON.parse(entry),
    })
    return selectPage(this.#sql, query, [select, Number(cursor), by, target], describe)
  }
}
