import { useEffect, useState } from 'preact/hooks'
import { type HeddleClient, HeddleError, type LogChunk } from '../../client/index.ts'
import { sleep, untilVisible } from '../poll.ts'
import { useSession } from '../session.ts'

const TAIL_BYTES = 128 * 1024
const LINES_KEPT = 2000
const LINE_CHARACTERS = 4000
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's escapes are what it removes
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g

interface LogLine extends Pick<LogChunk, 'container' | 'stream'> {
  key: number
  text: string
}

export interface Log {
  lines: LogLine[]
  access: 'unknown' | 'granted' | 'refused'
  isComplete: boolean
  /** Earlier lines exist and are not shown. */
  isCut: boolean
}

/** Makes lines of chunks, which may end within a line or a character. */
class LineJoiner {
  lines: LogLine[] = []
  isCut = false
  #made = 0
  readonly #streams = new Map<string, { decoder: TextDecoder; open?: LogLine | undefined }>()

  add({ container, stream, data, offset }: LogChunk): void {
    const name = `${container} ${stream}`
    if (offset > 0 && !this.#streams.has(name)) this.isCut = true
    const state = this.#streams.get(name) ?? { decoder: new TextDecoder() }
    this.#streams.set(name, state)
    const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0))
    for (const piece of state.decoder.decode(bytes, { stream: true }).split(/(?<=\n)/)) {
      if (!state.open) {
        state.open = { key: this.#made++, container, stream, text: '' }
        this.lines.push(state.open)
      }
      // A progress bar writes over its line after a carriage return.
      const text = (state.open.text + piece).replace(ESCAPES, '').replace(/\r*\n$/, '')
      state.open.text = text
        .slice(text.lastIndexOf('\r', text.length - 2) + 1)
        .slice(-LINE_CHARACTERS)
      if (piece.endsWith('\n')) state.open = undefined
    }
    this.isCut ||= this.lines.length > LINES_KEPT
    this.lines = this.lines.slice(-LINES_KEPT)
  }
}

async function follow(
  client: HeddleClient,
  app: string,
  container: string | undefined,
  show: (log: Partial<Log>) => void,
): Promise<void> {
  const joiner = new LineJoiner()
  let cursor: number | undefined
  while (!client.http.options.signal?.aborted) {
    try {
      const from = cursor === undefined ? { tailBytes: TAIL_BYTES } : { cursor, waitMs: 10_000 }
      const page = await client.readLogs(app, { container, ...from })
      for (const chunk of page.chunks) joiner.add(chunk)
      show({
        lines: joiner.lines,
        isCut: joiner.isCut,
        access: 'granted',
        isComplete: page.complete,
      })
      if (page.complete) return
      cursor = page.cursor
      if (!page.more) await sleep(500)
    } catch (error) {
      if (error instanceof HeddleError && !error.isTransient) return show({ access: 'refused' })
      await sleep(2000)
    }
    await untilVisible()
  }
}

/** The end of an app's log, or of one container's, as it grows. */
export function useLog(app: string, container: string | undefined): Log {
  const { client, identity } = useSession()
  const access = identity.role === 'viewer' ? 'refused' : 'unknown'
  const [log, setLog] = useState<Log>({ lines: [], access, isComplete: false, isCut: false })
  useEffect(() => {
    if (access === 'refused') return
    const stop = new AbortController()
    void follow(client.with({ signal: stop.signal }), app, container, (change) =>
      setLog((earlier) => ({ ...earlier, ...change })),
    )
    return () => stop.abort()
  }, [client, app, container])
  return log
}
