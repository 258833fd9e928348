import { once } from 'node:events'
import pLimit from 'p-limit'
import { WebSocket } from 'ws'
import type { HeddleClient } from '../../src/client/index.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import type { NodeCredential, SyncReply } from '../../src/protocol/nodes.ts'
import { isProblem, PING, PING_MS, PONG } from '../../src/protocol/socket.ts'
import { NODE, times } from '../workload.ts'

/** A socket with one call at a time: the driver shares the machine, so it must cost little. */
export class Line<Reply extends object> {
  readonly #socket: WebSocket
  readonly #pinging: NodeJS.Timeout
  #waiting: { resolve(reply: Reply): void; reject(error: Error): void } | undefined

  private constructor(socket: WebSocket) {
    this.#socket = socket
    this.#pinging = setInterval(() => socket.send(PING), PING_MS)
    socket.on('message', (data) => {
      const text = data.toString()
      if (text === PONG) return
      const reply: Reply = JSON.parse(text)
      if (isProblem(reply)) this.#waiting?.reject(new Error(text))
      else this.#waiting?.resolve(reply)
    })
    socket.on('error', (error) => this.#waiting?.reject(error))
    socket.on('close', (code) => {
      this.stopPinging()
      this.#waiting?.reject(new Error(`the socket closed with ${code}`))
    })
  }

  static async open<Reply extends object>(
    client: HeddleClient,
    path: string,
    token: string,
  ): Promise<Line<Reply>> {
    const url = client.http.options.url.replace('http', 'ws') + client.clusterPath + path
    const socket = new WebSocket(url, {
      headers: { authorization: `Bearer ${token}` },
      perMessageDeflate: false,
    })
    await once(socket, 'open')
    return new Line(socket)
  }

  call(request: object): Promise<Reply> {
    this.#socket.send(JSON.stringify(request))
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject }
    })
  }

  stopPinging(): void {
    clearInterval(this.#pinging)
  }

  close(): void {
    this.#waiting = undefined
    this.#socket.terminate()
  }
}

export async function registerNodes(
  client: HeddleClient,
  count: number,
): Promise<NodeCredential[]> {
  const credentials: NodeCredential[] = []
  for (let from = 0; from < count; from += LIMITS.nodesPerCall) {
    const length = Math.min(LIMITS.nodesPerCall, count - from)
    const nodes = times(length, (index) => ({ id: `n${from + index}`, resources: NODE }))
    const { items } = await client.call<{ items: NodeCredential[] }>('POST', '/nodes', {
      json: { nodes },
    })
    credentials.push(...items)
  }
  return credentials
}

/** Nodes on sockets that wait for events as agents do, and report each launch as running. */
export class Fleet {
  launches = 0
  failure: Error | undefined
  readonly #lines: Line<SyncReply>[] = []

  async connect(client: HeddleClient, nodes: NodeCredential[]): Promise<void> {
    await pLimit(32).map(nodes, async ({ id, token }) => {
      const line = await Line.open<SyncReply>(client, `/nodes/${id}/sync`, token)
      this.#lines.push(line)
      this.#serve(line).catch((error) => {
        this.failure ??= error
      })
    })
  }

  /** As machines that lose their power: their sockets stay open, and say nothing. */
  silence(count: number): void {
    for (const line of this.#lines.slice(0, count)) line.stopPinging()
  }

  close(): void {
    for (const line of this.#lines.splice(0)) line.close()
  }

  async #serve(line: Line<SyncReply>): Promise<never> {
    for (let request = {}; ; ) {
      const { cursor, events } = await line.call({ ...request, untilEvent: true })
      this.launches += events.length
      request = {
        ack: cursor,
        containers: events.map(({ container }) => ({ id: container, state: 'running' })),
      }
    }
  }
}

export async function verify(client: HeddleClient): Promise<void> {
  const { violations } = await client.check()
  if (violations.length > 0) throw new Error(violations.join('\n'))
}
