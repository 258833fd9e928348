import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Workerd, type WorkerdOptions } from '../../src/cli/serve/workerd.ts'
import { builtPart } from './build.ts'

type Env = Record<string, string | undefined>

type ServerOptions = Partial<
  Pick<WorkerdOptions, 'env' | 'workerDir' | 'extraArgs' | 'isOneIsolate'>
>

export interface TestServer {
  url: string
  operatorToken: string
  /** Each object's database is `objects/heddle-CLASS/ID.sqlite` in here. */
  dataDir: string
  /** workerd's process id, which changes at a restart. */
  pid(): number | undefined
  /** All that workerd has printed, the Worker's logs included. */
  output(): string
  /** SIGKILL. The data stays. */
  kill(): Promise<void>
  /** Kills it if it runs, then starts it on the same port and data, with `env` changed. */
  restart(env?: Env): Promise<void>
  /** Kills it and removes its data. */
  stop(): Promise<void>
}

/** The path of the `heddle` command, freshly built. Run it with `process.execPath`. */
export function heddleBin(): string {
  builtPart('worker')
  return join(builtPart('cli'), 'heddle.js')
}

/** The Worker on real workerd, with no tenants. It sees every `HEDDLE_*` variable in `env`. */
export async function startServer(options: ServerOptions = {}): Promise<TestServer> {
  const { workerDir = builtPart('worker'), extraArgs, isOneIsolate } = options
  const dataDir = mkdtempSync(join(tmpdir(), 'heddle-server-'))
  const env: Env = {
    PATH: process.env.PATH,
    HEDDLE_OPERATOR_TOKEN: randomBytes(32).toString('hex'),
    HEDDLE_SIGNING_KEY: randomBytes(32).toString('hex'),
    ...options.env,
  }
  let workerd: Workerd
  let port = 0
  let output = ''

  async function start(): Promise<void> {
    workerd = new Workerd({
      workerDir,
      dataDir,
      address: `127.0.0.1:${port}`,
      env,
      extraArgs,
      isOneIsolate,
      output: 'pipe',
    })
    for (const stream of [workerd.process.stdout, workerd.process.stderr]) {
      stream?.on('data', (text) => {
        output += text
        if (process.env.SHOW_SERVER_OUTPUT) process.stderr.write(text)
      })
    }
    const boundPort = await workerd.listening
    if (!boundPort) throw new Error(`workerd ended with ${await workerd.ended}:\n${output}`)
    port = boundPort
  }

  async function kill(): Promise<void> {
    workerd.process.kill('SIGKILL')
    await workerd.ended
  }

  await start()
  return {
    url: `http://127.0.0.1:${port}`,
    operatorToken: env.HEDDLE_OPERATOR_TOKEN ?? '',
    dataDir,
    pid: () => workerd.process.pid,
    output: () => output,
    kill,
    async restart(changes) {
      await kill()
      Object.assign(env, changes)
      await start()
    },
    async stop() {
      await kill()
      rmSync(dataDir, { recursive: true, force: true })
    },
  }
}
