/** The service logs one line of JSON for each event. */
export function log(level: 'info' | 'warn' | 'error', event: string, fields: object): void {
  console.log(JSON.stringify({ level, event, at: Date.now(), ...fields }))
}

/** Goes to standard error, which is kept even where other lines are dropped. */
export function logFailure(event: string, error: unknown, requestId?: string): void {
  const stack = error instanceof Error ? error.stack : String(error)
  console.error(JSON.stringify({ level: 'error', event, at: Date.now(), requestId, error: stack }))
}
