import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import type { UserChange, UserView } from '../../protocol/tenants.ts'
import type { UserRecord } from '../access/policy.ts'
import { selectPage } from '../page.ts'

/** What was said of users apart from their tokens. A user of whom nothing was said has no row. */
export class UserTable {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec(`
      CREATE TABLE IF NOT EXISTS users (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
      CREATE INDEX IF NOT EXISTS tokens_by_user ON tokens (user)`)
  }

  all(): UserRecord[] {
    const rows = this.#sql.exec<{ record: string }>('SELECT record FROM users')
    return Array.from(rows, ({ record }) => JSON.parse(record))
  }

  get(name: string): UserRecord {
    const [row] = this.#sql.exec<{ record: string }>(
      'SELECT record FROM users WHERE name = ?',
      name,
    )
    return row ? JSON.parse(row.record) : { name }
  }

  change(name: string, change: UserChange): void {
    const { disabled, groups } = { ...this.get(name), ...change }
    if (!disabled && !groups) {
      this.#sql.exec('DELETE FROM users WHERE name = ?', name)
      return
    }
    const record: UserRecord = {
      name,
      disabled: disabled || undefined,
      groups: groups ?? undefined,
    }
    const { bytes } = this.#sql
      .exec<{ bytes: number }>(
        `SELECT total(length(CAST(record AS BLOB))) + length(CAST(? AS BLOB)) bytes
         FROM users WHERE name != ?`,
        JSON.stringify(record),
        name,
      )
      .one()
    if (bytes > LIMITS.userRecordBytes) {
      const detail = `users' names and groups would pass ${LIMITS.userRecordBytes} bytes: revoke the tokens of users who left, then clear their records`
      throw new Refusal('quotaExceeded', detail)
    }
    this.#sql.exec('INSERT OR REPLACE INTO users VALUES (?, ?)', name, JSON.stringify(record))
  }

  view(name: string): UserView {
    const record = this.get(name)
    const tokens = this.#sql
      .exec<{ groups: string }>("SELECT view -> 'groups' groups FROM tokens WHERE user = ?", name)
      .toArray()
    const inTokens = tokens.flatMap(({ groups }): string[] => JSON.parse(groups))
    const groups = record.groups ?? [...new Set(inTokens)]
    return { name, disabled: record.disabled ?? false, groups, tokens: tokens.length }
  }

  /** A node or viewer token that names nobody is no user. */
  list(query: PageQuery): List<UserView> {
    const select = `SELECT name key FROM users WHERE name > ?1
      UNION SELECT user FROM tokens WHERE user > ?1 AND (role = 'user' OR user != id) ORDER BY key`
    const describe = ({ key }: { key: string }): UserView => this.view(key)
    return selectPage(this.#sql, query, [select, query.cursor ?? ''], describe)
  }
}
