import type { Problem } from '../protocol/problems.ts'

/** A call that the service refused, or that never reached it (`code` is then `unreachable`). */
export class HeddleError extends Error {
  override readonly name = 'HeddleError'
  /** The HTTP status; 0 if there was no answer. */
  readonly status: number
  readonly code: string
  /** The whole problem document, with members such as `nextSeq`. */
  readonly problem: Problem
  readonly retryAfterMs: number | undefined

  constructor(problem: Problem, retryAfterMs?: number) {
    super(problem.detail)
    this.status = problem.status
    this.code = problem.code
    this.problem = problem
    this.retryAfterMs = retryAfterMs
  }

  /** Whether the same call may well succeed a little later. */
  get isTransient(): boolean {
    return this.status === 0 || this.code === 'rateLimited' || this.status >= 502
  }
}

export function isRefusal(error: unknown, ...codes: string[]): error is HeddleError {
  return error instanceof HeddleError && codes.includes(error.code)
}

export function problemOf(status: number, code: string, detail: string): Problem {
  return { type: 'about:blank', title: code, status, code, detail }
}

export function unreachable(url: string, error: unknown): HeddleError {
  // fetch says only "fetch failed", and keeps the reason in `cause`.
  const root = (error instanceof Error && error.cause) || error
  const { message, code } = Object(root) as { message?: string; code?: string }
  const detail = `cannot reach ${url}: ${message || code || 'no answer'}`
  return new HeddleError(problemOf(0, 'unreachable', detail))
}

/** The error for a reply that is not a success, be it the service's or a proxy's. */
export async function errorOf(response: Response, url: string): Promise<HeddleError> {
  const retryAfterMs = Number(response.headers.get('retry-after')) * 1000 || undefined
  const body = (await response.json().catch(() => undefined)) as Partial<Problem> | undefined
  if (typeof body?.code === 'string' && typeof body.detail === 'string') {
    return new HeddleError({ ...body, status: response.status } as Problem, retryAfterMs)
  }
  return notHeddle(response, url, retryAfterMs)
}

export function notHeddle(response: Response, url: string, retryAfterMs?: number): HeddleError {
  const detail = `${url} answered ${response.status}, but not as a Heddle service does`
  return new HeddleError(problemOf(response.status, 'unexpectedReply', detail), retryAfterMs)
}
