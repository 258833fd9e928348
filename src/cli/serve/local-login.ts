import { userInfo } from 'node:os'
import { join } from 'node:path'
import { HeddleClient } from '../../client/client.ts'
import { isRefusal } from '../../client/errors.ts'
import type { TokenCredential } from '../../protocol/tenants.ts'
import { type Login, readSavedLogin, saveLogin } from '../login.ts'
import { note } from '../output/print.ts'
import { localUrl } from './address.ts'
import { isDataDirInUse } from './lock.ts'
import { readSecret, writeSecret } from './secrets.ts'
import { type Supervision, withWorkerd } from './supervisor.ts'

const TENANT = 'local'

/** A login that `serve` saved names its data directory, from which it can be made again. */
type LocalLogin = Login & { dataDir?: string }

/**
 * On the first start, makes tenant `local` and cluster `default`, on a port that nobody else
 * knows. Returns the step that saves the login, once the service's address is known.
 */
export async function prepareLogin(
  supervision: Supervision,
  operatorToken: string,
): Promise<(url: string) => Promise<void>> {
  const { dataDir } = supervision
  const tokenPath = join(dataDir, 'admin-token')
  const keptToken = readSecret(tokenPath)
  const host = '127.0.0.1'
  const token =
    keptToken ??
    (await withWorkerd({ ...supervision, host, graceMs: 0 }, 0, async (port) =>
      writeSecret(tokenPath, await createLocalTenant(localUrl(host, port), operatorToken)),
    ))

  return async (url) => {
    const login = { url, token, cluster: 'default', operatorToken, dataDir }
    // The service is no less able to run without a saved login, as under systemd.
    await saveUnlessOthers(login, keptToken === undefined).catch(({ message }: Error) => {
      note(`not logging you in: ${message}`)
      note(`to use this service: export HEDDLE_URL=${url} HEDDLE_TOKEN="$(cat '${tokenPath}')"`)
    })
  }
}

/** Returns an admin token. Safe to repeat after a crash half way. */
async function createLocalTenant(url: string, operatorToken: string): Promise<string> {
  const operator = new HeddleClient({ url, token: operatorToken })
  const user = userInfo().username
  const post = (path: string, json: object): Promise<TokenCredential> =>
    operator.http.call('POST', path, { json })
  const { token } = await post('/v1/tenants', { name: TENANT, user }).catch((error) => {
    if (!isRefusal(error, 'alreadyExists')) throw error
    return post(`/v1/tenants/${TENANT}/admin-token`, { user })
  })
  const admin = operator.with({ token })
  const clusters = await admin.http.call<{ items: unknown[] }>('GET', '/v1/clusters')
  if (clusters.items.length === 0) await admin.putCluster({})
  return token
}

async function saveUnlessOthers(login: LocalLogin, isFirstStart: boolean): Promise<void> {
  const saved: LocalLogin | undefined = readSavedLogin()
  if (saved && saved.dataDir === login.dataDir) {
    const { token, cluster } = isFirstStart ? login : saved
    return saveLogin({ ...login, token, cluster })
  }
  // A login at our own address cannot be good for data that was made a moment ago.
  const isDead = saved?.dataDir
    ? !isDataDirInUse(saved.dataDir)
    : isFirstStart && saved?.url === login.url
  if (!saved || isDead) return saveLogin(login)
  if (saved.url !== login.url) throw new Error(`you have a login to ${saved.url}`)
}
