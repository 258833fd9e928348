import type { LogChunk } from '../../protocol/logs.ts'
import { counted } from '../../protocol/words.ts'
import { note } from '../output/print.ts'
import { terminalFilter } from './terminal-text.ts'

export interface LogStyle {
  /** Print whole lines, each under the task or container that wrote it. */
  isLabelled: boolean
  /** Where the tasks' standard output goes. */
  stdout: NodeJS.WriteStream
  /** The chunks begin part of the way in. */
  isTail?: boolean
}

/** One stream of one container. */
interface Source {
  nextOffset: number
  label: Buffer
  destination: NodeJS.WriteStream
  filter: ((bytes: Buffer) => Buffer) | undefined
  partialLine: Buffer
}

const NEWLINE = Buffer.from('\n')
const NOTHING = Buffer.alloc(0)
const LONGEST_LINE_BYTES = 2 ** 20
const RESET_COLORS = '\x1b[0m'

/** Prints tasks' output: byte for byte to a pipe or a file, and filtered to a terminal. */
export class LogPrinter {
  readonly #style: LogStyle
  readonly #sources = new Map<string, Source>()
  readonly #notices = new Set<string>()
  readonly #colored = new Set<NodeJS.WriteStream>()

  constructor(style: LogStyle) {
    this.#style = style
  }

  async print(chunks: readonly LogChunk[]): Promise<void> {
    for (const chunk of chunks) {
      const bytes = Buffer.from(chunk.data, 'base64')
      if (chunk.stream === 'notice') this.#printNotices(bytes.toString())
      else await this.#printOutput(chunk, bytes)
    }
  }

  /** Prints the lines that never got their end. */
  async finish(): Promise<void> {
    for (const source of this.#sources.values()) {
      if (source.partialLine.length > 0)
        await write(source.destination, labelLines(source, NEWLINE))
    }
    for (const destination of this.#colored) await write(destination, RESET_COLORS)
  }

  /** Each task of an array may bring the same notice. */
  #printNotices(text: string): void {
    for (const line of text.split('\n')) {
      if (line && !this.#notices.has(line)) note(line)
      this.#notices.add(line)
    }
  }

  async #printOutput(chunk: LogChunk, bytes: Buffer): Promise<void> {
    const source = this.#sourceOf(chunk)
    const { destination, nextOffset, filter } = source
    if (chunk.offset > nextOffset) {
      note(
        `${source.label}${counted(chunk.offset - nextOffset, 'byte')} of ${chunk.stream} were not kept`,
      )
    }
    source.nextOffset = chunk.offset + bytes.length
    const shown = filter?.(bytes) ?? bytes
    if (filter && shown.includes(0x1b)) this.#colored.add(destination)
    await write(destination, this.#style.isLabelled ? labelLines(source, shown) : shown)
  }

  #sourceOf({ container, stream, task, offset }: LogChunk): Source {
    const { isLabelled, stdout, isTail } = this.#style
    const key = `${container} ${stream}`
    const destination = stream === 'stdout' ? stdout : process.stderr
    const source = this.#sources.get(key) ?? {
      nextOffset: isTail ? offset : 0,
      label: isLabelled ? Buffer.from(`[${task?.index ?? container}] `) : NOTHING,
      destination,
      filter: destination.isTTY ? terminalFilter() : undefined,
      partialLine: NOTHING,
    }
    this.#sources.set(key, source)
    return source
  }
}

/** The lines that these bytes complete, each after the source's label. */
function labelLines(source: Source, bytes: Buffer): Buffer {
  const parts: Buffer[] = []
  let rest = Buffer.concat([source.partialLine, bytes])
  for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
    parts.push(source.label, rest.subarray(0, end + 1))
    rest = rest.subarray(end + 1)
  }
  const isTooLong = rest.length > LONGEST_LINE_BYTES
  if (isTooLong) parts.push(source.label, rest, NEWLINE)
  source.partialLine = isTooLong || rest.length === 0 ? NOTHING : Buffer.from(rest)
  return Buffer.concat(parts)
}

/** Waits for a slow reader, so that output does not pile up in memory. */
function write(destination: NodeJS.WriteStream, data: Buffer | string): Promise<unknown> {
  return new Promise((resolve) => destination.write(data, resolve))
}
