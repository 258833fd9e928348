import { z } from 'zod'
import { describeApi } from '../openapi.ts'
import { jsonResponse } from '../responses.ts'
import { type Route, route } from '../route.ts'
import { APP_ROUTES } from './apps.ts'
import { ARCHIVE_ROUTES } from './archives.ts'
import { CLUSTER_ROUTES } from './clusters.ts'
import { DASHBOARD_ROUTES } from './dashboard.ts'
import { EXCHANGE_ROUTES } from './exchange.ts'
import { HISTORY_ROUTES } from './history.ts'
import { LOG_ROUTES } from './logs.ts'
import { NODE_ROUTES } from './nodes.ts'
import { TENANT_ROUTES } from './tenants.ts'
import { TOKEN_ROUTES } from './tokens.ts'
import { VIEW_ROUTES } from './views.ts'
import { YARN_ROUTES } from './yarn.ts'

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
  ...TENANT_ROUTES,
  ...TOKEN_ROUTES,
  ...CLUSTER_ROUTES,
  ...VIEW_ROUTES,
  ...NODE_ROUTES,
  ...APP_ROUTES,
  ...EXCHANGE_ROUTES,
  ...HISTORY_ROUTES,
  ...DASHBOARD_ROUTES,
  ...LOG_ROUTES,
  ...ARCHIVE_ROUTES,
  ...YARN_ROUTES,
]
