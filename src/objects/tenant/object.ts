import { DurableObject } from 'cloudflare:workers'
import { type Answer, attempt } from '../../protocol/answer.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { TenantView } from '../../protocol/tenants.ts'
import { type Caller, tokenIdOf } from '../../protocol/tokens.ts'
import type { SharedQuota } from '../access/shares.ts'
import type { Env } from '../env.ts'
import { Courier } from './courier.ts'
import { TENANT_OPERATIONS, type TenantCall, type TenantOperation } from './operations.ts'
import { Tenant, type TenantSeed, tenantDeleted } from './tenant.ts'

const RETRY_MS = 5000

export interface TenantRequestContext {
  caller: Caller
  requestId: string
}

interface Opened {
  tenant: Tenant
  courier: Courier
}

/** A tenant's tokens, users, clusters and quotas. Only administration comes here. */
export class TenantObject extends DurableObject<Env> {
  #opened: Opened | undefined

  create(seed: TenantSeed): void {
    Tenant.create(this.ctx.storage, seed)
  }

  /** Undefined once the tenant is gone. */
  view(): Promise<Answer<TenantView | undefined>> {
    return attempt(() => this.#open()?.tenant.view())
  }

  perform(
    operation: TenantOperation,
    context: TenantRequestContext,
    input: unknown,
  ): Promise<Answer<unknown>> {
    return attempt<unknown>(() => {
      const opened = this.#open()
      const { caller } = context
      if (!opened || opened.tenant.record.state === 'deleting') {
        if (caller.role !== 'operator') throw tenantDeleted()
        throw new Refusal('notFound', 'the tenant was deleted')
      }
      if (caller.tenant) opened.tenant.admit(caller, Date.now())
      return TENANT_OPERATIONS[operation](this.#callOf(opened, context), input as never)
    })
  }

  async claimShare(cluster: string, quota: SharedQuota, needed: number): Promise<boolean> {
    return (await this.#open()?.courier.grantShare(cluster, quota, needed)) ?? false
  }

  destroy(): Promise<Answer<void>> {
    return attempt(async () => {
      const opened = this.#open()
      if (!opened) return
      opened.tenant.update({ state: 'deleting' })
      opened.tenant.clusters.markDeleting()
      await this.#deliver(opened)
    })
  }

  /** Finishes a delivery that failed or was cut short. */
  override async alarm(): Promise<void> {
    const opened = this.#open()
    if (opened) await attempt(() => this.#deliver(opened))
  }

  #open(): Opened | undefined {
    if (this.#opened) return this.#opened
    const tenant = Tenant.open(this.ctx.storage)
    this.#opened = tenant && { tenant, courier: new Courier(this.env, tenant) }
    return this.#opened
  }

  #callOf(opened: Opened, { caller, requestId }: TenantRequestContext): TenantCall {
    const who = { by: caller.user, token: tokenIdOf(caller), requestId }
    return {
      ...opened,
      caller,
      signingKey: this.env.HEDDLE_SIGNING_KEY ?? '',
      audit: (action, target, detail) =>
        opened.tenant.audit.record({
          ...who,
          at: Date.now(),
          action,
          target,
          detail: detail && JSON.stringify(detail),
        }),
      deliver: (only) => this.#deliver(opened, only),
    }
  }

  async #deliver({ tenant, courier }: Opened, only?: string): Promise<void> {
    const { storage } = this.ctx
    // Not awaited before the errand is queued, so it is stored together with the decision.
    await Promise.all([storage.setAlarm(Date.now() + RETRY_MS), courier.deliver(only)])
    if (!this.#opened || tenant.clusters.behind(tenant.record.policyVersion).length > 0) return
    if (tenant.record.state === 'deleting') {
      this.#opened = undefined
      await storage.deleteAll()
    } else {
      tenant.tokens.dropRevoked()
    }
    await storage.deleteAlarm()
  }
}
