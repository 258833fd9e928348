import type { Download } from '../../objects/logs/object.ts'
import { openAnswer } from '../../protocol/answer.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Output, Upload } from '../../protocol/logs.ts'
import { Refusal } from '../../protocol/problems.ts'
import { listOf, NumberedPageQuery } from '../../protocol/scalars.ts'
import { logStub } from '../log-stub.ts'
import { APP_PATH, type AppContext, CLUSTER_PATH, NODE_PATH, type Route, route } from '../route.ts'

const tag = 'Logs and files'
const GZIP = 'application/gzip'
const CONTAINER_PATH = `${NODE_PATH}/containers/{container}`
const OUTPUTS_PATH = `${APP_PATH}/outputs`

function refuseIfTooLarge(bytes: number): number {
  if (bytes <= LIMITS.archiveBytes) return bytes
  const detail = `the archive passes the limit of ${LIMITS.archiveBytes / 2 ** 20} MiB: leave large files out`
  throw new Refusal('tooLarge', detail)
}

/** Zero for a body that is sent in chunks. */
function declaredBytes(c: AppContext): number {
  return refuseIfTooLarge(Number(c.req.header('Content-Length') ?? 0))
}

async function* partsOf(body: ReadableStream | null): AsyncGenerator<Uint8Array> {
  const reader = body?.getReader({ mode: 'byob' })
  try {
    while (reader) {
      const room = new Uint8Array(LIMITS.archivePartBytes)
      const { value, done } = await reader.readAtLeast(room.length, room)
      // A copy, since a view would carry all of its buffer to the object.
      if (value?.length) yield value.length < LIMITS.archivePartBytes ? value.slice() : value
      if (done) return
    }
  } finally {
    reader?.releaseLock()
  }
}

/** Each part is stored before the next is read, and a failure leaves none behind. */
async function receive(c: AppContext, key: number): Promise<Upload> {
  const { logs, call } = logStub(c)
  try {
    let bytes = 0
    for await (const part of partsOf(c.req.raw.body)) {
      bytes = refuseIfTooLarge(bytes + part.length)
      openAnswer(await logs.addPart(call, key, part))
    }
    if (bytes === 0) throw new Refusal('malformed', 'the body is empty: send a gzipped tar')
    return openAnswer(await logs.finishArchive(call, key))
  } catch (error) {
    const abandoned = logStub(c).logs.abandonArchive(key)
    // The sender may have hung up, which ends all else that the request began.
    c.executionCtx.waitUntil(abandoned)
    await abandoned
    throw error
  }
}

function send(c: AppContext, { key, parts, bytes }: Download): Response {
  const { logs } = logStub(c)
  let number = 0
  const source = new ReadableStream({
    async pull(controller) {
      const part = await logs.part(key, number++)
      if (!part) throw new Error('the archive was deleted while it was being read')
      controller.enqueue(new Uint8Array(part))
      if (number === parts) controller.close()
    },
  })
  // The stated length lets the receiver tell a cut archive from a whole one.
  const body = source.pipeThrough(new FixedLengthStream(bytes))
  return new Response(body, { headers: { 'Content-Type': GZIP } })
}

export const ARCHIVE_ROUTES: Route[] = [
  route(
    {
      tag,
      method: 'post',
      path: `${CLUSTER_PATH}/uploads`,
      summary: 'Upload a directory for tasks to run in',
      allow: 'submitter',
      consumes: GZIP,
      reply: Upload,
      status: 201,
    },
    async (c) => {
      const { logs, call } = logStub(c)
      const key = openAnswer(await logs.beginUpload(call, declaredBytes(c)))
      return c.json(await receive(c, key), 201)
    },
  ),
  route(
    {
      tag,
      method: 'delete',
      path: `${CLUSTER_PATH}/uploads/{upload}`,
      summary: 'Delete an upload',
      allow: 'submitter',
      status: 204,
    },
    async (c, { params }) => {
      const { logs, call } = logStub(c)
      openAnswer(await logs.deleteUpload(call, params.upload))
      return c.body(null, 204)
    },
  ),
  route(
    {
      tag,
      method: 'get',
      path: `${CONTAINER_PATH}/uploads/{upload}`,
      summary: 'Fetch the upload that a container runs in',
      allow: 'node',
      produces: [GZIP],
    },
    async (c, { params }) => {
      const { logs, call } = logStub(c)
      return send(c, openAnswer(await logs.openUpload(call, params, params.upload)))
    },
  ),
  route(
    {
      tag,
      method: 'put',
      path: `${CONTAINER_PATH}/output`,
      summary: "Store a container's outputs",
      allow: 'node',
      routine: true,
      consumes: GZIP,
      status: 204,
    },
    async (c, { params }) => {
      const { logs, call } = logStub(c)
      await receive(c, openAnswer(await logs.beginOutput(call, params, declaredBytes(c))))
      return c.body(null, 204)
    },
  ),
  route(
    {
      tag,
      method: 'get',
      path: OUTPUTS_PATH,
      summary: "List an app's outputs",
      allow: 'app',
      query: NumberedPageQuery.strict(),
      reply: listOf(Output),
    },
    async (c, { params, query }) => {
      const { logs, call } = logStub(c)
      return c.json(openAnswer(await logs.listOutputs(call, params.app, query)))
    },
  ),
  route(
    {
      tag,
      method: 'get',
      path: `${OUTPUTS_PATH}/{container}`,
      summary: "Fetch a container's outputs",
      allow: 'app',
      produces: [GZIP],
    },
    async (c, { params }) => {
      const { logs, call } = logStub(c)
      return send(c, openAnswer(await logs.openOutput(call, params.app, params.container)))
    },
  ),
]
