import { LIMITS } from '../protocol/limits.ts'
import type { LogWrite } from '../protocol/logs.ts'
import type { Membership } from './membership.ts'
import { type Piece, SpoolReader } from './spool.ts'
import type { Task } from './task.ts'

/** Room for the keeper's largest frame. */
const LEAST_ROOM_BYTES = 2 ** 17

interface Source {
  spool: SpoolReader
  noticeBytes: number
  /** Called once all of its output has been sent. */
  onDrained?: () => void
}

/** Sends the output of all tasks to the service, one batch at a time. */
export class LogShipper {
  readonly #membership: Membership
  readonly #onDropped: (cause: string) => void
  readonly #sources = new Map<Task, Source>()
  readonly #scratch = Buffer.allocUnsafe(LIMITS.logBatchBytes)
  #isShipping = false

  constructor(membership: Membership, onDropped: (cause: string) => void) {
    this.#membership = membership
    this.#onDropped = onDropped
  }

  follow(task: Task): void {
    this.#sources.set(task, { spool: new SpoolReader(task.logDir), noticeBytes: 0 })
  }

  /** Resolves once the service has the last of a task's output. A silent task waits for no one. */
  async drain(task: Task): Promise<void> {
    const source = this.#sources.get(task)
    if (source && (task.record.notices || source.spool.exists)) {
      await new Promise<void>((resolve) => {
        source.onDrained = resolve
        void this.ship()
      })
    }
    this.#sources.delete(task)
  }

  async ship(): Promise<void> {
    if (this.#isShipping) return
    this.#isShipping = true
    for (let goesOn = true; goesOn; ) {
      const { chunks, isBacklog } = this.#gather()
      if (chunks.length === 0) break
      await this.#membership
        .call((client, node) => client.writeLogs(node, { chunks }))
        .catch((error: Error) => this.#onDropped(error.message))
      // A trickle waits for the next call, so that a chatty task costs a few requests a second.
      goesOn = isBacklog || [...this.#sources.values()].some(({ onDrained }) => onDrained)
    }
    this.#isShipping = false
  }

  #gather(): { chunks: LogWrite[]; isBacklog: boolean } {
    const chunks: LogWrite[] = []
    let roomBytes: number = LIMITS.logBatchBytes
    let isBacklog = false
    for (const [task, source] of [...this.#sources]) {
      const roomChunks = LIMITS.logBatchChunks - chunks.length - 1
      if (roomBytes < 2 * LEAST_ROOM_BYTES || roomChunks < 1) return { chunks, isBacklog: true }
      const scratch = this.#scratch.subarray(0, roomBytes - LEAST_ROOM_BYTES)
      const pieces = [...takeNotices(task, source), ...source.spool.read(scratch, roomChunks)]
      for (const { stream, offset, parts, bytes } of pieces) {
        const data = Buffer.concat(parts).toString('base64')
        chunks.push({ container: task.record.id, stream, offset, data })
        roomBytes -= bytes
      }
      isBacklog ||= source.spool.isBehind
      // One that had its turn goes to the back, so that a noisy task holds up no other.
      this.#sources.delete(task)
      if (pieces.length === 0 && source.onDrained) source.onDrained()
      else this.#sources.set(task, source)
    }
    return { chunks, isBacklog }
  }
}

function takeNotices({ record }: Task, source: Source): Piece[] {
  const offset = source.noticeBytes
  const fresh = Buffer.from(record.notices ?? '').subarray(offset, offset + LEAST_ROOM_BYTES)
  source.noticeBytes += fresh.length
  return fresh.length ? [{ stream: 'notice', offset, parts: [fresh], bytes: fresh.length }] : []
}
