import type { ComponentChildren, JSX } from 'preact'
import { useState } from 'preact/hooks'
import { ago, sentence, type Tone } from '../format.ts'
import { currentPlace, linkTo } from '../location.ts'
import type { Polled } from '../poll.ts'

type Children = { children?: ComponentChildren }

const STATE_TONES = new Map<string, Tone>([
  ['running', 'busy'],
  ['succeeded', 'good'],
  ['waiting', 'warn'],
  ['pending', 'warn'],
  ['draining', 'warn'],
  ['stopping', 'warn'],
  ['failed', 'bad'],
  ['lost', 'bad'],
])

export function Badge({ state, tone }: { state: string; tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone ?? STATE_TONES.get(state) ?? 'plain'}`}>{state}</span>
}

interface PageHeadProps extends Children {
  title: string
  /** The one thing of the page's list that is shown, if any. */
  item?: string
  badge?: ComponentChildren
}

export function PageHead({ title, item, badge, children }: PageHeadProps): JSX.Element {
  return (
    <header class="page-head">
      <h1>
        {item ? <a href={linkTo(currentPlace().page)}>{title}</a> : title}
        {item && ` / ${item} `}
        {badge}
      </h1>
      <div class="controls">{children}</div>
    </header>
  )
}

interface CardProps extends Children {
  title?: string
  aside?: ComponentChildren
}

export function Card({ title, aside, children }: CardProps): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  )
}

export function Notice({ tone, children }: { tone: Tone } & Children): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {children}
    </div>
  )
}

/** What was loaded, kept on the page through an outage. */
export function Loaded<T>(props: {
  from: Polled<T>
  children: (data: T) => ComponentChildren
}): JSX.Element {
  const { data, error } = props.from
  return (
    <>
      {error && (
        <Notice tone="bad">
          {sentence(error.message)}
          {data !== undefined && '. This is the last that was heard; trying again.'}
        </Notice>
      )}
      {data !== undefined ? props.children(data) : !error && <p class="loading">Loading…</p>}
    </>
  )
}

export function Command({ text }: { text: string }): JSX.Element {
  const [isCopied, setCopied] = useState(false)
  const copy = (): Promise<void> => navigator.clipboard.writeText(text).then(() => setCopied(true))
  return (
    <div class="command">
      <code>{text}</code>
      {isSecureContext && (
        <button type="button" onClick={copy} onBlur={() => setCopied(false)}>
          {isCopied ? 'Copied' : 'Copy'}
        </button>
      )}
    </div>
  )
}

export function Empty(props: { title: string; command?: string } & Children): JSX.Element {
  return (
    <div class="empty">
      <h2>{props.title}</h2>
      {props.children && <p>{props.children}</p>}
      {props.command && <Command text={props.command} />}
    </div>
  )
}

/** Pairs with no value are left out. */
export function Facts({ of }: { of: [name: string, value: ComponentChildren][] }): JSX.Element {
  return (
    <dl class="facts">
      {of
        .filter(([, value]) => value !== undefined && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  )
}

export function Legend({ of }: { of: [swatch: string, text: string][] }): JSX.Element {
  return (
    <ul class="legend">
      {of.map(([swatch, text]) => (
        <li key={text}>
          <i class={`swatch ${swatch}`} />
          {text}
        </li>
      ))}
    </ul>
  )
}

export function Meter({ part, whole }: { part: number; whole: number }): JSX.Element {
  return (
    <span class="meter">
      <i
        class="used"
        style={{ width: `${whole > 0 ? Math.min(100, (100 * part) / whole) : 0}%` }}
      />
    </span>
  )
}

export function None(): JSX.Element {
  return <span class="none faint">–</span>
}

export function Ago({ at }: { at: number }): JSX.Element {
  return <time title={new Date(at).toLocaleString()}>{ago(at)}</time>
}
