import { FactLog, snapshotTable } from './fact-log.ts'
import { Launches } from './launches.ts'
import { Meta } from './meta.ts'
import { Shelf } from './shelf.ts'
import { SubmitKeys } from './submit-keys.ts'
import type { TextTable } from './text-table.ts'

/** Everything that a cluster keeps on disk, but for its history. */
export interface Store {
  meta: Meta
  log: FactLog
  launches: Launches
  shelf: Shelf
  submitKeys: SubmitKeys
  /** An export puts off the deletion of launches and shelved asks. */
  keepsAllUntilMs: number
}

/** Makes empty tables, in place of any that a broken restore has left. Gives snapshot 0. */
export function createTables(sql: SqlStorage): TextTable {
  dropTables(sql)
  Launches.create(sql)
  Shelf.create(sql)
  SubmitKeys.create(sql)
  return snapshotTable(sql, 0).create()
}

/** Makes the tables a cluster: it exists from here on. */
export function sealTables(
  sql: SqlStorage,
  format: number,
  snapshotChunks: number,
  snapshotCommit: number,
): void {
  FactLog.create(sql, Meta.create(sql, format), snapshotChunks, snapshotCommit)
}

/** Names that start with `_` are the runtime's own. */
export function dropTables(sql: SqlStorage): void {
  const query =
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB '[a-z]*' AND name NOT GLOB 'sqlite_*'"
  for (const { name } of sql.exec(query).toArray()) sql.exec(`DROP TABLE ${name}`)
}

export function openStore(sql: SqlStorage): Store {
  const meta = new Meta(sql)
  meta.migrate()
  return {
    meta,
    log: new FactLog(sql, meta),
    launches: new Launches(sql),
    shelf: new Shelf(sql),
    submitKeys: new SubmitKeys(sql, meta),
    keepsAllUntilMs: 0,
  }
}
