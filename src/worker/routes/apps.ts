import { z } from 'zod'
import {
  AppChange,
  AttachReply,
  FinishRequest,
  SubmitReply,
  SubmitRequest,
} from '../../protocol/apps.ts'
import { validate } from '../../protocol/json.ts'
import { Id, listOf, QueryCounter } from '../../protocol/scalars.ts'
import { AppQuery, AppView, DryRun, Explanation } from '../../protocol/views.ts'
import { relay } from '../cluster-stub.ts'
import { APP_PATH, CLUSTER_PATH, type Route, route } from '../route.ts'

const APPS_PATH = `${CLUSTER_PATH}/apps`

const KEY_HEADER = 'Idempotency-Key'
const SubmitHeaders = z.object({ [KEY_HEADER]: Id.optional() })

const WatchQuery = z.strictObject({
  revision: QueryCounter.optional(),
  waitMs: QueryCounter.optional(),
})

const tag = 'Apps'

export const APP_ROUTES: Route[] = [
  route(
    {
      method: 'post',
      path: APPS_PATH,
      summary: 'Submit an app or a job',
      description:
        'A repeat with the same `Idempotency-Key` gives the same app, for at least a day.',
      tag,
      allow: 'submitter',
      headers: SubmitHeaders,
      body: SubmitRequest,
      reply: SubmitReply,
      status: 201,
    },
    (c, { body }) => {
      const headers = validate(SubmitHeaders, {
        [KEY_HEADER]: c.req.header(KEY_HEADER) || undefined,
      })
      return relay(c, 'submit', { request: body, key: headers[KEY_HEADER] }, 201)
    },
  ),
  route(
    {
      method: 'post',
      path: `${CLUSTER_PATH}/dry-run`,
      summary: 'Show what a job would meet, without submitting it',
      tag,
      allow: 'submitter',
      body: SubmitRequest,
      reply: DryRun,
    },
    (c, { body }) => relay(c, 'dryRun', body),
  ),
  route(
    {
      method: 'get',
      path: APPS_PATH,
      summary: 'List live and ended apps, newest first',
      tag,
      allow: 'reader',
      query: AppQuery.strict(),
      reply: listOf(AppView),
    },
    (c, { query }) => relay(c, 'listApps', query),
  ),
  route(
    {
      method: 'get',
      path: APP_PATH,
      summary: 'Show an app',
      description: "Waits up to `waitMs` while the app's revision is `revision`.",
      tag,
      allow: 'appReader',
      query: WatchQuery,
      reply: AppView,
    },
    (c, { params: { app }, query }) => relay(c, 'getApp', { app, ...query }),
  ),
  route(
    {
      method: 'get',
      path: `${APP_PATH}/explain`,
      summary: 'Tell why each ask waits',
      tag,
      allow: 'appReader',
      reply: Explanation,
    },
    (c, { params: { app } }) => relay(c, 'explain', { app }),
  ),
  route(
    {
      method: 'patch',
      path: APP_PATH,
      summary: "Change an app's queue or priority",
      tag,
      allow: 'app',
      body: AppChange,
      reply: AppView,
    },
    (c, { params: { app }, body }) => relay(c, 'changeApp', { app, change: body }),
  ),
  route(
    {
      method: 'post',
      path: `${APP_PATH}/attach`,
      summary: 'Take an app over, for a restarted app master',
      description: 'The earlier token stops working.',
      tag,
      allow: 'app',
      body: z.strictObject({}),
      reply: AttachReply,
    },
    (c, { params: { app } }) => relay(c, 'attach', { app }),
  ),
  route(
    {
      method: 'post',
      path: `${APP_PATH}/finish`,
      summary: 'End an app',
      tag,
      allow: 'app',
      body: FinishRequest,
      reply: AppView,
    },
    (c, { params: { app }, body }) => relay(c, 'finishApp', { app, ...body }),
  ),
  route(
    { method: 'delete', path: APP_PATH, summary: 'Kill an app', tag, allow: 'app', reply: AppView },
    (c, { params: { app } }) => relay(c, 'killApp', { app }),
  ),
]
