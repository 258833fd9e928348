import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import type { TokenView } from '../../protocol/tenants.ts'
import { selectPage } from '../page.ts'

type Row = { key: number; view: string }

/** The tenant's listed tokens. Their secrets are stored nowhere. */
export class TokenTable {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec(`CREATE TABLE IF NOT EXISTS tokens (
      serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, role TEXT NOT NULL, user TEXT NOT NULL,
      expires_at INTEGER, revoked INTEGER NOT NULL DEFAULT 0, view TEXT NOT NULL)`)
  }

  dropExpired(nowMs: number): void {
    this.#sql.exec('DELETE FROM tokens WHERE expires_at <= ?', nowMs)
  }

  refuseIfFull(): void {
    const { count } = this.#sql.exec<{ count: number }>('SELECT count(*) count FROM tokens').one()
    if (count < LIMITS.tokensPerTenant) return
    const detail = `the tenant has ${count} tokens, which is the limit: revoke some`
    throw new Refusal('quotaExceeded', detail)
  }

  add(serial: number, view: TokenView): void {
    this.#sql.exec(
      'INSERT INTO tokens (serial, id, role, user, expires_at, view) VALUES (?, ?, ?, ?, ?, ?)',
      serial,
      view.id,
      view.role,
      view.user,
      view.expiresAt ?? null,
      JSON.stringify(view),
    )
  }

  /** The row stays until every cluster has heard, so a revocation that failed can be repeated. */
  revoke(id: string): boolean {
    return this.#sql.exec('UPDATE tokens SET revoked = 1 WHERE id = ?', id).rowsWritten > 0
  }

  revokeAdmins(): void {
    this.#sql.exec("UPDATE tokens SET revoked = 1 WHERE role = 'admin'")
  }

  dropRevoked(): void {
    this.#sql.exec('DELETE FROM tokens WHERE revoked')
  }

  liveSerials(): number[] {
    const rows = this.#sql.exec<{ serial: number }>('SELECT serial FROM tokens WHERE NOT revoked')
    return Array.from(rows, ({ serial }) => serial)
  }

  list(query: PageQuery): List<TokenView> {
    const select = 'SELECT serial key, view FROM tokens WHERE serial > ? ORDER BY serial'
    const describe = ({ view }: Row): TokenView => JSON.parse(view)
    return selectPage(this.#sql, query, [select, Number(query.cursor ?? 0)], describe)
  }
}
