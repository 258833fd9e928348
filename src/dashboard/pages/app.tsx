import type { JSX } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { type AppView, allPages, type Explanation, hasEnded } from '../../client/index.ts'
import { counted, shortQueue } from '../../protocol/words.ts'
import { clock, count, hasAny, sentence, size, span } from '../format.ts'
import { linkTo, type Place } from '../location.ts'
import { Action } from '../parts/action.tsx'
import { Ago, Card, Facts, Loaded, Notice, PageHead } from '../parts/basics.tsx'
import { AppLink, QueueLink } from '../parts/links.tsx'
import { type Column, Pager, Table } from '../parts/table.tsx'
import { usePoll } from '../poll.ts'
import { useSession } from '../session.ts'
import { AppBadge, ranFor, tasksDone } from './apps.tsx'
import { useLog } from './log-follower.ts'
import { LogView } from './log-view.tsx'
import { Timeline } from './timeline.tsx'

const ASKS_EXPLAINED = 5

const ASK_COLUMNS: Column<AppView['asks'][number]>[] = [
  ['Ask', ({ id }) => id],
  ['Size', ({ resources }) => size(resources)],
  ['Priority', ({ priority }) => priority, 'number minor'],
  ['Granted', (ask) => `${count(ask.granted)} of ${count(ask.count)}`, 'number'],
]

export function AppPage({ id, query: { cursor, container } }: Place): JSX.Element {
  const polled = usePoll(
    async (client) => {
      const [app, timeline, explanation] = await Promise.all([
        client.getApp(id),
        client.timeline(id, { cursor, limit: 100 }),
        client.explain(id),
      ])
      return { app, timeline, explanation }
    },
    [id, cursor],
  )
  const log = useLog(id, container)
  const shown = polled.data?.app
  return (
    <>
      <PageHead title="Apps" item={shown?.name ?? id} badge={shown && <AppBadge app={shown} />}>
        {/* Whoever may read an app's logs may also move and kill it. */}
        {shown && !hasEnded(shown) && log.access === 'granted' && (
          <AppActions app={shown} onDone={polled.refresh} />
        )}
      </PageHead>
      <Loaded from={polled}>
        {({ app, timeline, explanation }) => (
          <>
            {app.detail && (
              <Notice tone={app.state === 'failed' ? 'bad' : 'plain'}>
                {sentence(app.detail)}
              </Notice>
            )}
            <Card>
              <AppFacts app={app} />
            </Card>
            {explanation.asks.length > 0 && <WhyItWaits app={app} explanation={explanation} />}
            <Card
              title="Containers"
              aside={
                timeline.items.length > 0 && (
                  <span class="muted">
                    {count(timeline.items.length)}
                    {(cursor || timeline.next) && ' on this page'}, newest first
                  </span>
                )
              }
            >
              <Timeline containers={timeline.items} chosen={container} />
              <Pager cursor={cursor} next={timeline.next} />
            </Card>
            <LogView log={log} container={container} />
            {!app.job && app.asks.length > 0 && (
              <Card title="Asks">
                <Table rows={app.asks} keyOf={(ask) => ask.id} columns={ASK_COLUMNS} />
              </Card>
            )}
          </>
        )}
      </Loaded>
    </>
  )
}

function AppFacts({ app }: { app: AppView }): JSX.Element {
  const { user, startedAt, endedAt, submittedAt } = app
  const any = (resources: AppView['used']): string | false => hasAny(resources) && size(resources)
  return (
    <Facts
      of={[
        ['Id', app.id],
        [
          'User',
          <a key="user" href={linkTo('apps', '', { user })}>
            {user}
          </a>,
        ],
        ['Queue', <QueueLink key="queue" path={app.queue} />],
        ['Priority', app.priority],
        ['Submitted', <Ago key="submitted" at={submittedAt} />],
        ['Waited', span((startedAt ?? endedAt ?? Date.now()) - submittedAt)],
        ['Ran for', ranFor(app)],
        ['Progress', tasksDone(app)],
        ['Holds', any(app.used)],
        ['Reserved', any(app.reserved)],
        ['Pending', any(app.pending)],
      ]}
    />
  )
}

function WhyItWaits({ app, explanation }: { app: AppView; explanation: Explanation }): JSX.Element {
  const { asks } = explanation
  return (
    <Card title="Why it waits">
      {asks.slice(0, ASKS_EXPLAINED).map((ask, index) => {
        // A waiting increase is listed under its container's ask, but is not of that size.
        const resources = app.asks.find(
          (each) => each.id === ask.id && (app.job || each.count - each.granted === ask.pending),
        )?.resources
        const victims = [...new Set(ask.wouldPreempt?.map((victim) => victim.app))]
        return (
          <div key={index} class="waits">
            <p>
              <b>{counted(ask.pending, app.job ? 'task' : 'container')}</b>
              {resources && ` of ${size(resources)}`}
              <span class="muted">
                {!app.job && ` · ask ${ask.id}`} · number {count(ask.placeInLine)} in line
                {ask.estimatedStart !== undefined &&
                  ` · should start by ${clock(ask.estimatedStart)}`}
              </span>
            </p>
            {ask.blockers.map(({ code, detail, remedy }) => (
              <Notice key={code + detail} tone="warn">
                {sentence(detail)}
                <small>{sentence(remedy)}</small>
              </Notice>
            ))}
            {victims.length > 0 && (
              <p class="chips">
                With preemption on, it would take room from{' '}
                {victims.map((id) => (
                  <AppLink key={id} id={id} />
                ))}
              </p>
            )}
          </div>
        )
      })}
      {asks.length > ASKS_EXPLAINED && (
        <p class="muted">And {counted(asks.length - ASKS_EXPLAINED, 'more ask')}.</p>
      )}
    </Card>
  )
}

function AppActions({ app, onDone }: { app: AppView; onDone(): void }): JSX.Element {
  const { client } = useSession()
  const move = (field: (name: string) => string): Promise<AppView> =>
    client.changeApp(app.id, { queue: field('queue'), priority: Number(field('priority')) })
  return (
    <>
      <Action label="Move" title={`Move ${app.name}`} run={move} onDone={onDone}>
        <p>Its containers keep running.</p>
        <label>
          Queue
          <input name="queue" list="leaves" required defaultValue={shortQueue(app.queue)} />
        </label>
        <LeafOptions />
        <label>
          Priority; larger is more urgent
          <input name="priority" type="number" required defaultValue={app.priority} />
        </label>
      </Action>
      <Action
        label="Kill"
        title={`Kill ${app.name}`}
        isDangerous
        run={() => client.killApp(app.id)}
        onDone={onDone}
      >
        <p>
          This ends {app.id} of {app.user}
          {app.containers > 0 && ` and stops its ${counted(app.containers, 'container')}`}. It
          cannot be undone.
        </p>
      </Action>
    </>
  )
}

function LeafOptions(): JSX.Element {
  const { client } = useSession()
  const [paths, setPaths] = useState<string[]>([])
  useEffect(() => {
    allPages((page) => client.listQueues(page)).then(
      (items) => setPaths(items.filter(({ leaf }) => leaf).map(({ path }) => shortQueue(path))),
      () => setPaths([]),
    )
  }, [client])
  return (
    <datalist id="leaves">
      {paths.map((path) => (
        <option key={path} value={path} />
      ))}
    </datalist>
  )
}
