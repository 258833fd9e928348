import { useEffect, useState } from 'preact/hooks'

/** Where the reader is: `#/cluster/page/id?query`. All of it is in the address, to be shared. */
export interface Place {
  cluster: string
  page: string
  id: string
  query: Query
}

export type Query = Record<string, string | undefined>

function decode(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    return text
  }
}

export function currentPlace(): Place {
  const [path = '', ...search] = location.hash.slice(1).split('?')
  const [, cluster = '', page = '', id = ''] = path.split('/').map(decode)
  const query = Object.fromEntries(new URLSearchParams(search.join('?')))
  return { cluster, page: page || 'overview', id, query }
}

export function hrefOf({ cluster, page, id, query }: Place): string {
  const path = [cluster, page, id].filter(Boolean).map(encodeURIComponent).join('/')
  const given = Object.entries(query).filter((entry): entry is [string, string] => !!entry[1])
  return `#/${cluster && path}${given.length ? `?${new URLSearchParams(given)}` : ''}`
}

/** A link within the current cluster. */
export function linkTo(page: string, id = '', query: Query = {}): string {
  return hrefOf({ cluster: currentPlace().cluster, page, id, query })
}

/** Changes the address without a new entry in the browser's history. */
export function replacePlace(change: Partial<Place>): void {
  history.replaceState(null, '', hrefOf({ ...currentPlace(), ...change }))
  dispatchEvent(new HashChangeEvent('hashchange'))
}

export function setQuery(change: Query): void {
  replacePlace({ query: { ...currentPlace().query, ...change } })
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace)
  useEffect(() => {
    const update = (): void => setPlace(currentPlace())
    addEventListener('hashchange', update)
    update()
    return () => removeEventListener('hashchange', update)
  }, [])
  return place
}
