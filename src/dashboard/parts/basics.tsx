import type { ComponentChildren, JSX } from 'preact'
import { useState } from 'preact/hooks'
import { ago, sentence, shortPath, type Tone } from '../format.ts'
import { linkTo } from '../location.ts'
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

export function PageHead({
  title,
  children,
}: { title: ComponentChildren } & Children): JSX.Element {
  return (
    <header class="page-head">
      <h1>{title}</h1>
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

interface ChoiceProps {
  label: string
  value: string
  options: (readonly [value: string, text: string])[]
  onChange(value: string): void
}

export function Choice({ label, value, options, onChange }: ChoiceProps): JSX.Element {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, text]) => (
        <button
          key={option}
          type="button"
          aria-pressed={option === value}
          onClick={() => onChange(option)}
        >
          {text}
        </button>
      ))}
    </fieldset>
  )
}

export function Search(props: {
  label: string
  value: string | undefined
  onChange(value: string): void
}): JSX.Element {
  return (
    <input
      type="search"
      aria-label={props.label}
      placeholder={props.label}
      maxLength={256}
      value={props.value ?? ''}
      onInput={(event) => props.onChange(event.currentTarget.value)}
    />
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

export function Ago({ at }: { at: number }): JSX.Element {
  return <time title={new Date(at).toLocaleString()}>{ago(at)}</time>
}

export function AppLink({ id, children }: { id: string } & Children): JSX.Element {
  return <a href={linkTo('apps', id)}>{children ?? id}</a>
}

export function NodeLink({ id }: { id: string }): JSX.Element {
  return <a href={linkTo('nodes', id)}>{id}</a>
}

export function QueueLink({ path }: { path: string }): JSX.Element {
  return <a href={linkTo('queues', path)}>{shortPath(path)}</a>
}
