import type { JSX } from 'preact'
import { type AppQuery, type AppView, hasEnded } from '../../client/index.ts'
import { shortQueue } from '../../protocol/words.ts'
import { count, sentence, size, span } from '../format.ts'
import { type Place, setQuery } from '../location.ts'
import { Ago, Badge, Card, Empty, Loaded, None, PageHead } from '../parts/basics.tsx'
import { Choice, Filter, Search } from '../parts/controls.tsx'
import { AppLink, QueueLink } from '../parts/links.tsx'
import { NoApps } from '../parts/next-step.tsx'
import { type Column, Pager, Table } from '../parts/table.tsx'
import { usePoll, useSettled } from '../poll.ts'

const STATES = ['live', 'succeeded', 'failed', 'killed'] as const satisfies AppQuery['state'][]

const COLUMNS: Column<AppView>[] = [
  [
    'App',
    ({ id, name }) => (
      <>
        <AppLink id={id}>
          <span class="strong">{name}</span>
        </AppLink>
        <small>{id}</small>
      </>
    ),
  ],
  ['State', (app) => <AppBadge app={app} />],
  ['User', ({ user }) => user, 'minor'],
  ['Queue', ({ queue }) => <QueueLink path={queue} />, 'minor'],
  ['Now', (app) => <Status app={app} />, 'wide prose'],
  ['Submitted', ({ submittedAt }) => <Ago at={submittedAt} />, 'number minor'],
  ['Ran for', (app) => ranFor(app) ?? <None />, 'number minor'],
]

export function Apps({ query }: Place): JSX.Element {
  const { user, queue, cursor } = query
  const state = STATES.find((each) => each === query.state)
  const search = useSettled(query.search?.trim() || undefined)
  const polled = usePoll(
    (client) => client.listApps({ state, user, queue, search, cursor, limit: 50 }),
    [state, user, queue, search, cursor],
  )
  const filter = (name: string, value: string): void => setQuery({ [name]: value, cursor: '' })
  return (
    <>
      <PageHead title="Apps">
        {queue && (
          <Filter name="queue" value={shortQueue(queue)} onDrop={() => filter('queue', '')} />
        )}
        {user && <Filter name="user" value={user} onDrop={() => filter('user', '')} />}
        <Search
          label="Search name, id or user"
          value={query.search}
          onChange={(value) => filter('search', value)}
        />
        <Choice
          label="State"
          value={state ?? ''}
          options={['', ...STATES].map((each) => [each, sentence(each || 'all')])}
          onChange={(value) => filter('state', value)}
        />
      </PageHead>
      <Loaded from={polled}>
        {({ items, next }) => {
          const isFiltered = [state, user, queue, search, cursor].some(Boolean)
          if (items.length === 0) return isFiltered ? <Empty title="No app matches" /> : <NoApps />
          return (
            <Card>
              <Table rows={items} keyOf={({ id }) => id} columns={COLUMNS} />
              <Pager cursor={cursor} next={next} />
            </Card>
          )
        }}
      </Loaded>
    </>
  )
}

/** An app that may run but has got nothing yet is not what people call running. */
export function AppBadge({ app }: { app: AppView }): JSX.Element {
  const isPending = app.state === 'running' && app.containers === 0 && app.blocker
  return <Badge state={isPending ? 'pending' : app.state} />
}

export function ranFor({ startedAt, endedAt = Date.now() }: AppView): string | undefined {
  return startedAt === undefined ? undefined : span(endedAt - startedAt)
}

export function tasksDone({ job }: AppView): string | undefined {
  if (!job || job.tasks === 1) return undefined
  const failed = job.failed ? `, ${count(job.failed)} failed` : ''
  return `${count(job.succeeded)} of ${count(job.tasks)} tasks done${failed}`
}

function Status({ app }: { app: AppView }): JSX.Element {
  const parts = [app.containers > 0 && size(app.used), tasksDone(app)].filter(Boolean)
  const why = hasEnded(app) ? app.detail : app.blocker?.detail
  return (
    <>
      {parts.join(' · ') || (!why && <None />)}
      {why && <small class={hasEnded(app) ? '' : 'why'}>{why}</small>}
    </>
  )
}
