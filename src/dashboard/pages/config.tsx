import type { JSX } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import type { ClusterConfig } from '../../client/index.ts'
import { type Change, changesBetween } from '../../protocol/changes.ts'
import { configToYaml } from '../../protocol/config-text/yaml.ts'
import { counted } from '../../protocol/words.ts'
import { sentence } from '../format.ts'
import { Card, Loaded, Notice, PageHead } from '../parts/basics.tsx'
import { usePoll, useSettled } from '../poll.ts'
import { useSession } from '../session.ts'
import { judge, type Verdict } from './config-draft.ts'

const EXAMPLE = `queues:
  default:
    max: {gpu: 8}
  prod:
    guarantee: 60%`

/** Unapplied edits by cluster, so that a look at another page loses none. */
const drafts = new Map<string, Draft>()

interface Draft {
  text: string
  /** The configuration that the edit began from. */
  base: ClusterConfig
}

export function Config(): JSX.Element {
  const { identity } = useSession()
  const polled = usePoll((client) => client.getCluster(), [])
  return (
    <>
      <PageHead title="Configuration" />
      <Loaded from={polled}>
        {({ config }) =>
          identity.role === 'admin' ? (
            <Editor config={config} onStale={polled.refresh} />
          ) : (
            <Card title="In force" aside={<span class="muted">Only an admin may change it</span>}>
              <pre class="log">{configToYaml(config)}</pre>
            </Card>
          )
        }
      </Loaded>
    </>
  )
}

function Editor({ config, onStale }: { config: ClusterConfig; onStale(): void }): JSX.Element {
  const { client } = useSession()
  const [draft, setDraft] = useState(drafts.get(client.cluster))
  const [outcome, setOutcome] = useState<JSX.Element>()
  const edit = (next: Draft | undefined): void => {
    if (next) drafts.set(client.cluster, next)
    else drafts.delete(client.cluster)
    setDraft(next)
    setOutcome(undefined)
  }
  const text = draft?.text ?? configToYaml(config)
  const verdict = useVerdict(draft?.text)
  const changes = verdict?.config ? changesBetween(config, verdict.config) : []
  const isReady = verdict?.text === text && changes.length > 0
  const apply = async (): Promise<void> => {
    // The difference on show must be the one that is applied.
    const isStale = changesBetween(config, (await client.getCluster()).config).length > 0
    if (!isStale) await client.putCluster(verdict?.config as ClusterConfig)
    onStale()
    if (isStale) throw new Error('nothing was applied: look at the changes again')
    edit(undefined)
    setOutcome(<Notice tone="good">Applied {counted(changes.length, 'change')}.</Notice>)
  }
  const fail = ({ message }: Error): void =>
    setOutcome(<Notice tone="bad">{sentence(message)}</Notice>)
  return (
    <div class="halves">
      <Card title="YAML">
        <Source
          text={text}
          verdict={verdict}
          onInput={(value) => edit({ text: value, base: draft?.base ?? config })}
        />
      </Card>
      <Card title="Changes">
        {outcome}
        {draft && changesBetween(draft.base, config).length > 0 && (
          <Notice tone="warn">
            Someone changed the configuration while you edited. Applying replaces theirs, as shown.
          </Notice>
        )}
        {verdict?.faults.map(({ cause, line }) => (
          <Notice key={cause} tone="bad">
            {line ? `Line ${line}: ${cause}` : sentence(cause)}
          </Notice>
        ))}
        {changes.length > 0 && <Changes changes={changes} />}
        {verdict?.config && changes.length === 0 && (
          <p class="muted">This is the same as the configuration in force.</p>
        )}
        {!verdict && <Hint isBare={Object.keys(config).length === 0} />}
        <footer class="pager">
          <button type="button" disabled={!draft} onClick={() => edit(undefined)}>
            Discard
          </button>
          <button
            type="button"
            class="primary"
            disabled={!isReady}
            onClick={() => apply().catch(fail)}
          >
            Apply
          </button>
        </footer>
      </Card>
    </div>
  )
}

function useVerdict(text: string | undefined): Verdict | undefined {
  const { client } = useSession()
  const [verdict, setVerdict] = useState<Verdict>()
  const settled = useSettled(text, 400)
  useEffect(() => {
    let isCurrent = true
    if (settled === undefined) setVerdict(undefined)
    else void judge(client, settled).then((found) => isCurrent && setVerdict(found))
    return () => {
      isCurrent = false
    }
  }, [client, settled])
  return text === undefined ? undefined : verdict
}

function Hint({ isBare }: { isBare: boolean }): JSX.Element {
  return (
    <>
      <p class="muted">
        Edit the YAML. Faults and differences show here before anything is applied.
      </p>
      {isBare && (
        <p class="muted">There is one queue so far. This would share the cluster between two:</p>
      )}
      {isBare && <pre class="log">{EXAMPLE}</pre>}
    </>
  )
}

function Source(props: {
  text: string
  verdict: Verdict | undefined
  onInput(text: string): void
}): JSX.Element {
  const lines = props.text.split('\n').length
  const faulty = new Set(props.verdict?.faults.map(({ line }) => line))
  return (
    <div class="source">
      <ol aria-hidden="true">
        {Array.from({ length: lines }, (_, index) => (
          <li key={index} class={faulty.has(index + 1) ? 'bad' : ''}>
            {index + 1}
          </li>
        ))}
      </ol>
      <textarea
        aria-label="Configuration"
        rows={Math.max(16, lines + 1)}
        spellcheck={false}
        autocapitalize="off"
        value={props.text}
        onInput={(event) => props.onInput(event.currentTarget.value)}
      />
    </div>
  )
}

function Changes({ changes }: { changes: Change[] }): JSX.Element {
  return (
    <ul class="changes">
      {changes.map(({ path, before, after }) => (
        <li key={path}>
          <code>{path}</code>
          {before !== undefined && <del>{configToYaml(before)}</del>}
          {after !== undefined && <ins>{configToYaml(after)}</ins>}
        </li>
      ))}
    </ul>
  )
}
