import type { Person } from '../../core/commands.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Quotas } from '../../protocol/tenants.ts'
import { type Caller, sign } from '../../protocol/tokens.ts'
import type { Env } from '../env.ts'
import { Judge, type Policy } from './policy.ts'
import { RequestRate } from './rate.ts'
import { type Amounts, type SharedQuota, Shares } from './shares.ts'

/** Which cluster an object is. */
export interface Membership {
  tenant: string
  cluster: string
  incarnation: number
}

interface Stored {
  membership: Membership
  policy: Policy
}

const STORAGE_KEY = 'access'

export function noSuchCluster({ name = '' }: DurableObjectId): Refusal {
  const cluster = JSON.stringify(name.slice(name.indexOf('/') + 1))
  return new Refusal(
    'notFound',
    `no cluster ${cluster}: check its name, or have an admin create it`,
  )
}

/** Judges a cluster's callers by its tenant's policy, and makes its app and node tokens. */
export class Access {
  readonly shares: Shares
  readonly #id: DurableObjectId
  readonly #storage: SyncKvStorage
  readonly #signingKey: string
  readonly #rate = new RequestRate()
  #state: { membership: Membership; judge: Judge } | undefined

  constructor(
    { id, storage }: DurableObjectState,
    env: Env,
    usageOf: (quota: SharedQuota) => number,
  ) {
    this.#id = id
    this.#storage = storage.kv
    this.#signingKey = env.HEDDLE_SIGNING_KEY ?? ''
    const stored = storage.kv.get<Stored>(STORAGE_KEY)
    this.#state = stored && { membership: stored.membership, judge: new Judge(stored.policy) }
    this.shares = new Shares({
      usageOf,
      claim: (quota, needed) => {
        const { tenant, cluster } = this.membership
        return env.TENANTS.getByName(tenant).claimShare(cluster, quota, needed)
      },
    })
  }

  /** Whether the tenant lists this cluster. Nothing may be written until it does. */
  get isEnrolled(): boolean {
    return this.#state !== undefined
  }

  get membership(): Membership {
    return this.#enrolled().membership
  }

  get quotas(): Quotas {
    return this.#enrolled().judge.quotas
  }

  /** Takes the tenant's policy, unless a later one came first. */
  adopt(membership: Membership, policy: Policy): void {
    if (this.#state && this.#state.judge.version >= policy.version) return
    this.#storage.put<Stored>(STORAGE_KEY, { membership, policy })
    this.#state = { membership, judge: new Judge(policy) }
    this.shares.clear()
  }

  /** Refuses a caller whose token no longer holds. For sockets and polls that were admitted. */
  check(caller: Caller, nowMs: number): void {
    const { membership, judge } = this.#enrolled()
    judge.check(caller, nowMs)
    if (!caller.subject || caller.subject.incarnation === membership.incarnation) return
    throw new Refusal('tokenRevoked', 'the token is for a cluster that was deleted: get a new one')
  }

  /** For each call or message. A refused token uses none of the tenant's rate. */
  admit(caller: Caller, nowMs: number): void {
    this.check(caller, nowMs)
    this.#rate.spend(this.quotas.requestsPerSecond, nowMs)
  }

  /** The caller or, for an admin who submits in another's name, that user. */
  personOf(caller: Caller, user: string = caller.user): Person {
    const isAdmin = caller.role === 'admin'
    if (user !== caller.user && !isAdmin) {
      throw new Refusal('forbidden', 'user: only an admin may name another user; leave it out')
    }
    const groups = this.#enrolled().judge.groupsOf(user === caller.user ? caller : { user })
    return { user, groups, isAdmin }
  }

  /** Runs `work` if the tenant's quotas cover what it adds; waits only to claim a larger share. */
  within<T>(added: Amounts, work: () => T): T | Promise<T> {
    return this.shares.within(this.quotas, added, work)
  }

  /** An app master that runs as a job has no `maker`: like the job, it outlives the submitter's token. */
  appToken(app: { id: string; epoch: number; user: string }, maker?: Caller): string {
    return this.#sign('app', app, app.user, maker)
  }

  nodeToken(node: { id: string; epoch: number }, maker: Caller): string {
    return this.#sign('agent', node, maker.user, maker)
  }

  #sign(
    role: 'app' | 'agent',
    { id, epoch }: { id: string; epoch: number },
    user: string,
    maker: Caller | undefined,
  ): string {
    const { tenant, cluster, incarnation } = this.membership
    const claims: Caller = {
      role,
      tenant,
      cluster,
      user,
      serial: maker?.serial,
      expiresAt: maker?.expiresAt,
      subject: { id, epoch, incarnation },
    }
    return sign('heddle', claims, this.#signingKey)
  }

  #enrolled(): { membership: Membership; judge: Judge } {
    if (this.#state) return this.#state
    throw noSuchCluster(this.#id)
  }
}
