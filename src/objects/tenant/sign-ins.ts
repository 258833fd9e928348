import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'

/** The sign-in codes that have not been used. */
export class SignInTable {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec(`CREATE TABLE IF NOT EXISTS sign_ins (
      nonce TEXT PRIMARY KEY, user TEXT NOT NULL, expires_at INTEGER NOT NULL, caller TEXT NOT NULL
    ) WITHOUT ROWID`)
  }

  add(caller: Caller, nowMs: number): { nonce: string; expiresAt: number } {
    this.#sql.exec('DELETE FROM sign_ins WHERE expires_at <= ?', nowMs)
    const { count } = this.#sql
      .exec<{ count: number }>('SELECT count(*) count FROM sign_ins WHERE user = ?', caller.user)
      .one()
    if (count >= LIMITS.signInCodes) {
      throw new Refusal('rateLimited', `you have ${count} unused sign-in codes: wait a minute`)
    }
    const [nonce, expiresAt] = [crypto.randomUUID(), nowMs + LIMITS.signInCodeMs]
    this.#sql.exec(
      'INSERT INTO sign_ins VALUES (?, ?, ?, ?)',
      nonce,
      caller.user,
      expiresAt,
      JSON.stringify(caller),
    )
    return { nonce, expiresAt }
  }

  /** Whoever made the code, the first time only. */
  take(nonce: string, nowMs: number): Caller {
    const [row] = this.#sql
      .exec<{ caller: string }>(
        'DELETE FROM sign_ins WHERE nonce = ? AND expires_at > ? RETURNING caller',
        nonce,
        nowMs,
      )
      .toArray()
    if (row) return JSON.parse(row.caller)
    const detail = 'the sign-in code was used or has expired: run "heddle ui" again'
    throw new Refusal('unauthenticated', detail)
  }
}
