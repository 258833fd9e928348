import { Refusal } from '../../protocol/problems.ts'
import type { Quotas } from '../../protocol/tenants.ts'
import { type Caller, refuseIfExpired } from '../../protocol/tokens.ts'

export interface UserRecord {
  name: string
  disabled?: boolean | undefined
  groups?: string[] | undefined
}

/** What a tenant writes to each of its clusters, so that they judge callers alone. */
export interface Policy {
  version: number
  suspended: boolean
  quotas: Quotas
  /**
   * A token up to `lastSerial` that is not listed was revoked. So a new token needs no write to the
   * clusters, and a revoked one takes no room.
   */
  lastSerial: number
  liveSerials: number[]
  users: UserRecord[]
}

/** A policy, indexed for the check that every call passes. */
export class Judge {
  readonly version: number
  readonly quotas: Quotas
  readonly #suspended: boolean
  readonly #lastSerial: number
  readonly #liveSerials: Set<number>
  readonly #users: Map<string, UserRecord>

  constructor(policy: Policy) {
    this.version = policy.version
    this.quotas = policy.quotas
    this.#suspended = policy.suspended
    this.#lastSerial = policy.lastSerial
    this.#liveSerials = new Set(policy.liveSerials)
    this.#users = new Map(policy.users.map((user) => [user.name, user]))
  }

  check(caller: Caller, nowMs: number): void {
    refuseIfExpired(caller, nowMs)
    const { serial, subject, user } = caller
    if (serial !== undefined && serial <= this.#lastSerial && !this.#liveSerials.has(serial)) {
      const token = subject ? 'the token that this one was made with' : 'the token'
      throw new Refusal('tokenRevoked', `${token} was revoked: ask an admin for a new one`)
    }
    if (this.#suspended) {
      throw new Refusal('tenantSuspended', "the tenant is suspended: ask the service's operator")
    }
    if (this.#users.get(user)?.disabled) {
      throw new Refusal('userDisabled', `user ${JSON.stringify(user)} is disabled: ask an admin`)
    }
  }

  groupsOf({ user, groups }: Pick<Caller, 'user' | 'groups'>): string[] {
    return this.#users.get(user)?.groups ?? groups ?? []
  }
}
