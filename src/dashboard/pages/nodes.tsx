import type { JSX } from 'preact'
import { useMemo } from 'preact/hooks'
import type { NodeMap, NodeState, NodeView } from '../../client/index.ts'
import { counted } from '../../protocol/words.ts'
import { amountOf, count, quantity, resourceNames, resourceTitle } from '../format.ts'
import { type Place, setQuery } from '../location.ts'
import { Badge, Card, Empty, Legend, Loaded, Meter, None, PageHead } from '../parts/basics.tsx'
import { Choice, Search } from '../parts/controls.tsx'
import { NodeLink } from '../parts/links.tsx'
import { NoNodes } from '../parts/next-step.tsx'
import { type Column, Pager, Table } from '../parts/table.tsx'
import { usePoll } from '../poll.ts'
import { type Cell, HeatMap } from './heat-map.tsx'

const STATES: NodeState[] = ['running', 'draining', 'drained', 'lost']
const PAGE_NODES = 50
const collator = new Intl.Collator('en', { numeric: true })

export function Nodes({ query }: Place): JSX.Element {
  const { search, cursor } = query
  const state = STATES.find((each) => each === query.state)
  const polled = usePoll(
    async (client) => {
      const [map, page] = await Promise.all([
        client.nodeMap(),
        client.listNodes({ state, cursor, limit: PAGE_NODES }),
      ])
      return { map, page }
    },
    [state, cursor],
  )
  const map = polled.data?.map
  const all = useMemo(() => (map ? cellsOf(map) : []), [map])
  const cells = useMemo(() => {
    const sought = search?.toLowerCase() ?? ''
    return all.filter(
      (cell) => (state ?? cell.state) === cell.state && cell.id.toLowerCase().includes(sought),
    )
  }, [all, state, search])
  const options = STATES.map(
    (each) => [each, all.filter((cell) => cell.state === each).length] as const,
  )
    .filter(([each, total]) => total > 0 || each === state)
    .map(([each, total]) => [each, `${count(total)} ${each}`] as const)
  return (
    <>
      <PageHead title="Nodes">
        <Search
          label="Find a node"
          value={search}
          onChange={(value) => setQuery({ search: value })}
        />
        {options.length > 0 && (
          <Choice
            label="State"
            value={state ?? ''}
            options={[['', 'All'], ...options]}
            onChange={(value) => setQuery({ state: value, cursor: '' })}
          />
        )}
      </PageHead>
      <Loaded from={polled}>
        {({ page }) => {
          if (cells.length === 0)
            return all.length ? <Empty title="No node matches" /> : <NoNodes />
          return (
            <>
              <Card
                title={counted(cells.length, 'node')}
                aside={<span class="muted">by their fullest resource</span>}
              >
                <HeatMap cells={cells} />
                <Legend
                  of={[
                    ['ramp', 'Idle to full'],
                    ['draining', 'Draining'],
                    ['drained', 'Drained'],
                    ['lost', 'Lost'],
                  ]}
                />
              </Card>
              <Card>
                {search ? <Matches cells={cells} /> : <NodeTable nodes={page.items} />}
                {!search && <Pager cursor={cursor} next={page.next} />}
              </Card>
            </>
          )
        }}
      </Loaded>
    </>
  )
}

function cellsOf({ ids, states, load }: NodeMap): Cell[] {
  const cells = ids.map((id, index) => ({
    id,
    state: states[index] as NodeState,
    load: load[index] ?? 0,
  }))
  return cells.sort((a, b) => collator.compare(a.id, b.id))
}

function Matches({ cells }: { cells: Cell[] }): JSX.Element {
  const columns: Column<Cell>[] = [
    ['Node', ({ id }) => <NodeLink id={id} />],
    ['State', ({ state }) => <Badge state={state} />],
    [
      'Load',
      ({ load }) => (
        <div class="gauge">
          <Meter part={load} whole={100} />
          {load}%
        </div>
      ),
    ],
  ]
  return <Table rows={cells.slice(0, PAGE_NODES)} keyOf={({ id }) => id} columns={columns} />
}

export function NodeGauge({ node, resource }: { node: NodeView; resource: string }): JSX.Element {
  const whole = amountOf(node.resources, resource)
  if (!whole) return <None />
  const part = amountOf(node.used, resource) ?? 0
  return (
    <div class="gauge">
      <Meter part={part} whole={whole} />
      <span>
        {quantity(resource, part)} <span class="muted">of {quantity(resource, whole)}</span>
      </span>
    </div>
  )
}

export function NodeBadge({ node }: { node: NodeView }): JSX.Element {
  const isHeldBack = node.state === 'running' && node.unavailable
  return isHeldBack ? <Badge state="unavailable" tone="warn" /> : <Badge state={node.state} />
}

export function NodeLabels({ node }: { node: NodeView }): JSX.Element {
  return (
    <span class="chips">
      {Object.entries(node.labels).map(([name, value]) => (
        <span key={name} class="chip">
          {name}={value}
        </span>
      ))}
    </span>
  )
}

function NodeTable({ nodes }: { nodes: NodeView[] }): JSX.Element {
  const resources = resourceNames(...nodes.map((node) => node.resources)).slice(0, 4)
  const columns: Column<NodeView>[] = [
    ['Node', ({ id }) => <NodeLink id={id} />],
    ['State', (node) => <NodeBadge node={node} />],
    ...resources.map(
      (resource, index): Column<NodeView> => [
        resourceTitle(resource),
        (node) => <NodeGauge node={node} resource={resource} />,
        index ? 'minor' : '',
      ],
    ),
    ['Containers', ({ containers }) => count(containers), 'number minor'],
  ]
  if (nodes.some(({ labels }) => Object.keys(labels).length > 0)) {
    columns.push(['Labels', (node) => <NodeLabels node={node} />, 'minor'])
  }
  return <Table rows={nodes} keyOf={({ id }) => id} columns={columns} />
}
