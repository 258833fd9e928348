import { base64 } from '@scure/base'
import type { IncomingChunk } from '../../objects/logs/chunks.ts'
import { openAnswer } from '../../protocol/answer.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { LogBatch, LogPage, LogQuery, LogReceipt } from '../../protocol/logs.ts'
import { Refusal } from '../../protocol/problems.ts'
import { logStub } from '../log-stub.ts'
import { CLUSTER_PATH, type Route, route } from '../route.ts'

const tag = 'Logs and files'
const APP_LOGS_PATH = `${CLUSTER_PATH}/apps/{app}/logs`

function decodeChunks({ chunks }: LogBatch): IncomingChunk[] {
  const decoded = chunks.map((chunk, index) => {
    try {
      return { ...chunk, data: base64.decode(chunk.data) }
    } catch {
      throw new Refusal('malformed', `chunks[${index}].data: expected base64, with its padding`)
    }
  })
  const bytes = decoded.reduce((sum, { data }) => sum + data.length, 0)
  if (bytes <= LIMITS.logBatchBytes) return decoded
  const detail = `chunks: they hold ${bytes} bytes; send at most ${LIMITS.logBatchBytes} in a call`
  throw new Refusal('tooLarge', detail)
}

export const LOG_ROUTES: Route[] = [
  route(
    {
      tag,
      method: 'post',
      path: `${CLUSTER_PATH}/nodes/{node}/logs`,
      summary: "Store what a node's containers wrote",
      allow: 'node',
      body: LogBatch,
      reply: LogReceipt,
    },
    async (c, { params, body }) => {
      const { logs, call } = logStub(c)
      return c.json(openAnswer(await logs.write(call, params.node, decodeChunks(body))))
    },
  ),
  route(
    {
      tag,
      method: 'get',
      path: APP_LOGS_PATH,
      summary: "Read or follow an app's logs",
      allow: 'app',
      query: LogQuery.strict(),
      reply: LogPage,
    },
    async (c, { params, query }) => {
      const { logs, call } = logStub(c)
      const page = openAnswer(await logs.read(call, params.app, query))
      const chunks = page.chunks.map((chunk) => ({
        ...chunk,
        data: base64.encode(new Uint8Array(chunk.data)),
      }))
      return c.json({ ...page, chunks })
    },
  ),
  route(
    {
      tag,
      method: 'delete',
      path: APP_LOGS_PATH,
      summary: "Delete an app's logs and outputs",
      allow: 'submitter',
      status: 204,
    },
    async (c, { params }) => {
      const { logs, call } = logStub(c)
      openAnswer(await logs.deleteApp(call, params.app))
      return c.body(null, 204)
    },
  ),
]
