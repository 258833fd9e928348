import { FactLog } from './fact-log.ts'
import { Launches } from './launches.ts'
import { Meta } from './meta.ts'
import { Shelf } from './shelf.ts'
import { SubmitKeys } from './submit-keys.ts'

/** Everything that a cluster keeps on disk, but for its history. */
export interface Store {
  meta: Meta
  log: FactLog
  launches: Launches
  shelf: Shelf
  submitKeys: SubmitKeys
}

/** Makes the tables, but for those of the log, which come last and mark the store as whole. */
export function createTables(sql: SqlStorage): Meta {
  Launches.create(sql)
  Shelf.create(sql)
  SubmitKeys.create(sql)
  return Meta.create(sql)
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
  }
}
