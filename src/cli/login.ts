import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

export interface Login {
  url: string
  token: string
  cluster: string
  /** Kept by a local `heddle serve`, so that `heddle tenant` needs no set-up either. */
  operatorToken?: string | undefined
  /** Of the `heddle serve` that saved this login, and can make it again. */
  dataDir?: string
}

/** In the saved login of a `heddle serve` that is still making its first tenant. */
export const PROMISED_TOKEN = ''
const PROMISE_WAIT_MS = 15_000

export const LOCAL_TOKEN_HINT =
  'A running "heddle serve" has its token in the file admin-token, in its data directory'

export function loginPath(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'heddle', 'login.json')
}

export function readSavedLogin(): Login | undefined {
  const path = loginPath()
  if (!existsSync(path)) return undefined
  try {
    const { url, ...rest } = JSON.parse(readFileSync(path, 'utf8'))
    return { url: serviceUrl(url), ...rest }
  } catch {
    throw new Error(`cannot read the saved login: delete ${path} and run "heddle login"`)
  }
}

/** For logging in or out, which a file that cannot be read must not prevent. */
export function loginToReplace(): Login | undefined {
  try {
    return readSavedLogin()
  } catch {
    return undefined
  }
}

/** Reads the saved login again for as long as its token is only promised. */
function readCompleteLogin(): Login | undefined {
  const giveUpAtMs = Date.now() + PROMISE_WAIT_MS
  for (;;) {
    const login = readSavedLogin()
    if (login?.token !== PROMISED_TOKEN || Date.now() > giveUpAtMs) return login
    // A command has nothing to do without its login, so it may block.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10)
  }
}

export async function saveLogin(login: Login): Promise<void> {
  const { writeFile } = await import('atomically')
  await writeFile(loginPath(), `${JSON.stringify(login, null, 2)}\n`, { mode: 0o600 })
}

/** The address of a service in one spelling, without a closing slash. */
export function serviceUrl(text: string): string {
  if (!/^\s*https?:\/\//i.test(text) || !URL.canParse(text)) {
    throw new Error(`"${text}" is not a service's address: write it as https://heddle.example.com`)
  }
  const url = new URL(text)
  return url.origin + url.pathname.replace(/\/+$/, '')
}

export function isLoopback(url: string): boolean {
  return /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname)
}

/** A token as it was pasted. */
export function tokenIn(text = ''): string {
  if (/^[ -~]*$/.test(text.trim())) return text.trim()
  throw new Error('the token holds a line break or another stray character: paste it again, whole')
}

/** What the variables and the saved login give between them; the variables come first. */
export function findLogin(): Partial<Login> {
  const { HEDDLE_URL, HEDDLE_TOKEN, HEDDLE_CLUSTER, HEDDLE_OPERATOR_TOKEN } = process.env
  const url = HEDDLE_URL ? serviceUrl(HEDDLE_URL) : undefined
  const saved = url && HEDDLE_TOKEN && HEDDLE_CLUSTER ? undefined : readCompleteLogin()
  // A saved token is never sent to any service but its own.
  const usable = url === undefined || url === saved?.url ? saved : undefined
  return {
    url: url ?? usable?.url,
    token: tokenIn(HEDDLE_TOKEN) || usable?.token,
    cluster: HEDDLE_CLUSTER || usable?.cluster,
    operatorToken: tokenIn(HEDDLE_OPERATOR_TOKEN) || usable?.operatorToken,
  }
}

/** The login that a command runs under. `cluster` is its `--cluster` flag. */
export function requireLogin({ cluster }: { cluster?: string | undefined }): Login {
  const { url, token, cluster: usualCluster = 'default' } = findLogin()
  if (!url) {
    throw new Error(
      `not logged in: run "heddle login URL", or "heddle serve" to start a service. ${LOCAL_TOKEN_HINT}`,
    )
  }
  if (!token) throw new Error(`no token for ${url}: set HEDDLE_TOKEN, or run "heddle login ${url}"`)
  return { url, token, cluster: cluster ?? usualCluster }
}
