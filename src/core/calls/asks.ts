import { type AskInput, type AskStatus, AskTerms, type Launch } from '../../protocol/asks.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Resources, ResourcesInput } from '../../protocol/scalars.ts'
import { trimHolds } from '../reservations/holds.ts'
import { type App, type Ask, type Container, NO_TERMS } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { AskRecord, Rejection, ShelvedAsk } from '../state/facts.ts'
import { checkRoomFor } from '../state/memory.ts'
import type { Size } from '../state/sizes.ts'
import { canonical, digest, own } from '../structures/support.ts'
import { containerSize, tooLargeFor } from './sizing.ts'

/** All that may be pending of a resource, so that sums stay exact in a double. */
const MOST_PENDING = 2 ** 51

const TERM_NAMES = new Set(Object.keys(AskTerms.shape))

/** An ask as a call gave it, checked and put in normal form. */
export interface AskDraft {
  input: AskInput
  size: Size | undefined
  terms: AskTerms
  /** What is known under its id, in memory or in storage. */
  known: ShelvedAsk | undefined
}

export function statusOf({ id, count, granted }: AskStatus): AskStatus {
  return { id, count, granted }
}

function shelvedRecord({ id, count, granted, priority, size, terms, launch }: Ask): ShelvedAsk {
  return { id, count, granted, priority, resources: size.resources, terms, launch }
}

function termsOf(input: AskInput): AskTerms {
  let terms: Record<string, unknown> | undefined
  for (const name in input) {
    const value = input[name as keyof AskInput]
    if (TERM_NAMES.has(name) && value !== undefined && value !== false)
      terms = { ...terms, [name]: value }
  }
  return terms === undefined ? NO_TERMS : JSON.parse(canonical(terms))
}

function contradictionIn(cluster: Cluster, terms: AskTerms): string | undefined {
  const { locality, affinity = [], tags = [] } = terms
  if (terms.sameRack && !terms.gang) return 'sameRack: only a gang can be kept to one rack'
  if (locality && !locality.nodes?.length && !locality.racks?.length) {
    return 'locality: name some nodes or racks'
  }
  const pools = [own(terms.labels, 'pool') ?? []].flat()
  if (pools.length > 1 && pools.some((name) => cluster.pools.has(name))) {
    return 'labels.pool: an ask is for one pool'
  }
  for (const [index, { tag, scope = 'node', min = 0 }] of affinity.entries()) {
    const self = Number(tags.includes(tag))
    // What is on a node is in its rack too.
    const bounds = affinity.filter((r) => r.tag === tag && (r.scope === 'rack' || scope === 'node'))
    if (bounds.every(({ max = Infinity }) => min + self <= max)) continue
    const hint = self ? ', which counts the new container too' : ''
    return `affinity[${index}]: no node could meet it; raise "max"${hint}, or lower "min"`
  }
  return undefined
}

function isRepeat(given: ResourcesInput = {}, known: Resources): boolean {
  const names = Object.keys(known)
  return (
    names.length === Object.keys(given).length &&
    names.every((name) => own(given, name) === known[name])
  )
}

/** Refuses a malformed ask. Its resource names must have passed `checkNames`. */
export function draftAsk(
  cluster: Cluster,
  input: AskInput,
  known: ShelvedAsk | undefined,
  field: string,
): AskDraft {
  if (known === undefined && input.resources === undefined) {
    throw new Refusal('malformed', `${field}.resources: a new ask must say what it needs`)
  }
  // App masters resend a known ask whole at each change of its count.
  const resources =
    known && isRepeat(input.resources, known.resources) ? undefined : input.resources
  const size = resources && containerSize(cluster, resources, `${field}.resources`)
  const terms = termsOf(input)
  const contradiction = known === undefined ? contradictionIn(cluster, terms) : undefined
  if (contradiction !== undefined) throw new Refusal('malformed', `${field}.${contradiction}`)
  const pending = (input.count ?? 1) - (known?.granted ?? 0)
  if ((known?.terms ?? terms).gang && pending > LIMITS.gangMembers) {
    throw new Refusal(
      'malformed',
      `${field}.count: a gang has at most ${LIMITS.gangMembers} members`,
    )
  }
  return { input, size, terms, known }
}

/** Refuses a call's asks if one is malformed, or if together they are too many. */
export function draftAsks(
  cluster: Cluster,
  app: App,
  inputs: AskInput[],
  shelved: readonly ShelvedAsk[],
): AskDraft[] {
  const stored = shelved.length > 0 ? new Map(shelved.map((ask) => [ask.id, ask])) : undefined
  const ids = new Set<string>()
  let [newCount, wanted] = [0, 0]
  const drafts = inputs.map((input, index) => {
    if (ids.size === ids.add(input.id).size) {
      throw new Refusal('malformed', `asks[${index}].id: is in this call twice; name each ask once`)
    }
    const ask = app.asks.get(input.id)
    const known = ask ? shelvedRecord(ask) : stored?.get(input.id)
    const draft = draftAsk(cluster, input, known, `asks[${index}]`)
    const size = draft.size ?? ask?.size ?? cluster.resources.size(known?.resources ?? {})
    if (ask === undefined) newCount++
    wanted += Math.max(...size.amounts) * Math.max(0, (input.count ?? 1) - (known?.count ?? 0))
    return draft
  })
  checkRoomFor(cluster, 'ask', newCount)
  checkDemand(cluster, wanted, 'asks')
  return drafts
}

