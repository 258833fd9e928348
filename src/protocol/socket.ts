/**
 * Allocate and sync over a WebSocket, opened with GET at the path of the HTTP call.
 *
 * Each text message is the body of one call, and gets one message back: the reply, or a problem
 * document. Calls may overlap, so replies may come in another order; `id` matches them.
 */
import { z } from 'zod'
import type { Problem } from './problems.ts'
import { Counter } from './scalars.ts'

export const SOCKET_PROTOCOL = 'heddle.v1'
export const TOKEN_PROTOCOL_PREFIX = 'heddle.token.'

/** The subprotocols to offer where a socket cannot send an `Authorization` header. */
export function socketProtocols(token: string): string[] {
  return [SOCKET_PROTOCOL, TOKEN_PROTOCOL_PREFIX + token]
}

/**
 * This exact text, sent as a message, counts as a sign of life and is answered with `PONG` without
 * waking the cluster. Send it well within the caller's timeout, and at least every `PING_MS`.
 */
export const PING = 'ping'
export const PONG = 'pong'
export const PING_MS = 30_000

/** What a call may carry on a socket besides its body. */
export const SocketFields = z.object({
  /** Comes back in the reply or the problem. */
  id: Counter.optional(),
  /**
   * In place of `waitMs`: with no event to give, wait for one however long it takes. Unlike a timed
   * wait, this lets the cluster hibernate. A socket has one waiting call: the next call that would
   * wait has the earlier one answered at once.
   */
  untilEvent: z.boolean().optional(),
})
export type SocketFields = z.infer<typeof SocketFields>

export type SocketCall<Request> = Request & SocketFields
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
