import type { ProblemCode } from '../protocol/problems.ts'
import { log } from '../protocol/service-log.ts'
import type { AppContext, Route } from './route.ts'

interface Outcome {
  status: number
  code: ProblemCode | undefined
  startedAtMs: number
}

/**
 * One line of JSON for each change and each refusal. Reads and routine calls that succeed get
 * none, nor does a flood past its rate. Headers, queries and bodies may hold secrets, and stay out.
 */
export function logRequest(c: AppContext, route: Route | undefined, outcome: Outcome): void {
  const { status, code, startedAtMs } = outcome
  if (status < 400 && (route?.method === 'get' || route?.routine)) return
  if (code === 'rateLimited') return
  const caller = c.get('caller')
  log(status >= 500 ? 'error' : status >= 400 ? 'warn' : 'info', 'request', {
    requestId: c.get('requestId'),
    method: c.req.method,
    route: route?.path,
    tenant: caller?.tenant || undefined,
    cluster: caller && c.req.param('cluster'),
    user: caller?.user || undefined,
    status,
    code,
    durationMs: Date.now() - startedAtMs,
  })
}
