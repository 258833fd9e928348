import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { join } from 'node:path'
import { afterAll, beforeAll, type TestContext, vi } from 'vitest'
import {
  type AppView,
  type ClusterConfig,
  HeddleClient,
  type Job,
  type Launch,
  type LogStream,
} from '../../src/client/index.ts'
import { type Running, Sandbox } from '../support/serve.ts'
import { startServer, type TestServer } from '../support/server.ts'

export const IS_ROOT = process.getuid?.() === 0

type Terms = Omit<Job, 'launch'> & { launch?: Partial<Launch>; user?: string }

export function until<T>(condition: () => T | Promise<T>) {
  return vi.waitUntil(condition, { timeout: 30_000, interval: 25 })
}

export function isRunning(pid: number | string): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

/** One service for the file. Each test gets a cluster of its own from the function returned. */
export function useService() {
  let server: TestServer
  let admin: HeddleClient
  beforeAll(async () => {
    server = await startServer()
    const operator = new HeddleClient({
      url: server.url,
      token: server.operatorToken,
      retryForMs: 30_000,
    })
    admin = operator.with({ token: (await operator.createTenant({ name: 'lab' })).token })
  })
  afterAll(() => server.stop())
  return async ({ onTestFinished }: TestContext, config: ClusterConfig = {}) => {
    const client = admin.with({ cluster: randomUUID() })
    await client.putCluster(config)
    const lab = new Lab(server, client, await client.createToken({ role: 'node' }))
    onTestFinished(() => lab.close())
    return lab
  }
}

export class Lab {
  readonly box = new Sandbox()
  readonly workDir = join(this.box.dir, 'work')
  readonly server: TestServer
  readonly client: HeddleClient
  readonly joinToken: { id: string; token: string }
  readonly #closers: (() => void)[] = []

  constructor(server: TestServer, client: HeddleClient, joinToken: Lab['joinToken']) {
    this.server = server
    this.client = client
    this.joinToken = joinToken
    // Tasks leave their traces here, whichever user they run as.
    chmodSync(this.box.dir, 0o1777)
  }

  path(name: string): string {
    return join(this.box.dir, name)
  }

  write(name: string, text = ''): string {
    writeFileSync(this.path(name), text, { mode: 0o755 })
    return this.path(name)
  }

  /** Waits for a task to write a line to the file. */
  async read(name: string): Promise<string> {
    const path = this.path(name)
    return (await until(() => existsSync(path) && readFileSync(path, 'utf8'))).trim()
  }

  startAgent(flags: string[] = [], env = {}): Running {
    const defaults = ['--work-dir', this.workDir, '--name', 'n1', '--cpu', '8', '--memory', '8G']
    return this.box.start(['agent', ...defaults, ...flags], {
      PATH: `${this.box.dir}:/usr/bin:/bin`,
      HEDDLE_URL: this.server.url,
      HEDDLE_TOKEN: this.joinToken.token,
      HEDDLE_CLUSTER: this.client.cluster,
      ...env,
    })
  }

  async agent(flags: string[] = [], env = {}): Promise<Running> {
    const agent = this.startAgent(flags, env)
    await until(() => {
      if (agent.process.exitCode !== null) throw new Error(`the agent ended: ${agent.output()}`)
      return agent.output().includes('Joined')
    })
    return agent
  }

  /** Submits a shell script, to run in the sandbox's directory. */
  async submit(script: string, { launch, user, ...terms }: Terms = {}): Promise<string> {
    const command = ['sh', '-c', script]
    const job = {
      resources: { cpu: 1 },
      ...terms,
      launch: { command, cwd: this.box.dir, ...launch },
    }
    return (await this.client.submit({ name: 'test', user, job })).id
  }

  async outcome(id: string) {
    await this.client.waitForApp(id)
    const app: AppView = await until(async () => {
      const view = await this.client.getApp(id)
      return view.containers === 0 && view
    })
    const [stdout, stderr, notice] = await Promise.all([
      this.log(id),
      this.log(id, 'stderr'),
      this.log(id, 'notice'),
    ])
    return { id, state: app.state, ...app.job?.lastEnd, stdout, stderr, notice }
  }

  async run(script: string, terms?: Terms) {
    return this.outcome(await this.submit(script, terms))
  }

  async log(app: string, stream: LogStream = 'stdout'): Promise<string> {
    const parts = []
    for (let cursor = 0, more = true; more; ) {
      const page = await this.client.readLogs(app, { stream, cursor })
      parts.push(...page.chunks.map(({ data }) => Buffer.from(data, 'base64')))
      ;({ cursor, more } = page)
    }
    return Buffer.concat(parts).toString()
  }

  /** A way to the service that can be cut or lose replies, and treats WebSockets as it is told. */
  async link(sockets: 'passed' | 'refused' | 'cut once open' = 'passed') {
    const open = new Set<Socket>()
    const link = {
      url: '',
      isUp: true,
      upgrades: 0,
      /** Allocate and sync calls over HTTP, and those among them that wait. */
      polls: 0,
      longPolls: 0,
      /** Cuts the connection in place of passing a reply that this is true for. */
      loses: (_reply: string) => false,
      cut() {
        link.isUp = false
        for (const socket of open) socket.destroy()
      },
    }
    const proxy = createServer({ noDelay: true }, (near) => {
      const far = connect({
        port: Number(new URL(this.server.url).port),
        host: '127.0.0.1',
        noDelay: true,
      })
      const end = () => {
        near.destroy()
        far.destroy()
        open.delete(near)
      }
      open.add(near)
      for (const socket of [near, far]) socket.on('error', end).on('close', end)
      let isSocket = false
      near.on('data', (data) => {
        const text = data.toString()
        const isUpgrade = /^upgrade: websocket/im.test(text)
        if (isUpgrade) link.upgrades++
        if (/^POST \S+\/(allocate|sync) /.test(text)) link.polls++
        if (/"waitMs":[1-9]/.test(text)) link.longPolls++
        if (!link.isUp || (isSocket && sockets === 'cut once open')) end()
        else if (isUpgrade && sockets === 'refused') near.end('HTTP/1.1 400 Bad Request\r\n\r\n')
        else far.write(data)
        isSocket ||= isUpgrade
      })
      far.on('data', (data) => (link.loses(data.toString()) ? end() : near.write(data)))
    }).listen(0, '127.0.0.1')
    await once(proxy, 'listening')
    link.url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`
    this.#closers.push(() => {
      link.cut()
      proxy.close()
    })
    return link
  }

  async close(): Promise<void> {
    await this.box.close()
    for (const close of this.#closers) close()
  }
}
