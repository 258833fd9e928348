import type { Caller } from '../../protocol/tokens.ts'
import type { Target } from './target.ts'

/** Who opened a socket, and for what. */
export interface SocketOpening {
  caller: Caller
  target: Target
}

/** Kept on the socket, so that it outlives a hibernation and takes none of the heap. */
export interface Attachment extends SocketOpening {
  /** The call that waits `untilEvent`. */
  parked?: { id: number | undefined; askIds: string[] } | undefined
}

/** The little that a ping needs. */
interface Pinger extends Target {
  expiresAtMs: number
}

/** App masters call too often to decode theirs each time. Nodes are too many to keep whole. */
const decoded = new WeakMap<WebSocket, Attachment>()
const pingers = new WeakMap<WebSocket, Pinger>()

/** Null once the socket is being closed. */
export function attachmentOf(socket: WebSocket): Attachment | null {
  return decoded.get(socket) ?? remember(socket, socket.deserializeAttachment())
}

export function pingerOf(socket: WebSocket): Pinger | undefined {
  if (!pingers.has(socket)) attachmentOf(socket)
  return pingers.get(socket)
}

export function setAttachment(socket: WebSocket, attachment: Attachment | null): void {
  socket.serializeAttachment(attachment)
  remember(socket, attachment)
}

function remember(socket: WebSocket, attachment: Attachment | null): Attachment | null {
  if (!attachment) {
    decoded.delete(socket)
    pingers.delete(socket)
    return null
  }
  const { kind, id } = attachment.target
  const expiresAtMs = attachment.caller.expiresAt ?? Number.POSITIVE_INFINITY
  if (kind === 'app') decoded.set(socket, attachment)
  if (!pingers.has(socket)) pingers.set(socket, { kind, id, expiresAtMs })
  return attachment
}
