import { userInfo } from 'node:os'
import { join } from 'node:path'
import { HeddleClient } from '../../client/client.ts'
import { isRefusal } from '../../client/errors.ts'
import { type Login, readSavedLogin, saveLogin } from '../login.ts'
import { note } from '../output/print.ts'
import { isDataDirInUse } from './lock.ts'
import { readSecret, writeSecret } from './secrets.ts'

const TENANT = 'local'

/** A login that `serve` saved names its data directory, from which it can be made again. */
type LocalLogin = Login & { dataDir?: string }

/** Runs `work` against the service, wherever that can be reached. */
type WithService = (work: (url: string) => Promise<string>) => Promise<string>

/**
 * On the first start, makes tenant `local` and cluster `default`. Returns the step that saves the
 * login, once the service's lasting address is known.
 */
export async function prepareLogin(
  dataDir: string,
  operatorToken: string,
  withService: WithService,
): Promise<(url: string) => Promise<void>> {
  const tokenPath = join(dataDir, 'admin-token')
  const keptToken = readSecret(tokenPath)
  const token =
    keptToken ??
    writeSecret(tokenPath, await withService((url) => createTenant(url, operatorToken)))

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
async function createTenant(url: string, operatorToken: string): Promise<string> {
  const operator = new HeddleClient({ url, token: operatorToken })
  const user = userInfo().username
  const { token } = await operator.createTenant({ name: TENANT, user }).catch((error) => {
    if (!isRefusal(error, 'alreadyExists')) throw error
    return operator.createAdminToken(TENANT, { user })
  })
  const admin = operator.with({ token })
  if ((await admin.listClusters()).items.length === 0) await admin.putCluster({})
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
