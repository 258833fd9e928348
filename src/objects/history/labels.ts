import type { App, Ask, Container } from '../../core/index.ts'
import type { AppLabel, Terms } from './segment.ts'

export const DAY_MS = 86_400_000

/** Records look a size up by identity, and read no more of it than this. */
export type Size = Pick<Container['size'], 'resources'>

export function labelOf(app: App): AppLabel {
  const { id, name, user, priority, submittedAtMs } = app
  return { app: id, name, queue: app.queue.path, user, priority, submittedAt: submittedAtMs }
}

/** What a replay needs of an ask's terms; undefined for the plain ask that most are. */
export function termsOf(ask: Ask): Terms | undefined {
  const { gang, master, labels } = ask.terms
  const maxRuntimeMs = Number.isFinite(ask.maxRuntimeMs) ? ask.maxRuntimeMs : undefined
  if (!gang && !master && !labels && maxRuntimeMs === undefined) return undefined
  return { gang: gang || undefined, master: master || undefined, labels, maxRuntimeMs }
}
