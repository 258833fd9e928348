import type { JSX } from 'preact'
import { currentPlace } from '../location.ts'
import { Empty } from './basics.tsx'

/** A command line for the cluster on show. */
export function heddle(command: string, rest = ''): string {
  const { cluster } = currentPlace()
  return `heddle ${command}${cluster === 'default' ? '' : ` --cluster ${cluster}`}${rest}`
}

export function NoNodes(): JSX.Element {
  return (
    <Empty title="No machines yet" command={heddle('agent')}>
      Run this on each machine that should take work. It shows up here within seconds.
    </Empty>
  )
}

export function NoApps({ title = 'Nothing has run yet' }): JSX.Element {
  return (
    <Empty title={title} command={heddle('run', ' -- hostname')}>
      Run any command on the cluster, and follow it here.
    </Empty>
  )
}
