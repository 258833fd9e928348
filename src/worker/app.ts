import { Hono } from 'hono'
import { refusalFor } from '../protocol/answer.ts'
import { Refusal } from '../protocol/problems.ts'
import { tokenInProtocols } from '../protocol/socket.ts'
import { ANONYMOUS, authenticate, requireSecrets, tokenIn } from './auth/authenticate.ts'
import { authorize } from './auth/rules.ts'
import { readBody, readParams, readQuery } from './input.ts'
import { linger } from './linger.ts'
import { logRequest } from './request-log.ts'
import { problemResponse, REQUEST_ID } from './responses.ts'
import type { AppContext, AppEnv, Route } from './route.ts'

const METHODS = ['GET', 'PUT', 'POST', 'PATCH', 'DELETE']

/** Each route is a single handler with no middleware, which is Hono's quickest path. */
export function createApp(routes: readonly Route[]): Hono<AppEnv> {
  const app = new Hono<AppEnv>({ strict: false })
  for (const route of routes) {
    app.on(route.method, route.path.replaceAll(/{(\w+)}/g, ':$1'), (c) => serve(c, route))
  }
  app.notFound((c) => refuseUnrouted(c, app))
  return app
}

async function serve(c: AppContext, route: Route): Promise<Response> {
  const requestId = crypto.randomUUID()
  const startedAtMs = Date.now()
  c.set('requestId', requestId)
  let response: Response
  let refusal: Refusal | undefined
  try {
    const params = admit(c, route)
    const query = readQuery(c, route)
    const body = route.body && !route.consumes ? await readBody(c, route) : undefined
    response = withRequestId(await route.handle(c, { params, query, body }), requestId)
  } catch (error) {
    refusal = refusalFor(error, requestId)
    response = await linger(c.req.raw, problemResponse(refusal, requestId, route.basic))
  }
  logRequest(c, route, { status: response.status, code: refusal?.code, startedAtMs })
  return response
}

/** Checks the caller's token against the route, and gives the path's parameters. */
function admit(c: AppContext, route: Route): Record<string, string> {
  requireSecrets(c.env)
  const caller = route.allow === 'anyone' ? ANONYMOUS : authenticate(tokenOf(c, route), c.env)
  c.set('caller', caller)
  const params = readParams(c)
  const app = params.app ?? (route.query && c.req.query('app'))
  authorize(caller, route.allow, { cluster: params.cluster, node: params.node, app })
  return params
}

function tokenOf(c: AppContext, route: Route): string | undefined {
  const token = tokenIn(c.req.raw, route.basic === true)
  return token ?? (route.socket && tokenInProtocols(c.req.header('Sec-WebSocket-Protocol')))
}

function withRequestId(response: Response, requestId: string): Response {
  if (response.webSocket || response.headers.has(REQUEST_ID)) return response
  // The headers of a response from an object cannot be changed.
  const copy = new Response(response.body, response)
  copy.headers.set(REQUEST_ID, requestId)
  return copy
}

function refuseUnrouted(c: AppContext, { router }: Hono<AppEnv>): Promise<Response> {
  const requestId = crypto.randomUUID()
  c.set('requestId', requestId)
  const allowed = METHODS.filter((method) => router.match(method, c.req.path)[0].length > 0).join(
    ', ',
  )
  const refusal = allowed
    ? new Refusal('methodNotAllowed', `this path takes ${allowed}, not ${c.req.method}`)
    : new Refusal('notFound', 'no such path: /openapi.json lists them all')
  const response = problemResponse(refusal, requestId)
  if (allowed) response.headers.set('Allow', allowed)
  logRequest(c, undefined, { status: response.status, code: refusal.code, startedAtMs: Date.now() })
  return linger(c.req.raw, response)
}
