import { type Answer, isRefusalAnswer, refusalFor } from '../../protocol/answer.ts'
import { parseJson } from '../../protocol/json.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { PROBLEM_STATUS, Refusal } from '../../protocol/problems.ts'
import { CLOSE_CODE_BASE, type SocketFields } from '../../protocol/socket.ts'

const NORMAL_CLOSURE = 1000

interface Message extends SocketFields {
  body?: unknown
  length: number
  refusal?: Refusal
}

/** Parts the fields that only a socket has from the call's body. */
export function readMessage(message: string | ArrayBuffer): Message {
  if (typeof message !== 'string') return malformed('send each call as a text message')
  const { length } = message
  let value: unknown
  try {
    value = parseJson(message)
  } catch (error) {
    return { length, refusal: refusalFor(error) }
  }
  const hasFields = typeof value === 'object' && value && ('id' in value || 'untilEvent' in value)
  if (!hasFields) return { body: value, length }
  const { id, untilEvent, ...body }: SocketFields = value as object
  if (id !== undefined && !Number.isSafeInteger(id)) return malformed('id: expected a whole number')
  if (untilEvent === undefined || typeof untilEvent === 'boolean')
    return { id, untilEvent, body, length }
  return { ...malformed('untilEvent: expected true or false'), id }
}

function malformed(detail: string): Message {
  return { length: 0, refusal: new Refusal('malformed', detail) }
}

export function sendAnswer(socket: WebSocket, answer: Answer, id: number | undefined): void {
  if (socket.readyState !== WebSocket.OPEN) return
  if (socket.bufferedAmount > LIMITS.unreadSocketBytes) {
    closeSocket(socket, new Refusal('rateLimited', 'too many replies are unread'))
    return
  }
  const text = isRefusalAnswer(answer) ? answer.slice(1) : answer
  socket.send(id === undefined ? text : `{"id":${id},${text.slice(1)}`)
}

export function closeSocket(socket: WebSocket, refusal?: Refusal): void {
  if (socket.readyState === WebSocket.CLOSED) return
  const code = refusal ? CLOSE_CODE_BASE + PROBLEM_STATUS[refusal.code] : NORMAL_CLOSURE
  socket.close(code, refusal?.code)
}
