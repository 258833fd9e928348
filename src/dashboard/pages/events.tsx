import type { JSX } from 'preact'
import type { AuditEntry } from '../../client/index.ts'
import { clock, sentence, words } from '../format.ts'
import { type Place, setQuery } from '../location.ts'
import { Card, Empty, Loaded, PageHead } from '../parts/basics.tsx'
import { Choice } from '../parts/controls.tsx'
import { EventList } from '../parts/event-list.tsx'
import { heddle } from '../parts/next-step.tsx'
import { type Column, Pager, Table } from '../parts/table.tsx'
import { usePoll } from '../poll.ts'
import { useSession } from '../session.ts'

const TYPES = new Map([
  ['all', undefined],
  ['apps', 'appSubmitted,appAdmitted,appMoved,appEnded'],
  ['nodes', 'nodeJoined,nodeChanged,nodeDraining,nodeRestored,nodeLost,nodeRemoved'],
  ['warnings', 'preempting,spared,rolledBack,nodeLost'],
])

const AUDIT_COLUMNS: Column<AuditEntry>[] = [
  ['When', ({ at }) => <time>{clock(at)}</time>],
  ['Who', ({ by }) => by],
  ['What', ({ action, target = '' }) => `${sentence(words(action))} ${target}`],
  ['Change', ({ detail }) => detail, 'text prose'],
]

export function Events({ query: { show = 'all', cursor } }: Place): JSX.Element {
  const { identity } = useSession()
  const options = [...TYPES.keys(), ...(identity.role === 'admin' ? ['audit'] : [])]
  return (
    <>
      <PageHead title="Events">
        <Choice
          label="Show"
          value={show}
          options={options.map((each) => [each, sentence(each)])}
          onChange={(value) => setQuery({ show: value, cursor: '' })}
        />
      </PageHead>
      {show === 'audit' ? <Audit cursor={cursor} /> : <Latest key={show} type={TYPES.get(show)} />}
    </>
  )
}

function Latest({ type }: { type: string | undefined }): JSX.Element {
  const polled = usePoll((client) => client.listEvents({ type, limit: 200 }), [type])
  return (
    <Loaded from={polled}>
      {({ items }) =>
        items.length === 0 ? (
          <Empty title="No recent events" command={heddle('events', ' -f')}>
            They appear here as they happen. This follows them in a terminal.
          </Empty>
        ) : (
          <Card>
            <EventList events={items} />
          </Card>
        )
      }
    </Loaded>
  )
}

function Audit({ cursor }: { cursor: string | undefined }): JSX.Element {
  const polled = usePoll((client) => client.listAudit({ cursor }), [cursor])
  return (
    <Loaded from={polled}>
      {({ items, next }) => (
        <Card title="Who changed what">
          <Table rows={items} keyOf={({ id }) => id} columns={AUDIT_COLUMNS} />
          <Pager cursor={cursor} next={next} />
        </Card>
      )}
    </Loaded>
  )
}
