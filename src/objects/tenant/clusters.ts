import type { List, PageQuery } from '../../protocol/scalars.ts'
import type { ClusterEntry, LocationHint } from '../../protocol/tenants.ts'
import type { SharedQuota } from '../access/shares.ts'
import { selectPage } from '../page.ts'

export type ClusterRow = {
  name: string
  incarnation: number
  createdAt: number
  locationHint: LocationHint | null
  /** Of the last policy that the cluster is known to have stored. */
  policyVersion: number
  deleting: number
}

/** The tenant's clusters, and the share of each quota that they were given. */
export class ClusterTable {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec(`
      CREATE TABLE IF NOT EXISTS clusters (
        name TEXT PRIMARY KEY, incarnation INTEGER NOT NULL, createdAt INTEGER NOT NULL,
        locationHint TEXT, policyVersion INTEGER NOT NULL DEFAULT 0,
        deleting INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
      CREATE TABLE IF NOT EXISTS shares (
        cluster TEXT, quota TEXT, amount INTEGER NOT NULL, PRIMARY KEY (cluster, quota)
      ) WITHOUT ROWID`)
  }

  count(): number {
    return this.#sql.exec<{ count: number }>('SELECT count(*) count FROM clusters').one().count
  }

  get(name: string): ClusterRow | undefined {
    return this.#sql.exec<ClusterRow>('SELECT * FROM clusters WHERE name = ?', name).toArray()[0]
  }

  add(name: string, incarnation: number, nowMs: number, hint: LocationHint | undefined): void {
    this.#sql.exec(
      'INSERT INTO clusters (name, incarnation, createdAt, locationHint) VALUES (?, ?, ?, ?)',
      name,
      incarnation,
      nowMs,
      hint ?? null,
    )
  }

  /** One cluster, or all of them. */
  markDeleting(name?: string): void {
    this.#sql.exec('UPDATE clusters SET deleting = 1 WHERE ?1 IS NULL OR name = ?1', name ?? null)
  }

  remove(name: string): void {
    this.#sql.exec('DELETE FROM clusters WHERE name = ?', name)
    this.#sql.exec('DELETE FROM shares WHERE cluster = ?', name)
  }

  /** Those that have yet to hear of this policy, or of their deletion. */
  behind(policyVersion: number): ClusterRow[] {
    return this.#sql
      .exec<ClusterRow>('SELECT * FROM clusters WHERE deleting OR policyVersion < ?', policyVersion)
      .toArray()
  }

  markTold(name: string, policyVersion: number): void {
    this.#sql.exec('UPDATE clusters SET policyVersion = ? WHERE name = ?', policyVersion, name)
  }

  /** Every other cluster's share; null where it has not been asked since the quotas changed. */
  sharesBeside(name: string, quota: SharedQuota): { name: string; amount: number | null }[] {
    return this.#sql
      .exec<{ name: string; amount: number | null }>(
        `SELECT name, amount FROM clusters LEFT JOIN shares ON cluster = name AND quota = ?
         WHERE name != ?`,
        quota,
        name,
      )
      .toArray()
  }

  setShare(name: string, quota: SharedQuota, amount: number): void {
    this.#sql.exec('INSERT OR REPLACE INTO shares VALUES (?, ?, ?)', name, quota, amount)
  }

  forgetShares(): void {
    this.#sql.exec('DELETE FROM shares')
  }

  list(query: PageQuery, only: string | undefined): List<ClusterEntry> {
    const select = `SELECT name key, * FROM clusters
      WHERE name > ?1 AND (?2 IS NULL OR name = ?2) ORDER BY name`
    return selectPage(
      this.#sql,
      query,
      [select, query.cursor ?? '', only ?? null],
      ({ name, createdAt, locationHint }: ClusterRow & { key: string }) => ({
        name,
        createdAt,
        locationHint: locationHint ?? undefined,
      }),
    )
  }
}
