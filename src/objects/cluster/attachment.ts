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

/** App masters call too often to decode theirs each time. Nodes are too many to keep. */
const decoded = new WeakMap<WebSocket, Attachment>()

/** Null once the socket is being closed. */
export function attachmentOf(socket: WebSocket): Attachment | null {
  return decoded.get(socket) ?? socket.deserializeAttachment()
}

export function setAttachment(socket: WebSocket, attachment: Attachment | null): void {
  socket.serializeAttachment(attachment)
  if (attachment?.target.kind === 'app') decoded.set(socket, attachment)
  else decoded.delete(socket)
}
