import { problemOf, type Refusal } from '../protocol/problems.ts'
import type { AppContext } from './route.ts'

export const REQUEST_ID = 'X-Request-Id'

/** A response from JSON that is text already. */
export function jsonResponse(c: AppContext, text: string, status: number = 200): Response {
  const headers = { 'Content-Type': 'application/json', [REQUEST_ID]: c.get('requestId') }
  return new Response(status === 204 ? null : text, { status, headers })
}

export function problemResponse(refusal: Refusal, requestId: string, takesBasic = false): Response {
  const problem = { ...problemOf(refusal), requestId }
  const { status } = problem
  const headers = new Headers({
    'Content-Type': 'application/problem+json',
    [REQUEST_ID]: requestId,
  })
  if (status === 429 || status === 503) headers.set('Retry-After', '1')
  if (status === 401)
    headers.set('WWW-Authenticate', `${takesBasic ? 'Basic' : 'Bearer'} realm="Heddle"`)
  return new Response(JSON.stringify(problem), { status, headers })
}
