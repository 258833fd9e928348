import { base64 } from '@scure/base'
import type { IncomingChunk } from '../../objects/logs/chunks.ts'
import { openAnswer } from '../../protocol/answer.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { LogBatch, LogPage, LogQuery, LogReceipt } from '../../protocol/logs.ts'
import { Refusal } from '../../protocol/problems.ts'
import { logStub } from '../log-stub.ts'
import { APP_PATH, NODE_PATH, type Route, route } from '../route.ts'

const tag = 'Logs and files'
const APP_LOGS_PATH = `${APP_PATH}/logs`

function decodeData(data: string, field: string): Uint8Array {
  let bytes: Uint8Array
  try {
    bytes = base64.decode(data)
  } catch {
    throw new Refusal('malformed', `${field}: expected base64, with its padding`)
  }
  if (bytes.length <= LIMITS.logChunkBytes) return bytes
  throw new Refusal('malformed', `${field}: send at most ${LIMITS.logChunkBytes} bytes in a chunk`)
}

function decodeChunks({ chunks }: LogBatch): IncomingChunk[] {
  const decoded = chunks.map((chunk, index) => ({
    ...chunk,
    data: decodeData(chunk.data, `chunks[${index}].data`),
  }))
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
      path: `${NODE_PATH}/logs`,
      summary: "Store what a node's containers wrote",
      allow: 'node',
      routine: true,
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
