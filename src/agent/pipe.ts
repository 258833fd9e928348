import { closeSync, readSync } from 'node:fs'
import { Socket } from 'node:net'
import type { Fifo } from './fifos.ts'
import { FRAME_BYTES } from './spool.ts'

/** A task that ends sooner is spared a stream: what it wrote waits in the pipe. */
const FOLLOW_AFTER_MS = 20
/** More than any pipe holds; a process that the task left behind may write without end. */
const MOST_READS = 32

const buffer = Buffer.allocUnsafe(FRAME_BYTES)

interface Listeners {
  onData(data: Buffer): void
  /** The last writer has closed a pipe that is being followed. */
  onEnd(): void
}

/**
 * A real pipe for a task's output. Node's own are sockets, on which `> /dev/stderr` fails, and a
 * plain file would be emptied by it.
 */
export class Pipe {
  readonly writeEnd: number
  readonly #readEnd: number
  readonly #listeners: Listeners
  readonly #timer: NodeJS.Timeout
  #socket: Socket | undefined

  constructor(fifo: Fifo, listeners: Listeners) {
    this.#readEnd = fifo.readEnd
    this.writeEnd = fifo.writeEnd
    this.#listeners = listeners
    this.#timer = setTimeout(() => this.follow(), FOLLOW_AFTER_MS)
  }

  /** Passes output on as it comes. */
  follow(): void {
    clearTimeout(this.#timer)
    const callback = (count: number): boolean => {
      this.#listeners.onData(buffer.subarray(0, count))
      return true
    }
    const socket = new Socket({ fd: this.#readEnd, writable: false, onread: { buffer, callback } })
    socket.on('error', () => {}).resume()
    socket.on('end', () => {
      this.#listeners.onEnd()
      socket.destroy()
    })
    this.#socket = socket
  }

  /** Passes on all that has been written so far. Call it once, when the task has ended. */
  drain(): void {
    if (this.#socket?.destroyed) return
    try {
      for (let reads = 0; reads < MOST_READS; reads++) {
        const count = readSync(this.#readEnd, buffer)
        if (count > 0) this.#listeners.onData(buffer.subarray(0, count))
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
}
