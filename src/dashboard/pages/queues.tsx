import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { allPages, type QueueView } from '../../client/index.ts'
import { shortQueue } from '../../protocol/words.ts'
import { amountOf, count, hasAny, quantity, resourceNames, resourceTitle } from '../format.ts'
import { linkTo, type Place, setQuery } from '../location.ts'
import { Badge, Card, Empty, Loaded, None, PageHead } from '../parts/basics.tsx'
import { Choice, Search } from '../parts/controls.tsx'
import { NoNodes } from '../parts/next-step.tsx'
import {
  borrowedOf,
  capacityOf,
  type Share,
  ShareBar,
  ShareLegend,
  shareOf,
} from '../parts/share-bar.tsx'
import { type Column, Table } from '../parts/table.tsx'
import { usePoll } from '../poll.ts'

/** A larger tree starts folded, and a leaf's users start folded in a tree of more than a few. */
const QUEUES_UNFOLDED = 60
const QUEUES_WITH_USERS = 16
const ROWS_SHOWN = 500

interface Row {
  queue: QueueView
  user?: string
  depth: number
  share: Share
  /** Undefined if there is nothing under it. */
  isOpen?: boolean | undefined
}

export function Queues({ id, query }: Place): JSX.Element {
  const { pool, search } = query
  const polled = usePoll(
    async (client) => {
      const [summary, queues] = await Promise.all([
        client.summary(),
        allPages((page) => client.listQueues({ ...page, pool })),
      ])
      return { summary, queues }
    },
    [pool],
  )
  const capacity = polled.data ? capacityOf(polled.data.summary, pool) : {}
  const resources = resourceNames(capacity, polled.data?.queues[0]?.pending ?? {})
  const resource = query.resource ?? resources[0] ?? 'cpu'
  const pools = polled.data?.summary.pools.map(({ name }) => name) ?? []
  return (
    <>
      <PageHead title="Queues" item={shortQueue(id)}>
        <Search
          label="Find a queue"
          value={search}
          onChange={(value) => setQuery({ search: value })}
        />
        {pools.length > 0 && (
          <Choice
            label="Pool"
            value={pool ?? ''}
            options={['', ...pools].map((name) => [name, name || 'Default pool'])}
            onChange={(value) => setQuery({ pool: value })}
          />
        )}
        {resources.length > 0 && (
          <Choice
            label="Resource"
            value={resource}
            options={resources.map((name) => [name, resourceTitle(name)])}
            onChange={(value) => setQuery({ resource: value })}
          />
        )}
      </PageHead>
      {polled.data && !hasAny(polled.data.summary.nodes) && <NoNodes />}
      <Loaded from={polled}>
        {({ queues }) => (
          <Tree
            queues={queues.filter(({ path }) => `${path}.`.startsWith(`${id || 'root'}.`))}
            search={search?.toLowerCase()}
            resource={resource}
            capacity={amountOf(capacity, resource) ?? 0}
          />
        )}
      </Loaded>
    </>
  )
}

interface TreeProps {
  queues: QueueView[]
  search: string | undefined
  resource: string
  capacity: number
}

function rowsOf({ queues, search, resource }: TreeProps, toggled: ReadonlySet<string>): Row[] {
  const topDepth = queues[0]?.path.split('.').length ?? 0
  const rows: Row[] = []
  let foldedAt = Number.POSITIVE_INFINITY
  for (const queue of queues) {
    const depth = search ? 0 : queue.path.split('.').length - topDepth
    if (search ? !queue.path.toLowerCase().includes(search) : depth > foldedAt) continue
    const most = queue.leaf ? QUEUES_WITH_USERS : QUEUES_UNFOLDED
    const startsOpen = queue === queues[0] || queues.length <= most
    const hasMore = queue.leaf ? queue.users.length > 0 : !search
    const isOpen = hasMore ? startsOpen !== toggled.has(queue.path) : undefined
    foldedAt = isOpen ? Number.POSITIVE_INFINITY : depth
    rows.push({ queue, depth, share: shareOf(queue, resource), isOpen })
    for (const user of queue.leaf && isOpen ? queue.users : []) {
      const share = shareOf({ ...user, guarantee: {}, max: user.limit }, resource)
      rows.push({ queue, user: user.name, depth: depth + 1, share })
    }
  }
  return rows
}

