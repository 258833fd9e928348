import { z } from 'zod'
import { describeApi } from '../openapi.ts'
import { jsonResponse } from '../responses.ts'
import { type Route, route } from '../route.ts'
import { APP_ROUTES } from './apps.ts'
import { CLUSTER_ROUTES } from './cluster.ts'
import { EXCHANGE_ROUTES } from './exchange.ts'
import { NODE_ROUTES } from './nodes.ts'

const open = { method: 'get', tag: 'Service', allow: 'anyone' } as const

let apiDocument: string | undefined

export const ROUTES: Route[] = [
  route(
    {
      ...open,
      path: '/healthz',
      summary: 'Tell whether the service is up',
      reply: z.object({ ok: z.boolean() }),
    },
    (c) => jsonResponse(c, '{"ok":true}'),
  ),
  route(
    { ...open, path: '/openapi.json', summary: 'Describe this API', reply: z.looseObject({}) },
    (c) => {
      apiDocument ??= JSON.stringify(describeApi(ROUTES))
      return jsonResponse(c, apiDocument)
    },
  ),
  ...CLUSTER_ROUTES,
  ...NODE_ROUTES,
  ...APP_ROUTES,
  ...EXCHANGE_ROUTES,
]
