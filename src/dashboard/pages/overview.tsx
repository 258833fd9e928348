import type { JSX } from 'preact'
import { allPages, type ClusterSummary, type QueueView, type Samples } from '../../client/index.ts'
import {
  amountOf,
  count,
  hasAny,
  percent,
  quantity,
  resourceNames,
  resourceTitle,
  sentence,
  size,
  span,
} from '../format.ts'
import { linkTo, type Place, setQuery } from '../location.ts'
import { Card, Loaded, PageHead } from '../parts/basics.tsx'
import { Chart } from '../parts/chart.tsx'
import { Choice } from '../parts/controls.tsx'
import { EventList } from '../parts/event-list.tsx'
import { QueueLink } from '../parts/links.tsx'
import { NoApps, NoNodes } from '../parts/next-step.tsx'
import { capacityOf, ShareBar, ShareLegend, shareOf } from '../parts/share-bar.tsx'
import { usePoll } from '../poll.ts'

const SPANS = ['15m', '1h', '24h', '7d', '30d']
const MEMORY_STEPS = Array.from({ length: 34 }, (_, index) => 2 ** (index + 7))
const WAIT_STEPS_MS = [0.01, 0.05, 0.1, 0.5, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600]
  .concat([3, 6, 24, 168, 720, 8760].map((hours) => hours * 3600))
  .map((seconds) => seconds * 1000)
const QUEUES_SHOWN = 9

export function Overview({ query }: Place): JSX.Element {
  const { span: chosen = '1h' } = query
  const polled = usePoll(
    async (client) => {
      const [summary, samples, events, queues] = await Promise.all([
        client.summary(),
        client.samples({ span: chosen }),
        client.listEvents({ limit: 12 }),
        allPages((page) => client.listQueues(page)),
      ])
      return { summary, samples, events: events.items, queues }
    },
    [chosen],
  )
  return (
    <>
      <PageHead title="Overview">
        <Choice
          label="Time span"
          value={chosen}
          options={SPANS.map((each) => [each, each])}
          onChange={(value) => setQuery({ span: value })}
        />
      </PageHead>
      <Loaded from={polled}>
        {({ summary, samples, events, queues }) => {
          const hasNodes = hasAny(summary.nodes)
          const hasRun = summary.totals.appsSubmitted > 0
          return (
            <>
              {!hasNodes ? <NoNodes /> : !hasRun && <NoApps />}
              <Tiles summary={summary} />
              {(hasNodes || hasRun) && <Charts summary={summary} samples={samples} />}
              <div class="halves">
                <BusiestQueues queues={queues} summary={summary} />
                <Card title="Recent events" aside={<a href={linkTo('events')}>All events</a>}>
                  <EventList events={events} />
                </Card>
              </div>
            </>
          )
        }}
      </Loaded>
    </>
  )
}

function others(counts: Record<string, number>, otherwise: string): string {
  const given = Object.entries(counts).filter(([, value]) => value > 0)
  return given.map(([name, value]) => `${count(value)}\u00a0${name}`).join(' · ') || otherwise
}

function Tiles({ summary }: { summary: ClusterSummary }): JSX.Element {
  const { nodes, apps, containers, totals } = summary
  const { running, ...unwell } = nodes
  const allNodes = Object.values(nodes).reduce((sum, each) => sum + each, 0)
  const ends = {
    waiting: apps.waiting,
    succeeded: totals.appsSucceeded,
    failed: totals.appsFailed,
    killed: totals.appsKilled,
  }
  const live = linkTo('apps', '', { state: 'live' })
  const tiles = [
    ['Nodes', allNodes, others(unwell, running ? 'all running' : 'none yet'), linkTo('nodes')],
    ['Running apps', apps.running, others(ends, 'none has ended'), live],
    [
      'Containers',
      containers.live,
      others({ granted: totals.grants, preempted: totals.preemptions }, 'none yet'),
      live,
    ],
    [
      'Pending containers',
      containers.pending,
      containers.pending ? size(summary.pending) : 'no backlog',
      linkTo('queues'),
    ],
  ] as const
  return (
    <div class="tiles">
      {tiles.map(([title, value, detail, href]) => (
        <a key={title} class="card tile" href={href}>
          <span>{title}</span>
          <strong>{count(value)}</strong>
          <small>{detail}</small>
        </a>
      ))}
    </div>
  )
}

function Charts({ summary, samples }: { summary: ClusterSummary; samples: Samples }): JSX.Element {
  const resources = resourceNames(samples.capacity)
  return (
    <div class={resources.length === 2 ? 'charts thirds' : 'charts'}>
      {resources.map((resource) => {
        const title = resourceTitle(resource)
        const share = percent(
          amountOf(summary.used, resource) ?? 0,
          amountOf(summary.capacity, resource) ?? 0,
        )
        return (
          <Card
            key={resource}
            title={title}
            aside={
              <span class="muted">
                <b>{share}</b> in use
              </span>
            }
          >
            <Chart
              title={title}
              atMs={samples.at}
              format={(value) => quantity(resource, value)}
              steps={resource === 'memory' ? MEMORY_STEPS : undefined}
              lines={(['used', 'pending', 'capacity'] as const).map((name) => ({
                name: sentence(name),
                color: name,
                style: name === 'capacity' ? 'dashed' : 'area',
                values: samples[name][resource] ?? [],
              }))}
            />
          </Card>
        )
      })}
      <Card title="Waits" aside={<span class="muted">from ask to grant</span>}>
        <Chart
          title="Waits"
          atMs={samples.at}
          format={(value) => (value ? span(value) : '0')}
          steps={WAIT_STEPS_MS}
          lines={[
            { name: 'Median', color: 'used', style: 'points', values: samples.waitMedianMs },
            {
              name: '95th percentile',
              color: 'borrowed',
              style: 'points',
              values: samples.waitP95Ms,
            },
          ]}
        />
      </Card>
    </div>
  )
}

function BusiestQueues(props: { queues: QueueView[]; summary: ClusterSummary }): JSX.Element {
  const capacity = capacityOf(props.summary)
  const [resource = 'cpu'] = resourceNames(capacity)
  const leaves = props.queues
    .filter(({ leaf }) => leaf)
    .map((queue) => ({ path: queue.path, share: shareOf(queue, resource) }))
  const busiest = leaves.toSorted((a, b) => b.share.used - a.share.used).slice(0, QUEUES_SHOWN)
  return (
    <Card
      title={`Queues by ${resource === 'memory' ? resource : resourceTitle(resource)}`}
      aside={<a href={linkTo('queues')}>All queues</a>}
    >
      <ul class="busiest">
        {leaves
          .filter((leaf) => busiest.includes(leaf))
          .map(({ path, share }) => (
            <li key={path}>
              <QueueLink path={path} />
              <ShareBar share={share} resource={resource} capacity={capacity[resource] ?? 0} />
              <span class="number">{quantity(resource, share.used)}</span>
            </li>
          ))}
      </ul>
      <ShareLegend />
    </Card>
  )
}