function Tree(props: TreeProps): JSX.Element {
  const { resource, capacity, search } = props
  const [toggled, setToggled] = useState<ReadonlySet<string>>(new Set())
  const toggle = (path: string): void => {
    const changed = new Set(toggled)
    if (!changed.delete(path)) changed.add(path)
    setToggled(changed)
  }
  const rows = rowsOf(props, toggled)
  if (rows.length === 0) return <Empty title="No queue matches" />
  const amount = (value: number | undefined): JSX.Element | string =>
    value ? quantity(resource, value) : <None />
  const columns: Column<Row>[] = [
    ['Queue', (row) => <Name row={row} isFull={!!search} onToggle={toggle} />],
    [
      `Share of ${quantity(resource, capacity)} ${resource === 'memory' ? '' : resourceTitle(resource)}`,
      ({ share }) => <ShareBar share={share} resource={resource} capacity={capacity} />,
      'wide',
    ],
    ['Used', ({ share }) => amount(share.used), 'number'],
    ['Guarantee', ({ share }) => amount(share.guarantee), 'number minor'],
    ['Borrowed', ({ share }) => amount(borrowedOf(share)), 'number minor'],
    ['Reserved', ({ share }) => amount(share.reserved), 'number minor'],
    ['Pending', ({ share }) => amount(share.pending), 'number minor'],
    [
      'Fair share',
      ({ queue, user }) => amount(user ? 0 : amountOf(queue.fairShare, resource)),
      'number minor',
    ],
    ['Maximum', ({ share }) => (share.max === 0 ? '0' : amount(share.max)), 'number minor'],
    ['Apps', (row) => <AppCount row={row} />, 'number minor'],
  ]
  return (
    <Card>
      <Table
        rows={rows.slice(0, ROWS_SHOWN)}
        keyOf={({ queue, user }) => `${queue.path} ${user}`}
        columns={columns}
      />
      {rows.length > ROWS_SHOWN && (
        <p class="muted">{count(rows.length - ROWS_SHOWN)} more rows: search to find a queue.</p>
      )}
      <ShareLegend />
    </Card>
  )
}

function Name(props: { row: Row; isFull: boolean; onToggle(path: string): void }): JSX.Element {
  const { queue, user, depth, isOpen } = props.row
  const name = props.isFull ? shortQueue(queue.path) : queue.path.split('.').at(-1)
  return (
    <div class="branch" style={{ '--depth': depth }}>
      {isOpen === undefined ? (
        <span class={user ? 'person' : 'twig'} />
      ) : (
        <button
          type="button"
          aria-expanded={isOpen}
          aria-label={`Under ${queue.path}`}
          onClick={() => props.onToggle(queue.path)}
        />
      )}
      {user ? (
        <a class="muted" href={linkTo('apps', '', { queue: queue.path, user })}>
          {user}
        </a>
      ) : (
        <a class="strong" href={linkTo('queues', queue.path)}>
          {name}
        </a>
      )}
      {!user && queue.state !== 'open' && <Badge state={queue.state} />}
    </div>
  )
}

function AppCount({ row: { queue, user } }: { row: Row }): JSX.Element | null {
  const { running, waiting } = queue.apps
  if (user) return null
  if (running + waiting === 0) return <None />
  return (
    <a
      href={linkTo('apps', '', { queue: queue.path, state: 'live' })}
      title={`${running} running, ${waiting} waiting`}
    >
      {count(running + waiting)}
    </a>
  )
}
