import { type HeddleClient, hasEnded } from '../../client/client.ts'
import { pause } from '../../client/retry.ts'
import type { LogChunk, LogQuery } from '../../protocol/logs.ts'
import type { AppView } from '../../protocol/views.ts'
import { FOLLOW_WAIT_MS } from '../connect.ts'

type ChunkHandler = (chunks: LogChunk[]) => Promise<void>

/** An array changes thousands of times a second, and its watcher should not slow it. */
const ARRAY_PAUSE_MS = 200
/** How long the last words of a killed app's tasks are awaited. */
const LAST_WORDS_MS = 5000
const LAST_WORDS_PAUSE_MS = 25

/** Shows `onView` each state of the app, and gives the last. */
export async function watchToEnd(
  client: HeddleClient,
  first: AppView,
  onView: (app: AppView) => void,
): Promise<AppView> {
  let app = first
  onView(app)
  while (!hasEnded(app)) {
    const readyAtMs = Date.now() + (app.job?.tasks === 1 || app === first ? 0 : ARRAY_PAUSE_MS)
    app = await client.getApp(app.id, { revision: app.revision, waitMs: FOLLOW_WAIT_MS })
    onView(app)
    if (!hasEnded(app) && readyAtMs > Date.now()) await pause(readyAtMs - Date.now())
  }
  return app
}

/** Reads the logs that are there now, and gives the cursor after them. */
export async function readLogs(
  client: HeddleClient,
  id: string,
  query: LogQuery,
  onChunks: ChunkHandler,
): Promise<number> {
  const page = await client.readLogs(id, query)
  await onChunks(page.chunks)
  return page.more ? readLogs(client, id, { ...query, cursor: page.cursor }, onChunks) : page.cursor
}

/** Passes on the app's states and logs as they come, until it has ended and all are read. */
export async function followApp(
  client: HeddleClient,
  first: AppView,
  start: LogQuery,
  onView: (app: AppView) => void,
  onChunks: ChunkHandler,
): Promise<AppView> {
  const over = new AbortController()
  const waiter = client.with({ signal: over.signal })
  let query = start
  const followLogs = async (): Promise<void> => {
    for (;;) {
      const { chunks, cursor, complete } = await waiter.readLogs(first.id, {
        ...query,
        waitMs: FOLLOW_WAIT_MS,
      })
      query = { ...query, cursor }
      await onChunks(chunks)
      if (complete) return
    }
  }
  // The app's end does not wake a waiting read, and a failure of either must end the other.
  const [app] = await Promise.all([
    watchToEnd(waiter, first, onView)
      .then((ended) => awaitLastWords(waiter, ended))
      .finally(() => over.abort()),
    followLogs().catch((error) => over.abort(error)),
  ])
  await readLogs(client, first.id, query, onChunks)
  return app
}

async function awaitLastWords(client: HeddleClient, ended: AppView): Promise<AppView> {
  const untilMs = Date.now() + LAST_WORDS_MS
  let app = ended
  while (app.containers > 0 && Date.now() < untilMs) {
    await pause(LAST_WORDS_PAUSE_MS)
    app = await client.getApp(app.id, {
      revision: app.revision,
      waitMs: Math.max(0, untilMs - Date.now()),
    })
  }
  return app
}
