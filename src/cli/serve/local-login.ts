import { userInfo } from 'node:os'
import { join } from 'node:path'
import { HeddleClient } from '../../client/client.ts'
import { isRefusal } from '../../client/errors.ts'
import { isLocked } from '../lock.ts'
import { PROMISED_TOKEN, readSavedLogin, saveLogin } from '../login.ts'
import { shellWord } from '../output/format.ts'
import { note } from '../output/print.ts'
import { readSecret, writeSecret } from './secrets.ts'

const TENANT = 'local'

/** Lets the other commands use a local service with no set-up. */
export class LocalLogin {
  readonly #dataDir: string
  readonly #operatorToken: string
  readonly #tokenPath: string
  /** Nothing on the first start. */
  readonly #keptToken: string | undefined

  constructor(dataDir: string, operatorToken: string) {
    this.#dataDir = dataDir
    this.#operatorToken = operatorToken
    this.#tokenPath = join(dataDir, 'admin-token')
    this.#keptToken = readSecret(this.#tokenPath)
  }

  /**
   * For before the port opens, so that whoever sees /healthz answer is logged in too. On the first
   * start there is no token yet, and other commands wait for it. `complete` reports any fault.
   */
  async promise(url: string): Promise<void> {
    await this.#save(url, this.#keptToken ?? PROMISED_TOKEN).catch(() => {})
  }

  /** On the first start, also makes tenant `local` and cluster `default`. */
  async complete(url: string): Promise<void> {
    const path = this.#tokenPath
    const token = this.#keptToken ?? writeSecret(path, await createTenant(url, this.#operatorToken))
    // The service runs as well without a saved login, as for a user with no home.
    await this.#save(url, token).catch(({ message }: Error) => {
      note(`not logging you in: ${message}`)
      note(`to use this service: export HEDDLE_URL=${url} HEDDLE_TOKEN="$(cat ${shellWord(path)})"`)
    })
  }

  async #save(url: string, token: string): Promise<void> {
    const dataDir = this.#dataDir
    const login = { url, token, cluster: 'default', operatorToken: this.#operatorToken, dataDir }
    const isFirstStart = this.#keptToken === undefined
    const saved = readSavedLogin()
    if (saved?.dataDir === dataDir) {
      const isStillGood = !isFirstStart && saved.token !== PROMISED_TOKEN
      return saveLogin(
        isStillGood ? { ...login, token: saved.token, cluster: saved.cluster } : login,
      )
    }
    // A login at our own address cannot be good for data that is only now being made.
    const isDead = saved?.dataDir ? !isLocked(saved.dataDir) : isFirstStart && saved?.url === url
    if (!saved || isDead) return saveLogin(login)
    if (saved.url !== url) throw new Error(`you have a login to ${saved.url}`)
  }
}

/** Returns an admin token. Safe to repeat after a crash half way. */
async function createTenant(url: string, operatorToken: string): Promise<string> {
  const operator = new HeddleClient({ url, token: operatorToken })
  const user = accountName()
  const { token } = await operator.createTenant({ name: TENANT, user }).catch((error) => {
    if (!isRefusal(error, 'alreadyExists')) throw error
    return operator.createAdminToken(TENANT, { user })
  })
  const admin = operator.with({ token })
  if ((await admin.listClusters()).items.length === 0) await admin.putCluster({})
  return token
}

/** Undefined for a user id with no name, as containers often have. */
function accountName(): string | undefined {
  try {
    return userInfo().username
  } catch {
    return undefined
  }
}
