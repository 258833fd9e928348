import type { JSX } from 'preact'
import type { Tone } from '../format.ts'
import { Badge } from '../parts/basics.tsx'
import { Fields, Prose, type Schema, Type } from './schema.tsx'

interface Content {
  content?: Record<string, { schema: Schema }>
}

export interface Operation {
  method: string
  path: string
  summary?: string
  description?: string
  tags?: string[]
  security?: unknown[]
  parameters?: { name: string; in: string; required?: boolean; schema: Schema }[]
  requestBody?: Content
  responses: Record<string, Content>
}

const TONES: Record<string, Tone> = {
  get: 'busy',
  post: 'good',
  put: 'warn',
  patch: 'warn',
  delete: 'bad',
}

export function anchorOf({ method, path }: Operation): string {
  return `${method}${path.replace(/\W+/g, '-').replace(/-$/, '')}`
}

function curlOf({ method, path, security, requestBody }: Operation): string {
  const url = location.origin + path.replace(/{(\w+)}/g, (_, name) => `$${name.toUpperCase()}`)
  return [
    `curl${method === 'get' ? '' : ` -X ${method.toUpperCase()}`} "${url}"`,
    security?.length && '-H "Authorization: Bearer $HEDDLE_TOKEN"',
    requestBody && '--data-binary @FILE',
  ]
    .filter(Boolean)
    .join(' \\\n  ')
}

function Body({ title, content }: Content & { title: string }): JSX.Element {
  const entries = Object.entries(content ?? {})
  if (entries.length === 0)
    return (
      <h3>
        {title} <span class="muted">no body</span>
      </h3>
    )
  return (
    <>
      {entries.map(([type, { schema }]) => (
        <div key={type}>
          <h3>
            {title}{' '}
            <span class="muted">
              {type === 'application/json' ? <Type schema={schema} /> : type}
            </span>
          </h3>
          <Fields schema={schema} />
        </div>
      ))}
    </>
  )
}

export function OperationEntry({ operation }: { operation: Operation }): JSX.Element {
  const { method, path, summary, description, parameters = [], requestBody, responses } = operation
  const successes = Object.keys(responses).filter((status) => status < '4')
  return (
    <details id={anchorOf(operation)}>
      <summary>
        <Badge state={method.toUpperCase()} tone={TONES[method] ?? 'plain'} />
        <code>{path.replace(/^\/v1\/clusters\/{cluster}(?=.)/, '…')}</code>
        <span class="muted">{summary}</span>
      </summary>
      <div class="operation">
        {description && (
          <p>
            <Prose text={description} />
          </p>
        )}
        <pre class="log">{curlOf(operation)}</pre>
        {Object.entries({ query: 'Query', header: 'Headers' }).map(([place, title]) => {
          const given = parameters.filter((parameter) => parameter.in === place)
          const properties = Object.fromEntries(
            given.map(({ name, schema }) => [name, { ...schema, type: [schema.type].flat()[0] }]),
          )
          const required = given.filter((parameter) => parameter.required).map(({ name }) => name)
          return (
            given.length > 0 && (
              <div key={place}>
                <h3>{title}</h3>
                <Fields schema={{ properties, required }} />
              </div>
            )
          )
        })}
        {requestBody && <Body title="Body" {...requestBody} />}
        <Body title={`Reply ${successes.join(' or ')}`} {...responses[successes[0] ?? '']} />
        <a href={`#${anchorOf(operation)}`}>Link to this call</a>
      </div>
    </details>
  )
}
