import { Refusal } from '../../protocol/problems.ts'
import type { Quotas, TenantView } from '../../protocol/tenants.ts'
import type { Caller } from '../../protocol/tokens.ts'
import { Judge, type Policy } from '../access/policy.ts'
import { RequestRate } from '../access/rate.ts'
import { refuseNewerFormat } from '../format.ts'
import { AuditTrail } from '../history/audit.ts'
import { ClusterTable } from './clusters.ts'
import { SignInTable } from './sign-ins.ts'
import { TokenTable } from './tokens.ts'
import { UserTable } from './users.ts'

const FORMAT = 1
const STORAGE_KEY = 'tenant'

interface TenantRecord extends TenantSeed {
  format: number
  createdAt: number
  state: TenantView['state']
  policyVersion: number
  lastSerial: number
  lastIncarnation: number
}

export interface TenantSeed {
  id: string
  name: string
  quotas: Quotas
}

export function tenantDeleted(): Refusal {
  return new Refusal('tokenRevoked', "the token's tenant was deleted: ask the service's operator")
}

/** All that a tenant's object stores. */
export class Tenant {
  readonly tokens: TokenTable
  readonly users: UserTable
  readonly clusters: ClusterTable
  readonly signIns: SignInTable
  readonly audit: AuditTrail
  readonly #kv: SyncKvStorage
  readonly #rate = new RequestRate()
  #record: TenantRecord
  #judge: Judge | undefined

  /** Writes nothing where there is no tenant. */
  static open(storage: DurableObjectStorage): Tenant | undefined {
    const record = storage.kv.get<TenantRecord>(STORAGE_KEY)
    if (!record) return undefined
    refuseNewerFormat('the tenant', record.format, FORMAT)
    return new Tenant(storage, record)
  }

  static create(storage: DurableObjectStorage, seed: TenantSeed): Tenant {
    const record: TenantRecord = {
      ...seed,
      format: FORMAT,
      createdAt: Date.now(),
      state: 'active',
      policyVersion: 1,
      lastSerial: 0,
      lastIncarnation: 0,
    }
    storage.kv.put(STORAGE_KEY, record)
    return new Tenant(storage, record)
  }

  private constructor({ kv, sql }: DurableObjectStorage, record: TenantRecord) {
    this.#kv = kv
    this.#record = record
    this.tokens = new TokenTable(sql)
    this.users = new UserTable(sql)
    this.clusters = new ClusterTable(sql)
    this.signIns = new SignInTable(sql)
    this.audit = new AuditTrail(sql)
  }

  get record(): Readonly<TenantRecord> {
    return this.#record
  }

  get judge(): Judge {
    this.#judge ??= new Judge(this.policy())
    return this.#judge
  }

  admit(caller: Caller, nowMs: number): void {
    if (this.#record.state === 'deleting') throw tenantDeleted()
    this.judge.check(caller, nowMs)
    this.#rate.spend(this.#record.quotas.requestsPerSecond, nowMs)
  }

  update(changes: Partial<TenantRecord>): void {
    this.#record = { ...this.#record, ...changes }
    this.#kv.put(STORAGE_KEY, this.#record)
  }

  /** After any change that clusters must hear of. */
  revisePolicy(): void {
    this.update({ policyVersion: this.#record.policyVersion + 1 })
    this.#judge = undefined
  }

  policy(): Policy {
    const { policyVersion, state, quotas, lastSerial } = this.#record
    return {
      version: policyVersion,
      suspended: state !== 'active',
      quotas,
      lastSerial,
      liveSerials: this.tokens.liveSerials(),
      users: this.users.all(),
    }
  }

  view(): TenantView {
    const { name, id, state, quotas, createdAt } = this.#record
    return { name, id, state, quotas, clusters: this.clusters.count(), createdAt }
  }
}
