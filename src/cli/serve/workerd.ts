import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Duplex } from 'node:stream'
import { type ConfigOptions, STORAGE_SERVICE, writeConfig } from './workerd-config.ts'

export interface WorkerdOptions extends ConfigOptions {
  /** `host:port`; a port of 0 takes any free one. */
  address: string
  extraArgs?: string[]
  /** The data directory's lock. workerd holds it too, so it lasts while anything can write. */
  lockFd?: number
  output?: 'inherit' | 'pipe'
  /** Drops the log of requests. Failures and warnings go to standard error, which is kept. */
  isQuiet?: boolean
}

/**
 * workerd cannot be told to die with its parent. So the shell that becomes workerd first leaves
 * a watcher on a pipe from us: if the pipe closes with no word of farewell, we were killed.
 */
const DIE_WITH_PARENT = `sh -c 'read _ <&3 || kill -9 "$0"' $$ >/dev/null 2>&1 4>&- 5>&- &
exec "$@" 3<&-`

/** One run of the workerd process. */
export class Workerd {
  readonly process: ReturnType<typeof spawn>
  /** Resolves with how it ended, such as `SIGKILL` or `code 1`. */
  readonly ended: Promise<string>
  /** Resolves with the port once it listens, or with nothing if it ends first. */
  readonly listening: Promise<number | undefined>

  constructor(options: WorkerdOptions) {
    const { dataDir, address, extraArgs = [], lockFd, output = 'inherit', isQuiet } = options
    // By this id an object tells a restart from a hibernation.
    const env = { ...options.env, HEDDLE_RUN_ID: randomUUID() }
    const binary: string = createRequire(import.meta.url)('workerd').default
    const objectsDir = join(dataDir, 'objects')
    mkdirSync(objectsDir, { recursive: true, mode: 0o700 })
    const args = ['serve', writeConfig({ ...options, env }), '--import-path', options.workerDir]
    args.push('--directory-path', `${STORAGE_SERVICE}=${objectsDir}`)
    args.push('--socket-addr', `http=${address}`, '--control-fd', '4', ...extraArgs)
    this.process = spawn('/bin/sh', ['-c', DIE_WITH_PARENT, 'sh', binary, ...args], {
      env,
      stdio: ['ignore', isQuiet ? 'ignore' : output, output, 'pipe', 'pipe', lockFd ?? 'ignore'],
    })
    const [lifeline, control] = this.process.stdio.slice(3) as [Duplex, Duplex]
    // The watcher is gone already if the whole process group was signalled.
    lifeline.on('error', () => {})
    this.ended = once(this.process, 'exit').then(([code, signal]) => {
      lifeline.end('\n')
      return signal ?? `code ${code}`
    })
    this.listening = readPort(control)
  }

  /** workerd waits for open connections, and sockets stay open for days: hence the deadline. */
  async stop(graceMs: number): Promise<void> {
    this.process.kill('SIGTERM')
    const timer = setTimeout(() => this.process.kill('SIGKILL'), graceMs)
    await this.ended
    clearTimeout(timer)
  }
}

function readPort(control: Duplex): Promise<number | undefined> {
  return new Promise((resolve) => {
    createInterface({ input: control })
      .on('line', (line) => {
        const { event, socket, port } = JSON.parse(line)
        if (event === 'listen' && socket === 'http') resolve(port)
      })
      .on('close', () => resolve(undefined))
  })
}
