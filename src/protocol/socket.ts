/**
 * Allocate and sync over a WebSocket, opened with GET at the path of the HTTP call.
 *
 * Each text message is the body of one call, and gets one message back: the reply, or a problem
 * document. Calls may overlap, so replies may come in another order; `id` matches them.
 */
import type { Problem } from './problems.ts'

export const SOCKET_PROTOCOL = 'heddle.v1'
const TOKEN_PROTOCOL_PREFIX = 'heddle.token.'

/** The subprotocols to offer where a socket cannot send an `Authorization` header. */
export function socketProtocols(token: string): string[] {
  return [SOCKET_PROTOCOL, TOKEN_PROTOCOL_PREFIX + token]
}

/** The token in a `Sec-WebSocket-Protocol` header, if there is one. */
export function tokenInProtocols(header: string | undefined): string | undefined {
  const offered = header?.split(/\s*,\s*/).find((name) => name.startsWith(TOKEN_PROTOCOL_PREFIX))
  return offered?.slice(TOKEN_PROTOCOL_PREFIX.length)
}

/**
 * This exact text, sent as a message, counts as a sign of life and is answered with `PONG` without
 * waking the cluster. Send it within the reply's `intervalMs`, and at least every `PING_MS`.
 */
export const PING = 'ping'
export const PONG = 'pong'
export const PING_MS = 30_000

/** What a call may carry on a socket besides its body. */
export interface SocketFields {
  /** A whole number that comes back in the reply or the problem. */
  id?: number | undefined
  /**
   * In place of `waitMs`: with no event to give, wait for one however long it takes. Unlike a timed
   * wait, this lets the cluster hibernate. A socket holds one such call: when a second must wait,
   * the first is answered at once.
   */
  untilEvent?: boolean | undefined
}

export type SocketReply<Reply> = (Reply | Problem) & { id?: number }

export function isProblem(message: object): message is Problem {
  return 'code' in message
}

/**
 * A socket that the service ends is closed with this plus an HTTP status, and the problem's `code`
 * as the reason: 4401 `tokenRevoked`, 4404 `notFound`. Its waiting call gets the problem first.
 * After 4503, or any code below 4000, connect again and repeat the calls that had no reply.
 */
export const CLOSE_CODE_BASE = 4000
