import { type Problem, type ProblemCode, problemOf, Refusal } from './problems.ts'

/**
 * What an object tells the Worker: JSON, or a problem document after a mark. Text crosses faster
 * than objects do, and a thrown error would lose its code on the way.
 */
export type Answer = string

const PROBLEM_MARK = '!'

export function refusalAnswer(refusal: Refusal): Answer {
  return PROBLEM_MARK + JSON.stringify(problemOf(refusal))
}

export function isRefusalAnswer(answer: Answer): boolean {
  return answer.startsWith(PROBLEM_MARK)
}

/** The JSON of an answer. A problem is thrown as the refusal that it was. */
export function openAnswer(answer: Answer): string {
  if (!isRefusalAnswer(answer)) return answer
  const {
    type: _type,
    title: _title,
    status: _status,
    ...problem
  }: Problem = JSON.parse(answer.slice(1))
  const { code, detail, ...extra } = problem
  throw new Refusal(code as ProblemCode, detail, extra as Refusal['extra'])
}

/** A refusal as it is. Anything else is logged, and the caller learns only that it happened. */
export function refusalFor(error: unknown, requestId?: string): Refusal {
  if (error instanceof Refusal) return error
  const stack = error instanceof Error ? error.stack : String(error)
  console.error(JSON.stringify({ level: 'error', event: 'failure', requestId, error: stack }))
  const { retryable, overloaded, durableObjectReset } = Object(error)
  if (retryable || overloaded || durableObjectReset) {
    return new Refusal('unavailable', 'the service is restarting or overloaded: try again shortly')
  }
  return new Refusal('internal', 'the service failed: its log has the cause, under this request id')
}
