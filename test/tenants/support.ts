import { once } from 'node:events'
import { globSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect } from 'vitest'
import { WebSocket } from 'ws'
import { Api } from '../service/harness.ts'
import { startServer, type TestServer } from '../support/server.ts'

export const MAIN = '/v1/clusters/main'
export const SIZE = { memory: 1024, cpu: 1 }

export type Reply = Awaited<ReturnType<Api['send']>>

/** Someone with a token, or none, who sees every status as it is. */
export class Holder extends Api {
  /** Of the token, or of the app or node that it is for. */
  readonly id: string

  constructor(url: string, token = '', id = '') {
    super(url, token)
    this.id = id
  }

  /** Such as `401 tokenRevoked`, or `200`. */
  async verdict(method: string, path: string, body?: unknown): Promise<string> {
    return verdictOf(await this.send(method, path, body))
  }

  async issue(request: object): Promise<Holder> {
    return this.#holder(await this.ok('POST', '/v1/tokens', request))
  }

  async register(node: string, cluster = MAIN): Promise<Holder> {
    const resources = { memory: '1Ti', cpu: 1000 }
    return this.#holder(await this.ok('PUT', `${cluster}/nodes/${node}`, { resources }))
  }

  async submit(request: object = {}, cluster = MAIN): Promise<Holder> {
    return this.#holder(await this.ok('POST', `${cluster}/apps`, { name: 'work', ...request }))
  }

  /** Resolves with the socket, or with the status that refused it. */
  async openSocket(path: string): Promise<WebSocket | number> {
    const socket = new WebSocket(this.url.replace('http', 'ws') + path, { headers: this.headers })
    const refused = once(socket, 'unexpected-response').then(([request, response]) => {
      request.destroy()
      return response.statusCode
    })
    return Promise.race([once(socket, 'open').then(() => socket), refused])
  }

  #holder({ token, id }: { token: string; id: string }): Holder {
    return new Holder(this.url, token, id)
  }
}

export function verdictOf({ status, body }: Reply): string {
  return status < 400 ? `${status}` : `${status} ${body?.code}`
}

export class Service {
  server!: TestServer
  #tenants = 0

  get operator(): Holder {
    return this.holder(this.server.operatorToken)
  }

  holder(token?: string): Holder {
    return new Holder(this.server.url, token)
  }

  /** A new tenant with the cluster `main`. The admin's `id` is the tenant's name. */
  async tenant(request: object = {}, config: object = {}): Promise<Holder> {
    const name = `tenant-${++this.#tenants}`
    const { token } = await this.operator.ok('POST', '/v1/tenants', { name, ...request })
    const admin = new Holder(this.server.url, token, name)
    await admin.ok('PUT', MAIN, config)
    return admin
  }

  /** Whether any object's files hold the text. */
  stores(text: string): boolean {
    const files = globSync(join(this.server.dataDir, '**/*.sqlite*'))
    return files.some((file) => readFileSync(file).includes(text))
  }
}

/** One server for the tests of a file. */
export function useService(env?: Record<string, string | undefined>): Service {
  const service = new Service()
  beforeAll(async () => {
    service.server = await startServer({ env })
  })
  afterAll(() => service.server?.stop())
  return service
}

/** Has the app ask for containers, and gives the ids of those granted at once. */
export async function grant(app: Holder, count = 1, launch?: object): Promise<string[]> {
  const asks = [{ id: 'ask', count, resources: SIZE, launch }]
  const { events } = await app.ok('POST', `${MAIN}/apps/${app.id}/allocate`, { seq: 1, asks })
  return events.map((event: { container: string }) => event.container)
}

/** A node, and ann's app with one container launched on it. */
export async function startWork(admin: Holder) {
  const ann = await admin.issue({ role: 'user', user: 'ann' })
  const joiner = await admin.issue({ role: 'node' })
  const node = await joiner.register('n1')
  const app = await ann.submit()
  const [container = ''] = await grant(app, 1, { command: ['true'] })
  return { admin, ann, joiner, node, app, container }
}

export function chunk(container: string, text: string | Buffer, offset = 0, stream = 'stdout') {
  return { container, stream, offset, data: Buffer.from(text).toString('base64') }
}

export function textOf(page: { chunks: { data: string }[] }): string {
  return Buffer.concat(page.chunks.map(({ data }) => Buffer.from(data, 'base64'))).toString()
}

/** Starts a call that waits, and returns once a later call through the same object is answered. */
export async function park(
  holder: Holder,
  call: Parameters<Holder['send']>,
  probe: () => Promise<unknown>,
): Promise<{ reply: Promise<Reply> }> {
  let isAnswered = false
  const reply = holder.send(...call).finally(() => {
    isAnswered = true
  })
  for (let round = 0; round < 3; round++) await probe()
  expect(isAnswered).toBe(false)
  return { reply }
}
