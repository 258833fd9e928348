import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
} from 'node:fs'
import { LIMITS } from '../protocol/limits.ts'
import type { LogStream } from '../protocol/logs.ts'

export interface Piece {
  stream: LogStream
  offset: number
  parts: Buffer[]
  bytes: number
}

/** A frame is a byte for the stream, a double for the offset, four bytes of length, and the data. */
const HEADER_BYTES = 13
const OFFSET_AT = 1
const LENGTH_AT = 9
export const FRAME_BYTES = 2 ** 16
const SEGMENT_BYTES = 2 ** 20
const SEGMENTS_KEPT = LIMITS.logStreamBytes / SEGMENT_BYTES

/** Stores a task's output in numbered segments. A silent task gets no file. */
export class SpoolWriter {
  readonly #directory: string
  readonly #offsets = { stdout: 0, stderr: 0 }
  #segment = 0
  #segmentBytes = 0

  constructor(directory: string) {
    this.#directory = directory
  }

  write(stream: 'stdout' | 'stderr', data: Buffer): void {
    const offset = this.#offsets[stream]
    this.#offsets[stream] = offset + data.length
    const frame = Buffer.allocUnsafe(HEADER_BYTES + data.length)
    frame.writeUInt8(stream === 'stdout' ? 0 : 1)
    frame.writeDoubleBE(offset, OFFSET_AT)
    frame.writeUInt32BE(data.length, LENGTH_AT)
    data.copy(frame, HEADER_BYTES)
    try {
      if (this.#segmentBytes === 0) {
        mkdirSync(this.#directory, { recursive: true })
        rmSync(`${this.#directory}/${this.#segment - SEGMENTS_KEPT}`, { force: true })
      }
      appendFileSync(`${this.#directory}/${this.#segment}`, frame)
      this.#segmentBytes += frame.length
      if (this.#segmentBytes < SEGMENT_BYTES) return
    } catch {
      // On a full disk a frame may be cut short, and then nothing may follow it in that segment.
    }
    this.#segment++
    this.#segmentBytes = 0
  }
}

/**
 * Reads what a `SpoolWriter` has stored. After a restart it begins again at the oldest
 * segment, and the service skips what it already has.
 */
export class SpoolReader {
  /** The last read left output behind. */
  isBehind = false
  readonly #directory: string
  #segment = -1
  #position = 0

  constructor(directory: string) {
    this.#directory = directory
  }

  get exists(): boolean {
    return existsSync(this.#directory)
  }

  /** The next output, up to the size of `scratch`, which must hold a whole frame. */
  read(scratch: Buffer, mostPieces: number): Piece[] {
    if (!this.exists) return []
    const segments = readdirSync(this.#directory)
      .map(Number)
      .sort((a, b) => a - b)
    for (const segment of segments) {
      if (segment > this.#segment) [this.#segment, this.#position] = [segment, 0]
      const path = `${this.#directory}/${segment}`
      const bytes = readAt(path, this.#position, scratch)
      const pieces = this.#split(bytes, mostPieces)
      const isNewest = segment === segments.at(-1)
      this.isBehind = !isNewest || bytes.length === scratch.length || pieces.length === mostPieces
      if (pieces.length > 0 || isNewest) return pieces
      rmSync(path, { force: true })
    }
    return []
  }

  #split(bytes: Buffer, mostPieces: number): Piece[] {
    const pieces: Piece[] = []
    let start = 0
    while (start + HEADER_BYTES <= bytes.length && pieces.length < mostPieces) {
      const end = start + HEADER_BYTES + bytes.readUInt32BE(start + LENGTH_AT)
      if (end > bytes.length) break
      const stream = bytes[start] === 0 ? 'stdout' : 'stderr'
      const offset = bytes.readDoubleBE(start + OFFSET_AT)
      const data = bytes.subarray(start + HEADER_BYTES, end)
      const last = pieces.at(-1)
      const follows = last?.stream === stream && last.offset + last.bytes === offset
      if (follows && last.bytes + data.length <= LIMITS.logChunkBytes) {
        last.parts.push(data)
        last.bytes += data.length
      } else pieces.push({ stream, offset, parts: [data], bytes: data.length })
      start = end
    }
    this.#position += start
    return pieces
  }
}

function readAt(path: string, position: number, scratch: Buffer): Buffer {
  let file: number | undefined
  try {
    file = openSync(path, 'r')
    return scratch.subarray(0, readSync(file, scratch, 0, scratch.length, position))
  } catch {
    // The keeper drops the oldest segment of a task that writes faster than it can be sent.
    return scratch.subarray(0, 0)
  } finally {
    if (file !== undefined) closeSync(file)
  }
}
