import type { FunctionComponent, JSX } from 'preact'
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { hrefOf, linkTo, type Place } from './location.ts'
import { AppPage } from './pages/app.tsx'
import { Apps } from './pages/apps.tsx'
import { Config } from './pages/config.tsx'
import { Events } from './pages/events.tsx'
import { NodePage } from './pages/node.tsx'
import { Nodes } from './pages/nodes.tsx'
import { Overview } from './pages/overview.tsx'
import { Queues } from './pages/queues.tsx'
import { Usage } from './pages/usage.tsx'
import { Dialog } from './parts/action.tsx'
import { Empty, Facts } from './parts/basics.tsx'
import { Brand, ThemeButton } from './parts/brand.tsx'
import { useSession } from './session.ts'

interface Page {
  name: string
  title: string
  list: FunctionComponent<Place>
  /** For an address with an id. */
  one?: FunctionComponent<Place>
}

/** Each is reached by `g` and its first letter. */
const PAGES: Page[] = [
  { name: 'overview', title: 'Overview', list: Overview },
  { name: 'queues', title: 'Queues', list: Queues, one: Queues },
  { name: 'nodes', title: 'Nodes', list: Nodes, one: NodePage },
  { name: 'apps', title: 'Apps', list: Apps, one: AppPage },
  { name: 'usage', title: 'Usage', list: Usage },
  { name: 'events', title: 'Events', list: Events },
  { name: 'config', title: 'Config', list: Config },
]

function NoPage(): JSX.Element {
  return <Empty title="There is no such page" />
}

function NoCluster(): JSX.Element {
  return (
    <Empty title="No cluster yet" command="echo '{}' | heddle apply -">
      This makes a cluster with one queue. Then load this page again.
    </Empty>
  )
}

export function Shell({ place, clusters }: { place: Place; clusters: string[] }): JSX.Element {
  const { cluster, id } = place
  const page = PAGES.find(({ name }) => name === place.page)
  const Content = cluster ? ((id ? page?.one : page?.list) ?? NoPage) : NoCluster
  const key = `${cluster}/${place.page}/${id}`
  const main = useRef<HTMLElement>(null)
  const [showsKeys, setShowsKeys] = useState(false)
  const wantsSearch = useRef(false)
  const search = (): void => {
    wantsSearch.current = !searchBox()
    if (wantsSearch.current) location.assign(linkTo('apps'))
    else searchBox()?.focus()
  }
  useShortcuts({ '?': () => setShowsKeys(true), '/': search })
  useLayoutEffect(() => {
    document.title = [id, page?.title, cluster, 'Heddle'].filter(Boolean).join(' · ')
    const first = wantsSearch.current ? searchBox() : main.current
    wantsSearch.current = false
    first?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [key])
  return (
    <>
      <TopBar place={place} clusters={clusters} />
      <main ref={main} tabIndex={-1}>
        <Content key={key} {...place} />
      </main>
      <footer class="bottom">
        <a class="muted" href="/docs">
          API reference
        </a>
        <button type="button" class="quiet minor" onClick={() => setShowsKeys(true)}>
          Keyboard shortcuts
        </button>
      </footer>
      {showsKeys && (
        <Dialog title="Keyboard shortcuts" onClose={() => setShowsKeys(false)}>
          <Facts
            of={[
              ...PAGES.map(({ name, title }) => keyHelp(title, 'g', name.charAt(0))),
              keyHelp('Search', '/'),
            ]}
          />
          <form method="dialog">
            <footer>
              <button type="submit">Close</button>
            </footer>
          </form>
        </Dialog>
      )}
    </>
  )
}

function keyHelp(title: string, ...keys: string[]): [string, JSX.Element[]] {
  return [title, keys.map((key) => <kbd key={key}>{key}</kbd>)]
}

function TopBar({ place, clusters }: { place: Place; clusters: string[] }): JSX.Element {
  const { identity, signOut } = useSession()
  const { user, role, tenant } = identity
  return (
    <header class="top">
      <Brand href={linkTo('overview')} />
      {place.cluster && (
        <select
          aria-label="Cluster"
          value={place.cluster}
          onChange={(event) =>
            location.assign(
              hrefOf({ ...place, cluster: event.currentTarget.value, id: '', query: {} }),
            )
          }
        >
          {[...new Set([...clusters, place.cluster])].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <nav aria-label="Pages">
        {place.cluster &&
          PAGES.map(({ name, title }) => (
            <a
              key={name}
              href={linkTo(name)}
              aria-current={name === place.page ? 'page' : undefined}
            >
              {title}
            </a>
          ))}
      </nav>
      <span class="muted minor who" title={`${role} of ${tenant}`}>
        {user}
      </span>
      <ThemeButton />
      <button type="button" class="quiet" onClick={() => signOut()}>
        Sign out
      </button>
    </header>
  )
}

function searchBox(): HTMLElement | null {
  return document.querySelector('input[type=search]')
}

function useShortcuts(actions: Record<'?' | '/', () => void>): void {
  useEffect(() => {
    let previous = ''
    const onKey = (event: KeyboardEvent): void => {
      const { key, target } = event
      const isTyping =
        target instanceof Element && target.closest('input, textarea, select, dialog')
      if (isTyping && key === 'Escape' && target instanceof HTMLInputElement) target.blur()
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return
      const page = previous === 'g' && PAGES.find(({ name }) => name.charAt(0) === key)
      previous = key
      if (page) location.assign(linkTo(page.name))
      if (key !== '?' && key !== '/') return
      event.preventDefault()
      actions[key]()
    }
    addEventListener('keydown', onKey)
    return () => removeEventListener('keydown', onKey)
  }, [])
}
