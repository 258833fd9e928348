import { errorOf, HeddleError, notHeddle, problemOf, unreachable } from './errors.ts'
import { ANSWER_WITHIN_MS, retrying } from './retry.ts'
import type { SocketClass } from './socket.ts'

export interface ClientOptions {
  /** Where the service is, such as `http://127.0.0.1:8787`. */
  url: string
  token: string
  /** `default` if left out. */
  cluster?: string | undefined
  /** How long a call that is safe to repeat is retried through an outage. Default 2,000. */
  retryForMs?: number | undefined
  /** Hears of each failure that is about to be retried. */
  onRetry?: ((error: HeddleError) => void) | undefined
  /** Aborts every call of this client. */
  signal?: AbortSignal | undefined
  fetch?: typeof fetch | undefined
  /** For allocate and sync. Node 20 has none: hand in that of `ws`, or long polls are used. */
  WebSocket?: SocketClass | undefined
}

export interface CallOptions {
  /** Entries that are undefined are left out. */
  query?: object | undefined
  json?: unknown
  body?: RequestInit['body']
  headers?: Record<string, string>
  /** Retry it although the method is POST. */
  repeatable?: boolean
  /** How long the service may hold the call before it answers. */
  waitMs?: number | undefined
  signal?: AbortSignal | undefined
}

/** A path with each value escaped: route`/apps/${id}`. */
export function route(parts: TemplateStringsArray, ...ids: (string | number)[]): string {
  // A URL drops these segments, so the call would go to another route.
  const unsafe = ids.find((id) => id === '' || id === '.' || id === '..')
  if (unsafe !== undefined) {
    throw new HeddleError(problemOf(400, 'malformed', `"${unsafe}" cannot be a name or an id`))
  }
  return String.raw(parts, ...ids.map(encodeURIComponent))
}

/** Calls to the service: the token, errors, time limits and retries. */
export class Http {
  readonly options: ClientOptions

  constructor(options: ClientOptions) {
    if (!/^https?:\/\/./i.test(options.url)) {
      throw new Error(`url: expected one like http://127.0.0.1:8787, not "${options.url}"`)
    }
    this.options = { ...options, url: options.url.replace(/\/+$/, '') }
  }

  /** The JSON reply of any route; undefined if it has no body. */
  call<T>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    return this.#send(method, path, options, async (response) => {
      const text = await response.text()
      try {
        return (text ? JSON.parse(text) : undefined) as T
      } catch {
        throw notHeddle(response, this.options.url)
      }
    })
  }

  /** The successful response of any route, for a body that is not JSON or is streamed. */
  open(method: string, path: string, options: CallOptions = {}): Promise<Response> {
    return this.#send(method, path, options, async (response) => response)
  }

  #send<T>(
    method: string,
    path: string,
    options: CallOptions,
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    const { retryForMs = 2000, onRetry } = this.options
    const isStreamed = options.body instanceof ReadableStream
    const isRepeatable = options.repeatable ?? method !== 'POST'
    return retrying(() => this.#attempt(method, path, options, read), {
      forMs: isStreamed ? 0 : retryForMs,
      signal: options.signal ?? this.options.signal,
      when: (error) => (isRepeatable ? error.isTransient : error.code === 'rateLimited'),
      onRetry,
    })
  }

  async #attempt<T>(
    method: string,
    path: string,
    options: CallOptions,
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    const { url, token, fetch: send = fetch } = this.options
    const signal = options.signal ?? this.options.signal
    const call = new AbortController()
    const abort = (): void => call.abort(signal?.reason)
    signal?.addEventListener('abort', abort)
    // A large body takes as long as the link needs.
    const timer = options.body
      ? undefined
      : setTimeout(() => call.abort(new Error('no answer in time')), limitMs(options))
    try {
      const response = await send(url + path + queryString(options.query), {
        method,
        headers: {
          ...(token && { authorization: `Bearer ${token}` }),
          ...(options.json !== undefined && { 'content-type': 'application/json' }),
          ...options.headers,
        },
        body: options.json === undefined ? (options.body ?? null) : JSON.stringify(options.json),
        signal: call.signal,
        ...(options.body instanceof ReadableStream && { duplex: 'half' }),
      })
      if (!response.ok) throw await errorOf(response, url)
      return await read(response)
    } catch (error) {
      signal?.throwIfAborted()
      throw error instanceof HeddleError ? error : unreachable(url, error)
    } finally {
      clearTimeout(timer)
      signal?.removeEventListener('abort', abort)
    }
  }
}

function limitMs({ waitMs = 0 }: { waitMs?: number | undefined }): number {
  return Math.min(waitMs + ANSWER_WITHIN_MS, 2 ** 31 - 1)
}

function queryString(query: object = {}): string {
  const search = new URLSearchParams()
  for (const [key, value] of Object.entries(query)) {
    if (value !== undefined) search.set(key, `${value}`)
  }
  return `?${search}`.replace(/^\?$/, '')
}
