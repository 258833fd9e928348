import { HeddleClient } from '../client/client.ts'
import { isRefusal } from '../client/errors.ts'
import type { ClientOptions } from '../client/http.ts'
import type { ClusterView } from '../protocol/cluster.ts'
import { findLogin, requireLogin, tokenIn } from './login.ts'
import type { CommonOptions } from './options.ts'
import { note } from './output/print.ts'
import { quickFetch } from './quick-fetch.ts'

const OUTAGE_NOTE_EVERY_MS = 60_000
/** How long the service may hold a call of a command that follows something. */
export const FOLLOW_WAIT_MS = 20_000

export function clientOf(options: ClientOptions): HeddleClient {
  return new HeddleClient({ ...options, fetch: quickFetch })
}

export function connect(options: CommonOptions): HeddleClient {
  return clientOf(requireLogin(options))
}

export function connectAsOperator(): HeddleClient {
  const { url, operatorToken: token = tokenIn(process.env.HEDDLE_TOKEN) } = findLogin()
  if (url && token) return clientOf({ url, token })
  throw new Error(
    `this needs the operator's token: set ${url ? '' : 'HEDDLE_URL and '}HEDDLE_OPERATOR_TOKEN. "heddle serve" has it in the file operator-token, in its data directory`,
  )
}

/** A client for following something, which outlasts any outage of the service and says so. */
export function patient(client: HeddleClient): HeddleClient {
  let notedAtMs = 0
  return client.with({
    retryForMs: Number.POSITIVE_INFINITY,
    onRetry: ({ code, message }) => {
      if (code === 'rateLimited' || Date.now() - notedAtMs < OUTAGE_NOTE_EVERY_MS) return
      notedAtMs = Date.now()
      note(`${message}; trying again`)
    },
  })
}

/** The client's cluster; undefined if there is none of that name yet. */
export async function findCluster(client: HeddleClient): Promise<ClusterView | undefined> {
  try {
    return await client.getCluster()
  } catch (error) {
    if (isRefusal(error, 'notFound')) return undefined
    throw error
  }
}
