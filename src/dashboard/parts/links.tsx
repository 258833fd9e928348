import type { ComponentChildren, JSX } from 'preact'
import { shortQueue } from '../../protocol/words.ts'
import { linkTo } from '../location.ts'

export function AppLink({
  id,
  children,
}: {
  id: string
  children?: ComponentChildren
}): JSX.Element {
  return <a href={linkTo('apps', id)}>{children ?? id}</a>
}

export function NodeLink({ id }: { id: string }): JSX.Element {
  return <a href={linkTo('nodes', id)}>{id}</a>
}

export function QueueLink({ path }: { path: string }): JSX.Element {
  return <a href={linkTo('queues', path)}>{shortQueue(path)}</a>
}
