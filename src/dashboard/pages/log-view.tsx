import type { JSX } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { setQuery } from '../location.ts'
import { Card } from '../parts/basics.tsx'
import { Filter } from '../parts/controls.tsx'
import type { Log } from './log-follower.ts'

export function LogView(props: { log: Log; container: string | undefined }): JSX.Element {
  const { log, container } = props
  const aside = container ? (
    <Filter name="container" value={container} onDrop={() => setQuery({ container: '' })} />
  ) : (
    log.access === 'granted' &&
    !log.isComplete && (
      <span class="muted">
        <i class="dot good" /> live
      </span>
    )
  )
  return (
    <Card title="Log" aside={aside}>
      {log.lines.length > 0 ? <Lines log={log} /> : <p class="muted">{whyEmpty(log)}</p>}
    </Card>
  )
}

function whyEmpty({ access, isComplete }: Log): string {
  if (access === 'refused') return 'Only its owner and its queue’s administrators may read it.'
  if (access === 'unknown') return 'Loading…'
  return isComplete ? 'It wrote nothing, or its log has expired.' : 'No output so far.'
}

function Lines({ log: { lines, isCut } }: { log: Log }): JSX.Element {
  const box = useRef<HTMLPreElement>(null)
  const isAtEnd = useRef(true)
  useLayoutEffect(() => {
    if (box.current && isAtEnd.current) box.current.scrollTop = box.current.scrollHeight
  }, [lines])
  const isMixed = lines.some(({ container }) => container !== lines[0]?.container)
  return (
    <pre
      ref={box}
      class="log"
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < 20
      }}
    >
      {isCut && (
        <span class="notice-line">
          Earlier lines are left out; heddle logs prints them all.{'\n'}
        </span>
      )}
      {lines.map(({ key, container, stream, text }) => (
        <span key={key} class={`${stream}-line`} data-from={isMixed ? container : undefined}>
          {text}
          {'\n'}
        </span>
      ))}
    </pre>
  )
}