/** Refuses asks that would together want more than can be counted exactly. */
export function checkDemand(cluster: Cluster, wanted: number, field: string): void {
  let total = wanted
  for (const { root } of cluster.pools.values()) total += Math.max(...root.pending)
  if (total <= MOST_PENDING) return
  throw new Refusal(
    'malformed',
    `${field}: count × resources is more than any cluster has; ask for less`,
  )
}

function launchDigest(launch: Launch): number {
  return digest(canonical(launch), [])
}

/** Hands the launch to the service to store, apart from the facts. Returns its id. */
export function storeLaunch(cluster: Cluster, app: App, launch: Launch): number {
  const id = cluster.counters.nextLaunch
  cluster.launches.push({ id, app: app.id, launch })
  return id
}

/** Completes `ask` in place: a spread with further fields is several times slower. */
export function newAskRecord(
  cluster: Cluster,
  app: App,
  ask: ShelvedAsk,
  grows?: Container,
): AskRecord {
  const { counters, nowMs } = cluster
  return Object.assign(ask, {
    number: counters.nextAsk,
    app: app.number,
    grows: grows?.id ?? null,
    pendingSinceMs: nowMs,
    progressAtMs: nowMs,
  })
}

export function addAsk(cluster: Cluster, app: App, { input, size, terms }: AskDraft): void {
  const { id, count = 1, priority = 0 } = input
  const launch = input.launch
    ? { id: storeLaunch(cluster, app, input.launch), digest: launchDigest(input.launch) }
    : null
  const { resources } = size as Size
  const ask = { id, count, granted: 0, priority, resources, terms, launch }
  record(cluster, ['asked', newAskRecord(cluster, app, ask)])
}

export function changeAsk(cluster: Cluster, ask: Ask, count: number, priority: number): void {
  if (count === ask.count && priority === ask.priority) return
  if (ask.holds !== undefined) trimHolds(cluster, ask, Math.max(0, count - ask.granted))
  record(cluster, ['askChanged', ask.number, count, priority])
}

function changedField({ input, size, terms }: AskDraft, known: ShelvedAsk): string | undefined {
  const isSame = (a: unknown, b: unknown): boolean => a === b || canonical(a) === canonical(b)
  if (size !== undefined && !isSame(size.resources, known.resources)) return 'resources'
  if (input.launch && launchDigest(input.launch) !== known.launch?.digest) return 'launch'
  if (terms === known.terms) return undefined
  const names = Object.keys({ ...terms, ...known.terms }) as (keyof AskTerms)[]
  return names.find((name) => input[name] !== undefined && !isSame(terms[name], known.terms[name]))
}

/** Adds the ask, or changes the one known under its id. */
export function applyDraft(cluster: Cluster, app: App, draft: AskDraft): Rejection | undefined {
  const { input, size, known } = draft
  const { id } = input
  if (known === undefined) {
    const detail = tooLargeFor(cluster, app.queue.settings, (size as Size).amounts)
    if (detail !== undefined) return { code: 'tooLarge', detail, ask: id }
    addAsk(cluster, app, draft)
    return undefined
  }
  const ask = app.asks.get(id)
  const field = ask?.isJobs ? 'id' : changedField(draft, known)
  if (field !== undefined) {
    const why =
      field === 'id' ? 'is kept for the app master itself' : 'cannot change under a known id'
    return { code: 'askChanged', detail: `${field} ${why}; use a new id`, ask: id }
  }
  const { count = known.count, priority = known.priority } = input
  if (ask !== undefined) changeAsk(cluster, ask, count, priority)
  else record(cluster, ['asked', newAskRecord(cluster, app, { ...known, count, priority })])
  return undefined
}

/** Once an app has many asks with nothing pending or live, all but the newest move to storage. */
export function shelveAsks(cluster: Cluster, app: App): void {
  const kept = LIMITS.settledAsksPerApp
  if (app.asks.size <= Math.max(2 * kept, app.shelveAbove)) return
  const settled = [...app.asks.values()].filter((a) => a.pending + a.liveCount === 0 && !a.isJobs)
  for (const ask of settled.slice(0, -kept)) {
    record(cluster, ['askShelved', ask.number, app.id, shelvedRecord(ask)])
  }
  app.shelveAbove = Math.ceil(1.25 * app.asks.size)
}
