import { execFileSync } from 'node:child_process'
import { closeSync, constants, fchownSync, openSync, readSync, rmSync, unlinkSync } from 'node:fs'
import { Socket } from 'node:net'
import type { Account } from './accounts.ts'
import { FRAME_BYTES } from './spool.ts'

const FIFOS_AT_ONCE = 128
/** A task that ends sooner is spared a stream: what it wrote waits in the pipe. */
const FOLLOW_AFTER_MS = 20
/** More than any pipe holds; a process that the task left behind may write without end. */
const MOST_READS = 32

const buffer = Buffer.allocUnsafe(FRAME_BYTES)
const PREFIX = `${process.pid}-${Date.now()}`
const spareFifos: string[] = []
let fifoCount = 0

process.on('exit', () => {
  for (const path of spareFifos) rmSync(path, { force: true })
})

function takeFifo(directory: string): string {
  if (spareFifos.length === 0) {
    const paths = Array.from(
      { length: FIFOS_AT_ONCE },
      () => `${directory}/${PREFIX}-${fifoCount++}`,
    )
    execFileSync('mkfifo', ['-m', '600', ...paths], { cwd: '/', stdio: 'pipe' })
    spareFifos.push(...paths)
  }
  return spareFifos.pop() ?? ''
}

/**
 * A real pipe for a task's output. Node's own are sockets, on which `> /dev/stderr` fails, and a
 * plain file would be emptied by it.
 */
export class Pipe {
  readonly writeEnd: number
  readonly #readEnd: number
  readonly #onData: (data: Buffer) => void
  readonly #timer: NodeJS.Timeout
  #socket: Socket | undefined

  constructor(directory: string, { ids }: Account, onData: (data: Buffer) => void) {
    const path = takeFifo(directory)
    this.#readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
    this.writeEnd = openSync(path, constants.O_WRONLY)
    unlinkSync(path)
    // Only its owner may open it anew.
    if (ids) fchownSync(this.writeEnd, ids.uid, ids.gid)
    this.#onData = onData
    this.#timer = setTimeout(() => this.#follow(), FOLLOW_AFTER_MS)
  }

  /** Passes on all that has been written so far. Call it once, when the task has ended. */
  drain(): void {
    if (this.#socket?.destroyed) return
    try {
      for (let reads = 0; reads < MOST_READS; reads++) {
        const count = readSync(this.#readEnd, buffer)
        if (count > 0) this.#onData(buffer.subarray(0, count))
        else return void (this.#socket ?? this.#close())
      }
    } catch {
      // Empty, but another process still holds it open.
    }
  }

  #close(): void {
    clearTimeout(this.#timer)
    closeSync(this.#readEnd)
  }

  #follow(): void {
    const callback = (count: number): boolean => {
      this.#onData(buffer.subarray(0, count))
      return true
    }
    this.#socket = new Socket({ fd: this.#readEnd, writable: false, onread: { buffer, callback } })
    this.#socket.on('error', () => {}).resume()
  }
}
