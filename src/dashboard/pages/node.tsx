import type { JSX } from 'preact'
import type { ContainerView, NodeView } from '../../client/index.ts'
import { clock, hasAny, percent, resourceNames, resourceTitle, sentence, size } from '../format.ts'
import { linkTo, type Place } from '../location.ts'
import { Action } from '../parts/action.tsx'
import { Ago, Badge, Card, Facts, Loaded, Meter, None, Notice, PageHead } from '../parts/basics.tsx'
import { AppLink } from '../parts/links.tsx'
import { type Column, Pager, Table } from '../parts/table.tsx'
import { usePoll } from '../poll.ts'
import { useSession } from '../session.ts'
import { NodeBadge, NodeGauge, NodeLabels } from './nodes.tsx'

const CONTAINER_COLUMNS: Column<ContainerView>[] = [
  ['Container', ({ app, id }) => <a href={linkTo('apps', app, { container: id })}>{id}</a>],
  ['App', ({ app }) => <AppLink id={app} />],
  [
    'State',
    ({ state, warning }) =>
      warning ? (
        <Badge state={`stops at ${clock(warning.deadline)}`} tone="warn" />
      ) : (
        <Badge state={state} />
      ),
  ],
  ['Size', ({ resources }) => size(resources), 'minor'],
  ['GPUs', ({ devices }) => devices?.join(', ') || <None />, 'minor'],
  ['Granted', ({ grantedAt }) => <Ago at={grantedAt} />, 'number minor'],
]

export function NodePage({ id, query: { cursor } }: Place): JSX.Element {
  const { identity } = useSession()
  const polled = usePoll(
    async (client) => {
      const [node, containers] = await Promise.all([
        client.getNode(id),
        client.listContainers({ node: id, cursor, limit: 200 }),
      ])
      return { node, containers }
    },
    [id, cursor],
  )
  const shown = polled.data?.node
  return (
    <>
      <PageHead title="Nodes" item={id} badge={shown && <NodeBadge node={shown} />}>
        {shown && identity.role === 'admin' && <NodeActions node={shown} onDone={polled.refresh} />}
      </PageHead>
      <Loaded from={polled}>
        {({ node, containers }) => (
          <>
            {node.unavailable && (
              <Notice tone="warn">It gets no new work: {node.unavailable}</Notice>
            )}
            <Card>
              <NodeFacts node={node} />
            </Card>
            {!!node.devices?.length && <Devices node={node} containers={containers.items} />}
            <Card title="Containers">
              {containers.items.length === 0 ? (
                <p class="muted">Nothing runs here now.</p>
              ) : (
                <Table
                  rows={containers.items}
                  keyOf={(row) => row.id}
                  columns={CONTAINER_COLUMNS.filter(
                    ([title]) => title !== 'GPUs' || node.resources.gpu,
                  )}
                />
              )}
              <Pager cursor={cursor} next={containers.next} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  )
}

function NodeFacts({ node }: { node: NodeView }): JSX.Element {
  return (
    <Facts
      of={[
        ...resourceNames(node.resources).map((name): [string, JSX.Element] => [
          resourceTitle(name),
          <NodeGauge key={name} node={node} resource={name} />,
        ]),
        ['Reserved', hasAny(node.reserved) && size(node.reserved)],
        ['Last heard', <Ago key="heard" at={node.lastSeenAt} />],
        ['Drain ends', node.drainDeadline && clock(node.drainDeadline)],
        ['Rack', node.rack],
        ['Pool', node.pool],
        ['Address', node.address],
        ['Agent', node.version],
        ['Labels', Object.keys(node.labels).length > 0 && <NodeLabels node={node} />],
      ]}
    />
  )
}

function Devices({
  node,
  containers,
}: {
  node: NodeView
  containers: ContainerView[]
}): JSX.Element {
  return (
    <Card title="GPUs" aside={<span class="muted">{node.labels.model}</span>}>
      <ul class="devices">
        {node.devices?.map(({ id, used }) => {
          const fault = node.faults?.devices?.find((device) => device.id === id)
          const holders = containers.filter(({ devices }) => devices?.includes(id))
          return (
            <li key={id} class={fault && 'bad'}>
              <header>
                <b>{id}</b>
                <span class="muted">{used > 0 && percent(used, 1)}</span>
              </header>
              <Meter part={used} whole={1} />
              <span class="chips">
                {holders.map((holder) => (
                  <AppLink key={holder.id} id={holder.app} />
                ))}
                {fault ? sentence(fault.reason) : used === 0 && <span class="muted">Free</span>}
              </span>
            </li>
          )
        })}
      </ul>
    </Card>
  )
}

function NodeActions({ node, onDone }: { node: NodeView; onDone(): void }): JSX.Element {
  const { client } = useSession()
  const { id, state } = node
  return (
    <>
      {(state === 'draining' || state === 'drained') && (
        <Action
          label="Restore"
          title={`Restore ${id}`}
          run={() => client.restoreNode(id)}
          onDone={onDone}
        >
          <p>It takes new work again.</p>
        </Action>
      )}
      {(state === 'running' || state === 'draining') && (
        <Action
          label="Drain"
          title={`Drain ${id}`}
          run={(field) => client.drainNode(id, { timeout: field('timeout') || undefined })}
          onDone={onDone}
        >
          <p>It takes no new work. Its containers run to their end, unless you set a limit.</p>
          <label>
            Stop containers after
            <input name="timeout" placeholder="No limit; or 30m, 2h …" />
          </label>
        </Action>
      )}
    </>
  )
}
