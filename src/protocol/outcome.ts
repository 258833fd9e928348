import { type ProblemCode, Refusal } from './problems.ts'

/** A refusal leaves an object as a value: a throw would lose its code and break the stub. */
export type Outcome<T> =
  { value: T } | { code: ProblemCode; detail: string; extra: Refusal['extra'] }

export async function attempt<T>(work: () => T | Promise<T>): Promise<Outcome<T>> {
  try {
    return { value: await work() }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    return { code: error.code, detail: error.message, extra: error.extra }
  }
}

export function unwrap<T>(outcome: Outcome<T>): T {
  if ('value' in outcome) return outcome.value
  throw new Refusal(outcome.code, outcome.detail, outcome.extra)
}
