import { request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http'
import { Readable } from 'node:stream'

/**
 * As much of `fetch` as the client uses, on `node:http`. Node's own takes longer to load than a
 * whole `heddle run -- true` needs without it, so it is left the calls that send a file.
 */
export const quickFetch: typeof fetch = async (input, init = {}) => {
  const { method, body, signal } = init
  if (body && typeof body !== 'string') return fetch(input, init)
  const url = String(input)
  const request = url.startsWith('https:') ? (await import('node:https')).request : httpRequest
  // Some proxies, Cloudflare's among them, may turn away a call that names no client.
  const headers = { 'user-agent': 'heddle', ...(init.headers as OutgoingHttpHeaders) }
  const message = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method, headers, signal: signal ?? undefined }, resolve)
      .on('error', reject)
      .end(body ?? undefined)
  })
  return responseOf(message) as Response
}

function responseOf(message: IncomingMessage): Partial<Response> {
  const { statusCode: status = 0, headers } = message
  const text = async (): Promise<string> => Buffer.concat(await message.toArray()).toString()
  let body: Response['body'] | undefined
  return {
    status,
    ok: status >= 200 && status < 300,
    headers: { get: (name) => headers[name]?.toString() ?? null } as Headers,
    text,
    json: async () => JSON.parse(await text()),
    get body() {
      body ??= Readable.toWeb(message) as Response['body']
      return body
    },
  }
}
