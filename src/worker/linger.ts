import { LIMITS } from '../protocol/limits.ts'

/** Bodies up to this size fit in a connection's buffers. */
const BUFFERED_BYTES = 2 ** 16
const MOST_DISCARDED_BYTES = 2 * LIMITS.archiveBytes

/**
 * Sends a refusal at once, but keeps the connection while the rest of a large body arrives. Closed
 * under a client that is still writing, it would be reset and the refusal never read.
 */
export async function linger(request: Request, refusal: Response): Promise<Response> {
  const { body, headers } = request
  if (
    !body ||
    body.locked ||
    Number(headers.get('Content-Length') ?? Number.NaN) < BUFFERED_BYTES
  ) {
    return refusal
  }
  const bytes = await refusal.arrayBuffer()
  const { readable, writable } = new FixedLengthStream(bytes.byteLength)
  const writer = writable.getWriter()
  Promise.allSettled([writer.write(bytes), discard(body)])
    .then(() => writer.close())
    .catch(() => {})
  return new Response(readable, refusal)
}

async function discard(body: ReadableStream<Uint8Array>): Promise<void> {
  let bytes = 0
  for await (const chunk of body) {
    bytes += chunk.length
    if (bytes > MOST_DISCARDED_BYTES) return
  }
}
