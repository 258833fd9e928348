import type { SocketOpening } from '../../objects/cluster/attachment.ts'
import type { Target } from '../../objects/cluster/target.ts'
import { openAnswer } from '../../protocol/answer.ts'
import { AllocateReply, AllocateRequest } from '../../protocol/apps.ts'
import { SyncReply, SyncRequest } from '../../protocol/nodes.ts'
import { Refusal } from '../../protocol/problems.ts'
import { SOCKET_PROTOCOL } from '../../protocol/socket.ts'
import { clusterStub } from '../cluster-stub.ts'
import { readText } from '../input.ts'
import { jsonResponse } from '../responses.ts'
import { APP_PATH, type AppContext, NODE_PATH, type Route, route } from '../route.ts'

const allocate = { path: `${APP_PATH}/allocate`, tag: 'Apps', allow: 'app' } as const
const sync = { path: `${NODE_PATH}/sync`, tag: 'Nodes', allow: 'node' } as const

// The object validates these bodies, as it must for sockets, so they cross as the text they came in.
const post = { method: 'post', consumes: 'application/json', routine: true } as const
const upgrade = {
  method: 'get',
  socket: true,
  status: 101,
  description:
    'Each text message is the body of one call and gets its reply, or a problem document. ' +
    'An optional `id` comes back in either. `untilEvent: true` waits with no time limit. ' +
    'The text `ping` is a sign of life, and gets `pong`.',
} as const

export const EXCHANGE_ROUTES: Route[] = [
  route(
    {
      ...post,
      ...allocate,
      summary: 'Ask for, launch, resize and release containers, and hear events',
      body: AllocateRequest,
      reply: AllocateReply,
    },
    (c, { params }) => exchange(c, { kind: 'app', id: params.app }),
  ),
  route(
    {
      ...post,
      ...sync,
      summary: "Report a node's containers, and hear what to do",
      body: SyncRequest,
      reply: SyncReply,
    },
    (c, { params }) => exchange(c, { kind: 'node', id: params.node }),
  ),
  route({ ...upgrade, ...allocate, summary: 'Open a WebSocket for allocate' }, (c, { params }) =>
    openSocket(c, { kind: 'app', id: params.app }),
  ),
  route({ ...upgrade, ...sync, summary: 'Open a WebSocket for sync' }, (c, { params }) =>
    openSocket(c, { kind: 'node', id: params.node }),
  ),
]

async function exchange(c: AppContext, target: Target): Promise<Response> {
  const text = await readText(c.req.raw)
  const answer = await clusterStub(c).exchange(c.get('caller'), target, text, c.get('requestId'))
  return jsonResponse(c, openAnswer(answer))
}

async function openSocket(c: AppContext, target: Target): Promise<Response> {
  if (c.req.raw.method !== 'GET' || c.req.header('Upgrade')?.toLowerCase() !== 'websocket') {
    throw new Refusal('malformed', 'Upgrade: GET opens a WebSocket here; for one call, use POST')
  }
  const opening: SocketOpening = { caller: c.get('caller'), target }
  const response = await clusterStub(c).fetch('http://cluster/', {
    headers: { Upgrade: 'websocket', Opening: encodeURIComponent(JSON.stringify(opening)) },
  })
  const { webSocket } = response
  if (!webSocket) return jsonResponse(c, openAnswer(await response.text()))
  const isOffered = c.req.header('Sec-WebSocket-Protocol')?.includes(SOCKET_PROTOCOL)
  const headers = new Headers(isOffered ? { 'Sec-WebSocket-Protocol': SOCKET_PROTOCOL } : {})
  return new Response(null, { status: 101, webSocket, headers })
}
