import type { DatabaseSync, StatementSync } from 'node:sqlite'

/** A Durable Object's `storage.sql`, over Node's SQLite. */
export function sqlOver(database: DatabaseSync) {
  const statements = new Map<string, StatementSync[]>()
  return {
    exec(query: string, ...values) {
      const known = statements.get(query)
      let rows = []
      if (known) for (const statement of known) rows = statement.all(...values)
      else {
        // A statement can be prepared only once those before it have run.
        const prepared = query.split(/;(?=\s*\S)/).map((text) => {
          const statement = database.prepare(text)
          rows = statement.all(...values)
          return statement
        })
        statements.set(query, prepared)
      }
      for (const row of rows) if (row.body) row.body = row.body.slice().buffer
      return Object.assign(rows, {
        toArray: () => rows,
        one: () => rows[0],
        raw: () => rows.map(Object.values),
      })
    },
  }
}
