import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import type { UsageLine } from '../../client/index.ts'
import { amountOf, count, resourceNames, resourceTitle, sentence } from '../format.ts'
import { type Place, setQuery } from '../location.ts'
import { Card, Loaded, Meter, Notice, PageHead } from '../parts/basics.tsx'
import { Choice } from '../parts/controls.tsx'
import { AppLink, QueueLink } from '../parts/links.tsx'
import { NoApps } from '../parts/next-step.tsx'
import { type Column, Table } from '../parts/table.tsx'
import { usePoll } from '../poll.ts'
import { useSession } from '../session.ts'

const DIMENSIONS = [
  ['queue', 'Queue'],
  ['user', 'User'],
  ['app', 'App'],
  ['model', 'GPU model'],
  ['day', 'Day'],
] as const
const PERIODS = [
  ['1', 'Today'],
  ['7', '7 days'],
  ['30', '30 days'],
  ['365', 'A year'],
] as const
const LINES_SHOWN = 400

export function Usage({ cluster, query }: Place): JSX.Element {
  const { client } = useSession()
  const [by, title] = DIMENSIONS.find(([name]) => name === query.by) ?? DIMENSIONS[0]
  const [days] = PERIODS.find(([value]) => value === query.days) ?? PERIODS[2]
  const from = new Date(Date.now() - (Number(days) - 1) * 86_400_000).toISOString().slice(0, 10)
  const polled = usePoll(
    async (current) => ({ title, ...(await current.usage({ by, from })) }),
    [by, from],
  )
  const [failure, setFailure] = useState<Error>()
  const download = async (): Promise<void> => {
    const file = new Blob([await client.usageCsv({ by, from })], { type: 'text/csv' })
    const href = URL.createObjectURL(file)
    Object.assign(document.createElement('a'), { href, download: `${cluster}-usage.csv` }).click()
    URL.revokeObjectURL(href)
  }
  return (
    <>
      <PageHead title="Usage">
        <Choice
          label="By"
          value={by}
          options={DIMENSIONS}
          onChange={(value) => setQuery({ by: value })}
        />
        <Choice
          label="Period"
          value={days}
          options={PERIODS}
          onChange={(value) => setQuery({ days: value })}
        />
        <button
          type="button"
          onClick={() => download().then(() => setFailure(undefined), setFailure)}
        >
          Download CSV
        </button>
      </PageHead>
      {failure && <Notice tone="bad">{sentence(failure.message)}</Notice>}
      <Loaded from={polled}>
        {(report) =>
          report.items.length === 0 ? (
            <NoApps title="Nothing ran in this period" />
          ) : (
            <Card>
              <UsageTable title={report.title} lines={report.items} />
              <p class="muted">
                From {report.from} to {report.to} in UTC, with running work so far.
                {report.items.length > LINES_SHOWN &&
                  ` The CSV has all ${count(report.items.length)} lines.`}
              </p>
            </Card>
          )
        }
      </Loaded>
    </>
  )
}

function Subject({ queue, user, app, name, model, day }: UsageLine): JSX.Element {
  if (queue) return <QueueLink path={queue} />
  if (app)
    return (
      <>
        <AppLink id={app}>{name}</AppLink> <span class="muted minor">{app}</span>
      </>
    )
  return (
    <>
      {user || model || day || (
        <span class="muted">{model === '' ? 'No GPU model' : 'Others'}</span>
      )}
    </>
  )
}

function UsageTable({ title, lines }: { title: string; lines: UsageLine[] }): JSX.Element {
  const resources = resourceNames(...lines.map(({ hours }) => hours))
  const hoursOf = ({ hours }: UsageLine, name = ''): number =>
    (amountOf(hours, name) ?? 0) / (name === 'memory' ? 1024 : 1)
  const sorted = lines[0]?.day
    ? lines.toReversed()
    : lines.toSorted((a, b) => hoursOf(b, resources[0]) - hoursOf(a, resources[0]))
  const columns = resources.map((name): Column<UsageLine> => {
    const most = lines.reduce((top, line) => Math.max(top, hoursOf(line, name)), 0)
    const cell = (line: UsageLine): JSX.Element => {
      const hours = hoursOf(line, name)
      return (
        <div class="gauge">
          <span class="minor">
            <Meter part={hours} whole={most} />
          </span>
          {hours > 0 && hours < 0.01 ? '< 0.01' : count(hours)}
        </div>
      )
    }
    return [`${name === 'memory' ? 'GiB' : resourceTitle(name)}-hours`, cell]
  })
  return (
    <Table
      rows={sorted.slice(0, LINES_SHOWN)}
      keyOf={(line) => JSON.stringify({ ...line, hours: 0 })}
      columns={[[title, (line) => <Subject {...line} />], ...columns]}
    />
  )
}
