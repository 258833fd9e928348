import type { ComponentChildren, JSX } from 'preact'
import type { ClusterEvent } from '../../client/index.ts'
import { counted, shortQueue } from '../../protocol/words.ts'
import { clock, endText, endTone, size, span, type Tone, words } from '../format.ts'
import { AppLink, NodeLink } from './links.tsx'

function describe(event: ClusterEvent): [Tone, ComponentChildren] {
  const { container, resources = {}, queue = '', state } = event
  const node = <NodeLink id={event.node ?? ''} />
  switch (event.type) {
    case 'granted': {
      const wait = event.waitedMs ? ` after ${span(event.waitedMs)}` : ''
      return ['busy', [`got ${container} (${size(resources)}) on `, node, wait]]
    }
    case 'started':
      return ['busy', [`started ${container} on `, node]]
    case 'resized':
      return ['busy', `resized ${container} to ${size(resources)}`]
    case 'rolledBack':
      return ['warn', `had ${container} rolled back to ${size(resources)}`]
    case 'preempting':
      return ['warn', `was warned that ${container} must stop: ${words(event.cause ?? '')}`]
    case 'spared':
      return ['good', `keeps ${container} after all`]
    case 'finished':
      return [
        endTone(event),
        `finished ${container} after ${span(event.heldMs ?? 0)}: ${endText(event)}`,
      ]
    case 'withdrawn': {
      const wish = `${counted(event.count ?? 0, 'container')} of ${size(resources)}`
      return ['plain', `stopped waiting for ${wish} after ${span(event.waitedMs ?? 0)}`]
    }
    case 'appSubmitted':
      return ['plain', `was submitted to ${shortQueue(queue)} by ${event.user}`]
    case 'appAdmitted':
      return ['plain', 'may run']
    case 'appMoved':
      return ['plain', `has a new place in ${shortQueue(queue)}`]
    case 'appEnded':
      if (state === 'killed') return ['plain', 'was killed']
      return [state === 'failed' ? 'bad' : 'good', state]
    case 'nodeJoined':
      return ['good', `joined with ${size(resources)}`]
    case 'nodeDraining':
      return ['warn', 'is draining']
    default:
      return [event.type === 'nodeLost' ? 'bad' : 'plain', words(event.type).replace('node', 'was')]
  }
}

/** Newest first. */
export function EventList({ events }: { events: ClusterEvent[] }): JSX.Element {
  if (events.length === 0) return <p class="muted">Nothing has happened yet.</p>
  return (
    <ol class="events">
      {events.toReversed().map((event) => {
        const [tone, text] = describe(event)
        return (
          <li key={event.cursor}>
            <time>{clock(event.at)}</time>
            <i class={`dot ${tone}`} />
            <span>
              {event.app ? (
                <AppLink id={event.app}>{event.name}</AppLink>
              ) : (
                <NodeLink id={event.node ?? ''} />
              )}{' '}
              {text}
            </span>
          </li>
        )
      })}
    </ol>
  )
}
