import { type JSX, render } from 'preact'
import { Notice } from './parts/basics.tsx'
import { Brand, ThemeButton } from './parts/brand.tsx'
import { anchorOf, type Operation, OperationEntry } from './reference/operation.tsx'
import { Fields, Prose, type Schema, Type } from './reference/schema.tsx'
import { startTheme } from './theme.ts'
import './styles/base.css'
import './styles/parts.css'
import './styles/reference.css'

interface ApiDocument {
  info: { version: string }
  paths: Record<string, Record<string, Operation>>
  components: { schemas: Record<string, Schema> }
}

function Reference({ info, paths, components }: ApiDocument): JSX.Element {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })),
  )
  const tags = [...new Set(operations.flatMap((operation) => operation.tags ?? []))]
  const types = Object.entries(components.schemas).sort(([a], [b]) => a.localeCompare(b))
  return (
    <>
      <header class="top">
        <Brand href="/" />
        <nav aria-label="Pages">
          <a href="/">Dashboard</a>
          <a href="/docs" aria-current="page">
            API
          </a>
        </nav>
        <ThemeButton />
      </header>
      <main class="reference">
        <nav aria-label="Contents">
          {[...tags, 'Types'].map((tag) => (
            <a key={tag} href={`#${tag}`}>
              {tag}
            </a>
          ))}
        </nav>
        <div>
          <h1>API reference</h1>
          <p class="muted">
            Version {info.version}, from <a href="/openapi.json">openapi.json</a>. Calls take JSON
            and a bearer token; an error is a <a href="#type-Problem">Problem</a>. Times are epoch
            milliseconds, and memory is in MiB. In a path, <code>…</code> stands for{' '}
            <code>{'/v1/clusters/{cluster}'}</code>.
          </p>
          {tags.map((tag) => (
            <section key={tag} id={tag} class="card">
              <h2>{tag}</h2>
              {operations
                .filter((operation) => operation.tags?.includes(tag))
                .map((operation) => (
                  <OperationEntry key={anchorOf(operation)} operation={operation} />
                ))}
            </section>
          ))}
          <section id="Types" class="card">
            <h2>Types</h2>
            {types.map(([name, schema]) => (
              <TypeEntry key={name} name={name} schema={schema} />
            ))}
          </section>
        </div>
      </main>
    </>
  )
}

function TypeEntry({ name, schema }: { name: string; schema: Schema }): JSX.Element {
  return (
    <details id={`type-${name}`} class="type">
      <summary>
        <code>{name}</code>
      </summary>
      <div class="operation">
        {!schema.properties && (
          <p class="muted">
            <Type schema={schema} />
          </p>
        )}
        {schema.description && (
          <p>
            <Prose text={schema.description} />
          </p>
        )}
        <Fields schema={schema} />
      </div>
    </details>
  )
}

function revealTarget(): void {
  const target = document.getElementById(location.hash.slice(1).replaceAll('%20', ' '))
  if (target instanceof HTMLDetailsElement) target.open = true
  target?.scrollIntoView()
}

async function show(): Promise<void> {
  const response = await fetch('/openapi.json')
  const body = await response.json()
  if (!response.ok) throw new Error(body.detail)
  render(<Reference {...body} />, document.body)
  addEventListener('hashchange', revealTarget)
  revealTarget()
}

startTheme()
show().catch(({ message }: Error) =>
  render(
    <main>
      <Notice tone="bad">Cannot load the API's document: {message}</Notice>
    </main>,
    document.body,
  ),
)
