/** One line for whatever a command threw. */
export function describeFailure(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}
