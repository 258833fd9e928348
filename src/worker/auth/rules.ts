import { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'

type CallerRole = Caller['role']

/**
 * Who may call a route, as far as the token tells. The tokens of an app and of a node (`agent`)
 * pass only for their own. The cluster's object goes on to check epochs and ownership.
 */
const RULES = {
  anyone: [],
  operator: ['operator'],
  identified: ['operator', 'admin', 'user', 'viewer', 'node'],
  member: ['admin', 'user', 'viewer', 'node'],
  /** Not confined to a cluster. */
  tenantAdmin: ['admin'],
  admin: ['admin'],
  reader: ['admin', 'user', 'viewer'],
  appReader: ['admin', 'user', 'viewer', 'app'],
  nodeReader: ['admin', 'user', 'viewer', 'agent'],
  submitter: ['admin', 'user'],
  app: ['admin', 'user', 'app'],
  joiner: ['admin', 'node', 'agent'],
  node: ['admin', 'agent'],
} satisfies Record<string, CallerRole[]>

export type Rule = keyof typeof RULES

const TOKEN_NAMES: Record<CallerRole, string> = {
  anonymous: 'no token',
  operator: "the operator's token",
  admin: 'an admin token',
  user: 'a user token',
  viewer: 'a viewer token',
  node: 'a node token',
  app: "the app's own token",
  agent: "the registered node's own token",
}

const ALTERNATIVES = new Intl.ListFormat('en', { type: 'disjunction' })

/** Such as "an admin token or a user token". */
export function tokensFor(rule: Rule): string {
  return ALTERNATIVES.format(RULES[rule].map((role) => TOKEN_NAMES[role]))
}

/** What the route acts on. */
export interface Target {
  cluster?: string | undefined
  app?: string | undefined
  node?: string | undefined
}

export function authorize(caller: Caller, rule: Rule, target: Target): void {
  if (rule === 'anyone') return
  const { role, cluster, subject } = caller
  const roles: CallerRole[] = RULES[rule]
  if (!roles.includes(role)) {
    throw new Refusal('forbidden', `this call needs ${tokensFor(rule)}, not ${TOKEN_NAMES[role]}`)
  }
  const leavesCluster = rule === 'tenantAdmin' || (target.cluster ?? cluster) !== cluster
  if (cluster !== undefined && leavesCluster) {
    throw new Refusal('forbidden', `the token is for cluster "${cluster}" alone: use another`)
  }
  const kind = role === 'app' ? 'app' : 'node'
  if (subject && target[kind] !== subject.id) {
    const own = `${kind} ${JSON.stringify(subject.id)}`
    throw new Refusal('forbidden', `the token is for ${own} alone: use another`)
  }
}
