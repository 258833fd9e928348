import { DurableObject } from 'cloudflare:workers'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import type { Env } from '../env.ts'
import { selectPage } from '../page.ts'

type Row = { key: string; id: string }
type Entry = { name: string; id: string }

/** Finds a tenant's id by its name. There is one, and only the operator's calls come to it. */
export class DirectoryObject extends DurableObject<Env> {
  readonly #sql = this.ctx.storage.sql

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env)
    this.#sql.exec(
      'CREATE TABLE IF NOT EXISTS tenants (name TEXT PRIMARY KEY, id TEXT NOT NULL) WITHOUT ROWID',
    )
  }

  find(name: string): string | undefined {
    const rows = this.#sql.exec<{ id: string }>('SELECT id FROM tenants WHERE name = ?', name)
    return rows.toArray()[0]?.id
  }

  /** False if the name is taken. */
  add(name: string, id: string): boolean {
    return this.#sql.exec('INSERT OR IGNORE INTO tenants VALUES (?, ?)', name, id).rowsWritten > 0
  }

  remove(name: string, id: string): void {
    this.#sql.exec('DELETE FROM tenants WHERE name = ? AND id = ?', name, id)
  }

  list(query: PageQuery): List<Entry> {
    const select = 'SELECT name key, id FROM tenants WHERE name > ? ORDER BY name'
    const describe = ({ key, id }: Row): Entry => ({ name: key, id })
    return selectPage(this.#sql, query, [select, query.cursor ?? ''], describe)
  }
}
