// Paths are under /v1/clusters/{cluster}. A node sends a container's logs and outputs before it
// reports the exit, so once an app has ended and has no containers, all of them are here.
import { z } from 'zod'
import { LIMITS } from './limits.ts'
import { Counter, Id, QueryCounter, Time } from './scalars.ts'

/** `notice` is the agent's own word on the task. */
export const LogStream = z.enum(['stdout', 'stderr', 'notice'])
export type LogStream = z.infer<typeof LogStream>

const LogWrite = z.strictObject({
  container: Id,
  stream: LogStream,
  /** Of the first byte, within the stream. Bytes that were stored before are skipped. */
  offset: Counter.max(2 ** 50),
  data: z.base64(),
})
export type LogWrite = z.infer<typeof LogWrite>

/** `POST /nodes/{node}/logs` → `LogReceipt`. Safe to repeat. */
export const LogBatch = z
  .strictObject({ chunks: z.array(LogWrite).max(LIMITS.logBatchChunks) })
  .meta({ id: 'LogBatch' })
export type LogBatch = z.infer<typeof LogBatch>

/** `refused` names the containers that the node does not hold; the rest were stored. */
export const LogReceipt = z.object({ refused: z.array(z.string()) })
export type LogReceipt = z.infer<typeof LogReceipt>

/** `GET /apps/{app}/logs` → `LogPage`. `DELETE` there removes the app's logs and outputs → 204. */
export const LogQuery = z.object({
  cursor: QueryCounter.optional().describe('From the last page; without one, the start.'),
  tailBytes: QueryCounter.max(LIMITS.logBatchBytes)
    .optional()
    .describe('Without a cursor: start at the chunk that holds this many bytes before the end.'),
  container: Id.optional(),
  stream: LogStream.optional(),
  waitMs: QueryCounter.optional().describe(
    "With nothing to give, wait this long for more. The app's end does not cut the wait short.",
  ),
})
export type LogQuery = z.infer<typeof LogQuery>

const fromContainer = {
  container: z.string(),
  task: z.object({ index: z.int(), attempt: z.int() }).optional(),
}

export const LogChunk = z
  .object({
    ...fromContainer,
    stream: LogStream,
    /** Past the end of the stream's last chunk, it shows that bytes were dropped. */
    offset: z.int(),
    at: Time,
    /** Bytes in base64. A chunk may end within a line or a character. */
    data: z.string(),
  })
  .meta({ id: 'LogChunk' })
export type LogChunk = z.infer<typeof LogChunk>

export const LogPage = z
  .object({
    chunks: z.array(LogChunk),
    cursor: z.int(),
    /** The page was full: read on at once. */
    more: z.boolean(),
    /** Nothing will ever follow `cursor`. */
    complete: z.boolean(),
  })
  .meta({ id: 'LogPage' })
export type LogPage = z.infer<typeof LogPage>

/**
 * `POST /uploads`, with a gzipped tar as the body → 201. `DELETE /uploads/{upload}` → 204.
 * The node reads it at `GET /nodes/{node}/containers/{container}/uploads/{upload}`.
 */
export const Upload = z.object({ id: z.string(), bytes: z.int(), expiresAt: Time })
export type Upload = z.infer<typeof Upload>

/**
 * `PUT /nodes/{node}/containers/{container}/output`, with a gzipped tar as the body → 204.
 * `GET /apps/{app}/outputs` lists them; `GET /apps/{app}/outputs/{container}` gives one's tar.
 */
export const Output = z
  .object({ ...fromContainer, bytes: z.int(), expiresAt: Time })
  .meta({ id: 'Output' })
export type Output = z.infer<typeof Output>
