import { chmodSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, vi } from 'vitest'
import { type Running, Sandbox, type Serving } from '../support/serve.ts'
import { heddleBin } from '../support/server.ts'

export interface Ran {
  code: number | null
  stdout: string
  stderr: string
}

export interface Typed extends Running {
  stdout(): string
  stderr(): string
  done(): Promise<Ran>
}

/** A throwaway home with `heddle` on its PATH, in which tests type lines into a shell. */
export class Lab {
  readonly box = new Sandbox()
  readonly dir = this.box.dir
  service!: Serving

  constructor() {
    // The default port may belong to a real service.
    this.write(
      'bin/heddle',
      `#!/bin/sh\n[ "$*" = serve ] && set -- serve --port 0\nexec '${process.execPath}' '${heddleBin()}' "$@"\n`,
    )
    chmodSync(join(this.dir, 'bin/heddle'), 0o755)
  }

  /** With a service, and an agent if its flags are given. */
  static async open(agentFlags?: string): Promise<Lab> {
    const lab = new Lab()
    lab.service = await lab.box.serve()
    if (agentFlags !== undefined) await lab.start(`exec heddle agent ${agentFlags}`, 'Joined')
    return lab
  }

  write(path: string, contents: string | Buffer): void {
    mkdirSync(dirname(join(this.dir, path)), { recursive: true })
    writeFileSync(join(this.dir, path), contents)
  }

  type(line: string, env: Record<string, string> = {}): Typed {
    const PATH = `${join(this.dir, 'bin')}:${process.env.PATH}`
    const running = this.box.spawn(['sh', '-ec', line], { PATH, ...env })
    const [stdout, stderr] = [running.process.stdout!, running.process.stderr!].map((stream) => {
      const chunks: Buffer[] = []
      stream.on('data', (chunk) => chunks.push(chunk))
      return () => Buffer.concat(chunks).toString()
    }) as [() => string, () => string]
    const done = async () => ({ code: await running.exited, stdout: stdout(), stderr: stderr() })
    return { ...running, stdout, stderr, done }
  }

  /** Types a line, and returns once it has printed this. */
  async start(line: string, printed: string, env?: Record<string, string>): Promise<Typed> {
    const typed = this.type(line, env)
    // expect.poll does not work among concurrent tests.
    await vi.waitFor(() => expect(typed.output()).toContain(printed), { timeout: 30_000 })
    return typed
  }

  sh(line: string, env?: Record<string, string>): Promise<Ran> {
    return this.type(line, env).done()
  }

  /** What a line that must succeed prints. */
  async out(line: string, env?: Record<string, string>): Promise<string> {
    const { code, stdout, stderr } = await this.sh(line, env)
    expect(code, `${line}\n${stderr}`).toBe(0)
    return stdout.trimEnd()
  }

  async json(line: string, env?: Record<string, string>) {
    return JSON.parse(await this.out(`${line} --json`, env))
  }

  /** The one line that a failing command prints. */
  async refusal(line: string, env?: Record<string, string>): Promise<string> {
    const { code, stdout, stderr } = await this.sh(line, env)
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' })
    expect(stderr).toMatch(/^heddle: .*\n$/)
    return stderr
  }

  close(): Promise<void> {
    return this.box.close()
  }
}
