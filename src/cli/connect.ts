import { HeddleClient } from '../client/client.ts'
import { isRefusal } from '../client/errors.ts'
import type { ClusterView } from '../protocol/cluster.ts'
import { findLogin, requireLogin } from './login.ts'
import type { CommonOptions } from './options.ts'
import { note } from './output/print.ts'
import { quickFetch } from './quick-fetch.ts'

const OUTAGE_NOTE_EVERY_MS = 60_000

export function connect(options: CommonOptions): HeddleClient {
  const { url, token, cluster } = requireLogin(options)
  return new HeddleClient({ url, token, cluster, fetch: quickFetch })
}

export function connectAsOperator(): HeddleClient {
  const { url, token, operatorToken = token } = findLogin()
  if (!url || !operatorToken) {
    throw new Error("this needs the operator's token: set HEDDLE_URL and HEDDLE_OPERATOR_TOKEN")
  }
  return new HeddleClient({ url, token: operatorToken })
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
