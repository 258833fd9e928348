import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { type ClientOptions, HeddleClient } from '../../src/client/index.ts'
import { heddleBin } from './server.ts'

type Env = Record<string, string | undefined>

export interface Running {
  process: ChildProcess
  /** Standard output and standard error so far. */
  output(): string
  /** The exit code, or null after a signal. */
  exited: Promise<number | null>
  end(signal: NodeJS.Signals): Promise<number | null>
}

export interface Serving extends Running {
  url: string
  port: number
  dataDir: string
  /** The local tenant's admin. */
  client(options?: Partial<ClientOptions>): HeddleClient
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

export function isUp(url: string): Promise<boolean> {
  return fetch(`${url}/healthz`).then(
    ({ ok }) => ok,
    () => false,
  )
}

/** A throwaway home in which `heddle` runs as it does for a user, and sees no real login. */
export class Sandbox {
  readonly dir = mkdtempSync(join(tmpdir(), 'heddle-'))
  readonly #command: string[]
  readonly #started: Running[] = []

  constructor(command = [process.execPath, heddleBin()]) {
    this.#command = command
    // An agent started as root runs tasks as another user, who must reach their directories.
    chmodSync(this.dir, 0o711)
  }

  /** Starts any program, to be ended by `close`. */
  spawn([program = '', ...args]: string[], env: Env = {}): Running {
    const child = spawn(program, args, {
      cwd: this.dir,
      env: { PATH: process.env.PATH, HOME: this.dir, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    })
    let output = ''
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        output += text
      })
    }
    const exited = once(child, 'close').then(([code]) => code)
    const end = (signal: NodeJS.Signals): Running['exited'] => {
      child.kill(signal)
      return exited
    }
    const running = { process: child, output: () => output, exited, end }
    this.#started.push(running)
    return running
  }

  start(args: string[], env?: Env): Running {
    return this.spawn([...this.#command, ...args], env)
  }

  async run(args: string[], env?: Env): Promise<{ code: number | null; output: string }> {
    const { exited, output } = this.start(args, env)
    return { code: await exited, output: output() }
  }

  /** `heddle serve`, once it is ready. It takes a free port unless `args` names one. */
  async serve(args: string[] = [], env?: Env): Promise<Serving> {
    const running = this.start(['serve', '--json', '--port', '0', ...args], env)
    const { url, dataDir } = await readAnnouncement(running)
    const client = (options?: Partial<ClientOptions>): HeddleClient => {
      const token = options?.token ?? readFileSync(join(dataDir, 'admin-token'), 'utf8').trim()
      return new HeddleClient({ url, ...options, token })
    }
    return { ...running, url, port: Number(new URL(url).port), dataDir, client }
  }

  /** Ends all that was started, last first, as Ctrl-C would, and removes the home. */
  async close(): Promise<void> {
    for (const { process: child, end } of this.#started.reverse()) {
      const timer = setTimeout(() => child.kill('SIGKILL'), 5000)
      await end('SIGINT')
      clearTimeout(timer)
    }
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 })
  }
}

/** The Worker's logs share the stream, and may come first. */
function readAnnouncement(running: Running): Promise<{ url: string; dataDir: string }> {
  return new Promise((resolve, reject) => {
    createInterface({ input: running.process.stdout as NodeJS.ReadableStream }).on(
      'line',
      (line) => {
        if (line.startsWith('{"url":')) resolve(JSON.parse(line))
      },
    )
    running.exited.then(() => reject(new Error(`heddle serve ended:\n${running.output()}`)), reject)
  })
}
