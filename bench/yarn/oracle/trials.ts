import type { ClusterConfig, People, QueueConfig } from '../../../src/protocol/config.ts'

/** Oracle.java reads these too. */
export interface Trial {
  file: string
  fair: boolean
  /** Properties that override the file's. */
  site: Record<string, string>
  nodes: { memory: number; cpu: number; pool?: string }[]
  apps: TrialApp[]
  /** Paths under /ws/v1/cluster to fetch at the end. */
  rest: string[]
}

export interface TrialApp {
  user: string
  groups: string[]
  queue?: string
  count: number
  memory: number
  cpu: number
}

export type Amounts = Partial<Record<'memory' | 'cpu', number>>

/** By queue, then by pool. */
export type QueueBounds = Record<string, Record<string, { guarantee: Amounts; max: Amounts }>>

export interface Outcome {
  refusal?: string
  queues?: QueueBounds
  /** An app with no queue was refused. */
  apps?: { queue?: string; containers: number }[]
  rest?: Record<string, unknown>
}

export const NODE = { memory: 64 * 1024, cpu: 64 }
export const CONTAINER = { memory: 2048, cpu: 1 }
export const NODES_PER_POOL = 20
const MOST_LEAVES = 24
const MOST_PEOPLE = 10

export function nodesFor(config: ClusterConfig): Trial['nodes'] {
  const pools = [{}, ...Object.keys(config.pools ?? {}).map((pool) => ({ pool }))]
  return pools.flatMap((pool) => Array(NODES_PER_POOL).fill({ ...NODE, ...pool }))
}

function walk(queue: QueueConfig, path: string): [string, QueueConfig][] {
  const children = Object.entries(queue.queues ?? {})
  return [[path, queue], ...children.flatMap(([name, child]) => walk(child, `${path}.${name}`))]
}

/** Evenly spread over a large tree. */
function leavesOf(config: ClusterConfig): string[] {
  const leaves = walk(config as QueueConfig, 'root').filter(
    ([, one]) => !one.queues && !one.template,
  )
  const stride = Math.ceil(leaves.length / MOST_LEAVES)
  return leaves.filter((_, index) => index % stride === 0).map(([path]) => path)
}

/** Each user wants the whole cluster. */
export function demandsFor(config: ClusterConfig): Record<string, TrialApp[]> {
  const count = (NODES_PER_POOL * NODE.memory) / CONTAINER.memory
  const leaves = leavesOf(config)
  const demand = (queues: string[], usersEach: number): TrialApp[] =>
    queues.flatMap((queue, index) =>
      Array.from({ length: usersEach }, (_, nth) => {
        return { user: `u${index}-${nth}`, groups: ['staff'], queue, count, ...CONTAINER }
      }),
    )
  if (leaves.length === 0) return {}
  return {
    'one user': demand(leaves.slice(-1), 1),
    'a user in each queue': demand(leaves, 1),
    'three users in every other queue': demand(
      leaves.filter((_, index) => index % 2 === 0),
      3,
    ),
  }
}

/** A stranger, and people whom the file names, each submit to every leaf, to none and to a new one. */
export function submissionsFor(config: ClusterConfig): TrialApp[] {
  const lists: People[] = [
    ...(config.placement ?? []).map(({ user, group }) => ({
      users: user ? [user] : [],
      groups: group ? [group] : [],
    })),
    ...walk(config as QueueConfig, 'root').flatMap(([, { acl }]) => [
      acl?.submit ?? {},
      acl?.administer ?? {},
    ]),
  ]
  const named = (kind: keyof People): string[] =>
    [...new Set(lists.flatMap((list) => list[kind] ?? []))]
      .filter((name) => name !== '*')
      .slice(0, MOST_PEOPLE / 2)
  const people = [
    { user: 'stranger', groups: ['strangers'] },
    ...named('users').map((user) => ({ user, groups: ['staff'] })),
    ...named('groups').map((group) => ({ user: `of-${group}`, groups: [group] })),
  ]
  const targets = [
    {},
    { queue: 'root.unheard-of' },
    ...leavesOf(config).map((queue) => ({ queue })),
  ]
  return people.flatMap((person) =>
    targets.map((target) => ({ ...person, ...target, count: 0, ...CONTAINER })),
  )
}
