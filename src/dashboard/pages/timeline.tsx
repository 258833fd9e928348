import type { JSX } from 'preact'
import type { ContainerTimeline, Resources } from '../../client/index.ts'
import { amountOf, clock, endText, endTone, size, span, words } from '../format.ts'
import { setQuery } from '../location.ts'
import { Badge, Legend } from '../parts/basics.tsx'
import { NodeLink } from '../parts/links.tsx'

const MARKS = { resized: '↕', rolledBack: '↩', preempting: '!', spared: '✓' }

/** A stretch in which nothing about a container changed. */
interface Stretch {
  fromMs: number
  toMs: number
  phase: 'granted' | 'used' | 'warned'
  resources: Resources
}

function stretchesOf(container: ContainerTimeline, nowMs: number): Stretch[] {
  const { grantedAt, resources, changes, endedAt = nowMs } = container
  let last: Stretch = { fromMs: grantedAt, toMs: endedAt, phase: 'granted', resources }
  const stretches = [last]
  for (const { at, type, resources = last.resources } of changes) {
    const runs = type === 'spared' || (type === 'started' && last.phase !== 'warned')
    last.toMs = at
    last = {
      fromMs: at,
      toMs: endedAt,
      phase: type === 'preempting' ? 'warned' : runs ? 'used' : last.phase,
      resources,
    }
    stretches.push(last)
  }
  return stretches
}

/** For each ask, the most of each resource that a container had. */
function largestSizes(containers: ContainerTimeline[]): Map<string, Map<string, number>> {
  const byAsk = new Map<string, Map<string, number>>()
  for (const { ask, resources, changes } of containers) {
    const largest = byAsk.get(ask) ?? new Map<string, number>()
    byAsk.set(ask, largest)
    const sizes = [resources, ...changes.map((change) => change.resources ?? {})]
    for (const [name, amount] of sizes.flatMap(Object.entries<number>)) {
      largest.set(name, Math.max(largest.get(name) ?? 0, amount))
    }
  }
  return byAsk
}

/** A size against the largest, in the resource where it falls furthest short. */
function heightOf(resources: Resources, largest: Map<string, number> = new Map()): number {
  const fractions = [...largest].map(([name, most]) => (amountOf(resources, name) ?? 0) / most)
  return Math.max(0.25, Math.min(1, ...fractions))
}

export function Timeline(props: {
  containers: ContainerTimeline[]
  chosen: string | undefined
}): JSX.Element {
  const { containers } = props
  if (containers.length === 0) return <p class="muted">No containers so far.</p>
  const nowMs = Math.max(
    Date.now(),
    ...containers.map((each) => each.changes.at(-1)?.at ?? each.grantedAt),
  )
  const fromMs = Math.min(...containers.map(({ askedAt }) => askedAt))
  const spanMs = Math.max(1, ...containers.map(({ endedAt = nowMs }) => endedAt - fromMs))
  const largest = largestSizes(containers)
  const at = (atMs: number): number => (100 * (atMs - fromMs)) / spanMs
  return (
    <>
      <div class="timeline">
        <div class="lane axis">
          <span />
          <span class="minor" />
          <div>
            <time>{clock(fromMs)}</time>
            <span>{span(spanMs)}</span>
            <time>{clock(fromMs + spanMs)}</time>
          </div>
        </div>
        {containers.map((container) => {
          const { id, node, reason } = container
          const isChosen = id === props.chosen
          return (
            <div key={id} class="lane">
              <button
                type="button"
                aria-pressed={isChosen}
                title="Show only its log"
                onClick={() => setQuery({ container: isChosen ? '' : id })}
              >
                {id}
              </button>
              <span class="minor">
                <NodeLink id={node} />
              </span>
              <Lane
                container={container}
                largest={largest.get(container.ask)}
                nowMs={nowMs}
                at={at}
              />
              {reason ? (
                <Badge state={endText(container)} tone={endTone(container)} />
              ) : (
                <Badge state="live" tone="busy" />
              )}
            </div>
          )
        })}
      </div>
      <Legend
        of={[
          ['asked', 'Asked for'],
          ['granted', 'Granted'],
          ['used', 'Running; height is size'],
          ['warned', 'Warned to stop'],
          ['none', `${MARKS.resized} Resized`],
          ['none', `${MARKS.rolledBack} Rolled back`],
        ]}
      />
    </>
  )
}

function Lane(props: {
  container: ContainerTimeline
  largest: Map<string, number> | undefined
  nowMs: number
  at(atMs: number): number
}): JSX.Element {
  const { container, nowMs, at } = props
  const { askedAt, grantedAt, ask, changes } = container
  const across = (fromMs: number, toMs: number): { left: string; width: string } => ({
    left: `${at(fromMs)}%`,
    width: `${at(toMs) - at(fromMs)}%`,
  })
  const stretches = stretchesOf(container, nowMs)
  return (
    <div class="life">
      <i
        class="asked"
        style={across(askedAt, grantedAt)}
        title={`${ask} waited ${span(grantedAt - askedAt)}`}
      />
      {stretches.map((stretch, index) => (
        <i
          key={index}
          class={stretch.phase}
          style={{
            ...across(stretch.fromMs, stretch.toMs),
            height: `${100 * heightOf(stretch.resources, props.largest)}%`,
          }}
          title={`${size(stretch.resources)} for ${span(stretch.toMs - stretch.fromMs)} from ${clock(stretch.fromMs)}`}
        />
      ))}
      {changes.map(({ at: atMs, type, resources, cause }, index) => {
        if (type === 'started') return null
        const what = cause
          ? `warned of ${words(cause)}`
          : `${words(type)}${resources ? ` to ${size(resources)}` : ''}`
        return (
          <b
            key={index}
            class={type}
            style={{ left: `${at(atMs)}%` }}
            title={`${clock(atMs)} ${what}`}
            role="img"
            aria-label={what}
          >
            {MARKS[type]}
          </b>
        )
      })}
    </div>
  )
}
