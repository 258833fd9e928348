import { type JSX, render } from 'preact'
import { useEffect, useMemo, useState } from 'preact/hooks'
import { allPages, HeddleError, type Identity } from '../client/index.ts'
import { currentPlace, replacePlace, setQuery, usePlace } from './location.ts'
import { measureLatency } from './poll.ts'
import {
  clientFor,
  forgetToken,
  SessionContext,
  savedToken,
  signInWithCode,
  signInWithToken,
} from './session.ts'
import { Shell } from './shell.tsx'
import { SignIn } from './sign-in.tsx'
import { startTheme } from './theme.ts'
import './styles/base.css'
import './styles/parts.css'
import './styles/bars.css'
import './styles/table.css'
import './styles/pages.css'
import './styles/app.css'

interface Account {
  token: string
  identity: Identity
  clusters: string[]
}

async function loadAccount(): Promise<Account | undefined> {
  const token = savedToken()
  if (!token) return undefined
  const client = clientFor(token).with({ retryForMs: 5000 })
  const [identity, clusters] = await Promise.all([
    client.whoami(),
    allPages((page) => client.listClusters(page)),
  ])
  return { token, identity, clusters: clusters.map(({ name }) => name) }
}

function Dashboard(): JSX.Element | null {
  const place = usePlace()
  const [state, setState] = useState<{
    account?: Account | undefined
    reason?: string | undefined
  }>()
  const signOut = (reason?: string): void => {
    forgetToken()
    setState({ reason })
  }
  const enter = async (signIn?: Promise<void>): Promise<void> => {
    try {
      await signIn
      setState({ account: await loadAccount() })
    } catch (error) {
      if (!signIn && error instanceof HeddleError && error.status === 401) forgetToken()
      setState({ reason: (error as Error).message })
    }
  }
  useEffect(() => {
    const { code } = currentPlace().query
    if (code) setQuery({ code: '' })
    if (code || !state) void enter(code ? signInWithCode(code) : undefined)
  }, [place.query.code])

  const account = state?.account
  const fallback = account?.clusters.includes('default') ? 'default' : account?.clusters[0]
  useEffect(() => {
    if (!place.cluster && fallback) replacePlace({ cluster: fallback })
  }, [place.cluster, fallback])
  const session = useMemo(
    () =>
      account && {
        client: clientFor(account.token, place.cluster),
        identity: account.identity,
        signOut,
      },
    [account, place.cluster],
  )
  if (!state || (!place.cluster && fallback)) return null
  if (!account)
    return <SignIn reason={state.reason} onToken={(token) => enter(signInWithToken(token))} />
  return (
    <SessionContext.Provider value={session}>
      <Shell place={place} clusters={account.clusters} />
    </SessionContext.Provider>
  )
}

startTheme()
void measureLatency()
render(<Dashboard />, document.body)
