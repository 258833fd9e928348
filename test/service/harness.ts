import { randomUUID } from 'node:crypto'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { WebSocket } from 'ws'
import type { TestServer } from '../support/server.ts'

export const NODE = { resources: { memory: 8192, cpu: 8 } }
export const SMALL = { memory: 1024, cpu: 1 }

/** Plain HTTP under one path with one token, so that tests see exactly what is on the wire. */
export class Api {
  readonly url: string
  readonly token: string

  constructor(url: string, token: string) {
    this.url = url
    this.token = token
  }

  get headers(): Record<string, string> {
    return this.token ? { authorization: `Bearer ${this.token}` } : {}
  }

  as(token: string) {
    return new Api(this.url, token)
  }

  at(path: string) {
    return new Api(this.url + path, this.token)
  }

  /** A string, bytes or a stream are sent as they are. */
  async send(method: string, path: string, body?: unknown, headers = {}) {
    const isRaw =
      typeof body === 'string' || body instanceof Uint8Array || body instanceof ReadableStream
    const response = await fetch(this.url + path, {
      method,
      headers: { ...this.headers, ...headers },
      body: isRaw ? body : JSON.stringify(body),
      duplex: 'half',
    })
    const text = await response.text()
    const isJson = /[/+]json/.test(response.headers.get('content-type') ?? '')
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson && text ? JSON.parse(text) : text,
    }
  }

  /** The body of a call that must succeed. */
  async ok(method: string, path: string, body?: unknown, headers = {}) {
    const reply = await this.send(method, path, body, headers)
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${JSON.stringify(reply.body)}`)
    return reply.body
  }

  get(path: string) {
    return this.ok('GET', path)
  }

  post(path: string, body?: unknown) {
    return this.ok('POST', path, body)
  }

  /** Registers a node, and gives its routes under its own token. */
  async node(id: string, registration: object = NODE) {
    const path = `/nodes/${encodeURIComponent(id)}`
    const { token } = await this.ok('PUT', path, registration)
    return this.at(path).as(token)
  }

  /** Submits an app, and gives its routes under its own token. */
  async app(request: object = {}) {
    const { id, token } = await this.post('/apps', { name: 'test', ...request })
    return Object.assign(this.at(`/apps/${id}`).as(token), { id })
  }

  socket(path: string) {
    const { headers } = this
    return Socket.open(new WebSocket(this.url + path, { headers, perMessageDeflate: false }))
  }
}

export class Socket {
  readonly raw: WebSocket
  readonly closed: Promise<{ code: number; reason: string }>
  readonly unread: string[] = []
  #onMessage = () => {}

  constructor(raw: WebSocket) {
    this.raw = raw
    this.closed = new Promise((resolve) => {
      raw.on('close', (code, reason) => resolve({ code, reason: String(reason) }))
    })
    raw.on('message', (data) => {
      this.unread.push(String(data))
      this.#onMessage()
    })
  }

  /** Rejects with the problem document if the upgrade is refused. */
  static open(raw: WebSocket) {
    const socket = new Socket(raw)
    return new Promise<Socket>((resolve, reject) => {
      raw.on('open', () => resolve(socket))
      raw.on('error', reject)
      raw.on('unexpected-response', async (_, response) => {
        reject(JSON.parse(Buffer.concat(await response.toArray()).toString()))
      })
    })
  }

  send(message: unknown) {
    this.raw.send(typeof message === 'string' ? message : JSON.stringify(message))
  }

  async next() {
    while (this.unread.length === 0) {
      await new Promise<void>((resolve) => {
        this.#onMessage = resolve
      })
    }
    const text = this.unread.shift()!
    return text === 'pong' ? text : JSON.parse(text)
  }

  call(message: unknown) {
    this.send(message)
    return this.next()
  }
}

/** The service's root, under the admin token of a new tenant. */
export async function newTenant(server: TestServer) {
  const operator = new Api(server.url, server.operatorToken)
  const { token } = await operator.post('/v1/tenants', { name: randomUUID() })
  return operator.as(token)
}

export async function newCluster(tenant: Api, config: object = {}) {
  const name = randomUUID()
  const cluster = Object.assign(tenant.at(`/v1/clusters/${name}`), { name })
  await cluster.ok('PUT', '', config)
  return cluster
}

export async function clusterWithNodeAndApp(tenant: Api, config: object = {}) {
  const cluster = await newCluster(tenant, config)
  return { cluster, node: await cluster.node('n1'), app: await cluster.app() }
}

export function ask(count: number, more: object = {}) {
  return { id: 'work', count, resources: SMALL, ...more }
}

export function typesOf(reply: { events: { type: string }[] }) {
  return reply.events.map(({ type }) => type)
}

export function containersOf(reply: { events: { container: string }[] }) {
  return reply.events.map(({ container }) => container)
}

/** The database of each cluster on the server. */
export function clusterFiles(server: TestServer) {
  const folder = join(server.dataDir, 'objects', 'heddle-ClusterObject')
  const names = readdirSync(folder).filter((name) => /^[0-9a-f]{64}\.sqlite$/.test(name))
  return names.map((name) => join(folder, name))
}

/** Stops the server, works on the cluster's database, and starts it again. */
export async function offline(server: TestServer, work, env = {}) {
  await server.kill()
  const database = new DatabaseSync(clusterFiles(server)[0])
  const result = work(database)
  database.close()
  await server.restart(env)
  return result
}

/** From now on, every commit that stores a launch fails. */
export async function breakLaunchWrites(server: TestServer) {
  const trigger = `CREATE TRIGGER full BEFORE INSERT ON launches BEGIN SELECT RAISE(ABORT, 'disk full'); END`
  await offline(server, (database) => database.exec(trigger))
}

/** What the server has logged each time that it brought this cluster into memory. */
export function loadsOf(server: TestServer, cluster: string) {
  const lines = server.output().match(/\{"level":"info","event":"loaded".*\}/g) ?? []
  return lines.map((line) => JSON.parse(line)).filter((load) => load.cluster === cluster)
}

/** Enough facts that the cluster writes a snapshot when it is next loaded. */
export async function growLog(cluster: Api, nodes = 100) {
  const labels = Object.fromEntries(
    Array.from({ length: 16 }, (_, at) => [`l${at}`, 'x'.repeat(200)]),
  )
  const batch = Array.from({ length: nodes }, (_, at) => ({
    id: `pad-${at}`,
    resources: { pad: 1 },
    labels,
  }))
  await cluster.post('/nodes', { nodes: batch })
}
