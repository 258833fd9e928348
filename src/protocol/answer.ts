import { type Problem, type ProblemCode, problemOf, Refusal } from './problems.ts'
import { logFailure } from './service-log.ts'

const PROBLEM_MARK = '!'
type Refused = `${typeof PROBLEM_MARK}${string}`

/**
 * What an object tells the Worker: a value, or a problem document after a mark. A thrown error would
 * lose its code on the way and break the stub. A cluster's values are JSON, as text crosses faster.
 */
export type Answer<Value = string> = Value | Refused

export function refusalAnswer(refusal: Refusal): Refused {
  return `${PROBLEM_MARK}${JSON.stringify(problemOf(refusal))}`
}

export function isRefusalAnswer(answer: unknown): answer is Refused {
  return typeof answer === 'string' && answer.startsWith(PROBLEM_MARK)
}

/** Any error but a refusal is thrown on. */
export async function attempt<Value>(work: () => Value | Promise<Value>): Promise<Answer<Value>> {
  try {
    return await work()
  } catch (error) {
    if (error instanceof Refusal) return refusalAnswer(error)
    throw error
  }
}

/** The value of an answer. A problem is thrown as the refusal that it was. */
export function openAnswer<Value>(answer: Answer<Value>): Value {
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
  logFailure('failure', error, requestId)
  const { retryable, overloaded, durableObjectReset } = Object(error)
  if (retryable || overloaded || durableObjectReset) {
    return new Refusal('unavailable', 'the service is restarting or overloaded: try again shortly')
  }
  return new Refusal('internal', 'the service failed: its log has the cause, under this request id')
}
