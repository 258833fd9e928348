import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import { HeddleClient, type Identity } from '../client/index.ts'

const TOKEN_KEY = 'heddle.token'

export interface Session {
  /** For the cluster in the address. */
  client: HeddleClient
  identity: Identity
  signOut(reason?: string): void
}

export const SessionContext = createContext<Session | undefined>(undefined)

export function useSession(): Session {
  return useContext(SessionContext) as Session
}

export function clientFor(token: string, cluster?: string): HeddleClient {
  return new HeddleClient({ url: location.origin, token, cluster, retryForMs: 0 })
}

/** Kept for all tabs, so that a shared link opens signed in. It is never a lasting token. */
export function savedToken(): string | null {
  return localStorage.getItem(TOKEN_KEY)
}

export function forgetToken(): void {
  localStorage.removeItem(TOKEN_KEY)
}

export async function signInWithCode(code: string): Promise<void> {
  const { token } = await clientFor('').signIn(code)
  localStorage.setItem(TOKEN_KEY, token)
}

export async function signInWithToken(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) throw new Error('that is not a token: paste all of it, and no more')
  const { code } = await clientFor(token).createSignInCode()
  await signInWithCode(code)
}
