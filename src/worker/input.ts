import { bodyTooLarge, parseJson, validate } from '../protocol/json.ts'
import { LIMITS } from '../protocol/limits.ts'
import { Refusal } from '../protocol/problems.ts'
import type { AppContext, RouteSpec } from './route.ts'

const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: false })

/** The body as text, whatever its `Content-Type`. Reading stops at the limit. */
export async function readText(request: Request): Promise<string> {
  const declaredBytes = request.headers.get('Content-Length')
  if (Number(declaredBytes) > LIMITS.bodyBytes) throw bodyTooLarge()
  const bytes = await (declaredBytes === null ? readCapped(request) : request.arrayBuffer())
  try {
    return decoder.decode(bytes)
  } catch {
    throw new Refusal('malformed', 'the body is not UTF-8 text: send JSON in UTF-8')
  }
}

async function readCapped(request: Request): Promise<ArrayBuffer> {
  const chunks: Uint8Array[] = []
  let totalBytes = 0
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    totalBytes += chunk.byteLength
    if (totalBytes > LIMITS.bodyBytes) throw bodyTooLarge()
    chunks.push(chunk)
  }
  return new Blob(chunks).arrayBuffer()
}

export async function readBody(c: AppContext, { body }: RouteSpec): Promise<unknown> {
  return body && validate(body, parseJson(await readText(c.req.raw)))
}

/** A parameter with no value, as in `?cursor=`, counts as left out. */
export function readQuery(c: AppContext, { query }: RouteSpec): unknown {
  if (!query) return undefined
  const given = Object.entries(c.req.query()).filter(([, value]) => value !== '')
  return validate(query, Object.fromEntries(given))
}

/** A queue's path is longer than any id, and one that is too long is simply not found. */
export function readParams(c: AppContext): Record<string, string> {
  const params: Record<string, string> = c.req.param()
  for (const name in params) {
    if (name === 'path' || (params[name]?.length ?? 0) <= LIMITS.idLength) continue
    throw new Refusal('malformed', `${name}: use at most ${LIMITS.idLength} characters`)
  }
  return params
}
