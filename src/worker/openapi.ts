import { OpenAPIHono, type RouteConfig } from '@hono/zod-openapi'
import { z } from 'zod'
import { version } from '../../package.json'
import { QueuePath } from '../protocol/apps.ts'
import { Problem } from '../protocol/problems.ts'
import { Id } from '../protocol/scalars.ts'
import { Name } from '../protocol/tenants.ts'
import { tokensFor } from './auth/rules.ts'
import type { Route } from './route.ts'

type Responses = RouteConfig['responses']

const PARAMETERS: Record<string, z.ZodType> = { cluster: Name, path: QueuePath }

const REFUSED = {
  description: 'A problem document, with a stable `code` and a `detail` that names the mend',
  content: { 'application/problem+json': { schema: Problem } },
}

const URL_TOO_LONG = {
  description: 'The URL is over 16 KB, and the runtime itself refuses it',
  content: { 'text/plain': { schema: z.string() } },
}

export function describeApi(routes: readonly Route[]): object {
  const api = new OpenAPIHono()
  const registry = api.openAPIRegistry
  registry.registerComponent('securitySchemes', 'bearer', { type: 'http', scheme: 'bearer' })
  registry.registerComponent('securitySchemes', 'basic', { type: 'http', scheme: 'basic' })
  for (const route of routes) if (!route.hidden) registry.registerPath(describeRoute(route))
  const description = 'Cluster scheduling as a serverless service.'
  return api.getOpenAPI31Document({
    openapi: '3.1.0',
    info: { title: 'Heddle', version, description },
  })
}

function describeRoute(route: Route): RouteConfig {
  const { method, path, summary, allow, query, headers } = route
  const needs = allow === 'anyone' ? 'It needs no token.' : `It needs ${tokensFor(allow)}.`
  const names = Array.from(path.matchAll(/{(\w+)}/g), ([, name = '']) => name)
  const params = z.object(Object.fromEntries(names.map((name) => [name, PARAMETERS[name] ?? Id])))
  const schemes = (route.basic ? ['bearer', 'basic'] : ['bearer']).map((name) => ({ [name]: [] }))
  return {
    method,
    path,
    summary,
    description: route.description ? `${route.description} ${needs}` : needs,
    tags: [route.tag],
    security: route.allow === 'anyone' ? [] : schemes,
    request: { params, query, headers, body: describeBody(route) },
    responses: { ...describeSuccess(route), 414: URL_TOO_LONG, '4XX': REFUSED, '5XX': REFUSED },
  }
}

function describeBody({ body, consumes }: Route): NonNullable<RouteConfig['request']>['body'] {
  if (!body && !consumes) return undefined
  const schema = body ?? { type: 'string', format: 'binary' }
  const required = !body?.safeParse({}).success
  return { required, content: { [consumes ?? 'application/json']: { schema } } }
}

function describeSuccess({ status = 200, reply, produces = [] }: Route): Responses {
  const content = Object.fromEntries([
    ...(reply ? [['application/json', { schema: reply }]] : []),
    ...produces.map((type) => [type, { schema: { type: 'string' } }]),
  ])
  const success = { description: 'Done', ...((reply || produces.length > 0) && { content }) }
  return Object.fromEntries([status].flat().map((code) => [code, success]))
}
