import type { AskInput, AskStatus, AskTerms, Launch } from '../../protocol/asks.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Resources, ResourcesInput } from '../../protocol/scalars.ts'
import { trimHolds } from '../reservations/holds.ts'
import type { App, Ask } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import type { AskRecord, Rejection, ShelvedAsk } from '../state/facts.ts'
import type { Size } from '../state/sizes.ts'
import { shelvedRecord } from '../state/snapshot.ts'
import { canonical, digest, own } from '../structures/support.ts'
import { containerSize, tooLargeFor } from './sizing.ts'

/** All that may be pending of a resource, so that sums stay exact in a double. */
const MOST_PENDING = 2 ** 51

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

function termsOf({ id, count, resources, priority, launch, ...terms }: AskInput): AskTerms {
  const said = Object.entries(terms).filter(([, value]) => value !== undefined && value !== false)
  return said.length === 0 ? {} : JSON.parse(canonical(Object.fromEntries(said)))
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

/** Refuses asks that would together want more than can be counted exactly. */
export function checkDemand(cluster: Cluster, wants: [Size, count: number][], field: string): void {
  let total = 0
  for (const { root } of cluster.pools.values()) total += Math.max(...root.pending)
  for (const [size, count] of wants) total += Math.max(...size.amounts) * count
  if (total <= MOST_PENDING) return
  throw new Refusal(
    'malformed',
    `${field}: count × resources is more than any cluster has; ask for less`,
  )
}

export function launchDigest(launch: Launch): number {
  return digest([canonical(launch)])
}

/** Hands the launch to the service to store, apart from the facts. Returns its id. */
export function storeLaunch(cluster: Cluster, app: App, launch: Launch): number {
  const id = cluster.counters.nextLaunch
  cluster.launches.push({ id, app: app.id, launch })
  return id
}

export function askRecord(cluster: Cluster, app: App, ask: ShelvedAsk): AskRecord {
  return {
    id: ask.id,
    count: ask.count,
    granted: ask.granted,
    priority: ask.priority,
    resources: ask.resources,
    terms: ask.terms,
    launch: ask.launch,
    number: cluster.counters.nextAsk,
    app: app.number,
    grows: null,
    pendingSinceMs: cluster.nowMs,
    progressAtMs: cluster.nowMs,
  }
}

export function addAsk(cluster: Cluster, app: App, { input, size, terms }: AskDraft): void {
  const { id, count = 1, priority = 0 } = input
  const launch = input.launch
    ? { id: storeLaunch(cluster, app, input.launch), digest: launchDigest(input.launch) }
    : null
  const { resources } = size as Size
  const ask = { id, count, granted: 0, priority, resources, terms, launch }
  record(cluster, ['asked', askRecord(cluster, app, ask)])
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
  else record(cluster, ['asked', askRecord(cluster, app, { ...known, count, priority })])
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
