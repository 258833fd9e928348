import pLimit from 'p-limit'
import { refusalFor } from '../../protocol/answer.ts'
import { Refusal } from '../../protocol/problems.ts'
import { objectName } from '../../protocol/tokens.ts'
import type { Policy } from '../access/policy.ts'
import type { SharedQuota } from '../access/shares.ts'
import type { ClusterObject } from '../cluster/object.ts'
import type { Env } from '../env.ts'
import type { LogObject } from '../logs/object.ts'
import type { ClusterRow } from './clusters.ts'
import type { Tenant } from './tenant.ts'

const CLUSTERS_AT_ONCE = 16

/** Carries a tenant's decisions to its clusters: policies, deletions and shares of quotas. */
export class Courier {
  readonly #env: Env
  readonly #tenant: Tenant
  /** One errand at a time, so that no cluster hears an earlier decision after a later one. */
  readonly #inTurn = pLimit(1)
  readonly #toEach = pLimit(CLUSTERS_AT_ONCE)

  constructor(env: Env, tenant: Tenant) {
    this.#env = env
    this.#tenant = tenant
  }

  /** Returns once every cluster, or the one named, has stored all that was decided before. */
  deliver(only?: string): Promise<void> {
    return this.#inTurn(async () => {
      const policy = this.#tenant.policy()
      const behind = this.#tenant.clusters
        .behind(policy.version)
        .filter(({ name }) => name === (only ?? name))
      let missed: string | undefined
      await this.#toEach.map(behind, (row) =>
        this.#deliverTo(row, policy).catch((error) => {
          refusalFor(error)
          missed = row.name
        }),
      )
      if (missed === undefined) return
      const detail = `the change is recorded, but cluster "${missed}" has not heard of it yet: repeat the call`
      throw new Refusal('unavailable', detail)
    })
  }

  /**
   * Gives a cluster a share of at least `needed`, if the quota has that much left. Half of the rest
   * comes with it, so claims grow rare. Unused shares are called in only when the room is short.
   */
  grantShare(cluster: string, quota: SharedQuota, needed: number): Promise<boolean> {
    return this.#inTurn(async () => {
      const { clusters, record } = this.#tenant
      if (!clusters.get(cluster)) return false
      const limit = record.quotas[quota] ?? Number.MAX_SAFE_INTEGER
      const others = clusters.sharesBeside(cluster, quota)
      let taken = others.reduce((sum, { amount }) => sum + (amount ?? Number.POSITIVE_INFINITY), 0)
      if (taken + needed > limit) {
        const holders = others.filter(({ amount }) => amount !== 0)
        const used = await this.#toEach.map(holders, ({ name }) => this.#setShare(name, quota, 0))
        taken = used.reduce((sum, amount) => sum + amount, 0)
      }
      const spare = limit - taken - needed
      if (spare < 0) return false
      const share = needed + (others.length === 0 ? spare : Math.floor(spare / 2))
      // Booked first, since the cluster may take the share even if its answer is lost.
      clusters.setShare(cluster, quota, share)
      await this.#setShare(cluster, quota, share)
      return true
    })
  }

  /** Use may have grown unasked while a quota was off. */
  forgetShares(): Promise<void> {
    return this.#inTurn(() => this.#tenant.clusters.forgetShares())
  }

  async #setShare(name: string, quota: SharedQuota, share: number): Promise<number> {
    const holder = quota === 'logBytes' ? this.#logsOf(name) : this.#objectOf(name)
    const amount = await holder.setShare(quota, share)
    this.#tenant.clusters.setShare(name, quota, amount)
    return amount
  }

  /** The cluster comes first, as its log object turns to it to judge callers. */
  async #deliverTo(row: ClusterRow, policy: Policy): Promise<void> {
    const { name, incarnation, deleting, policyVersion, locationHint } = row
    const { clusters, record } = this.#tenant
    if (deleting) {
      await this.#objectOf(name).erase()
      await this.#logsOf(name).erase()
      clusters.remove(name)
      return
    }
    await this.#objectOf(name).adoptPolicy(
      { tenant: record.id, cluster: name, incarnation },
      policy,
    )
    // A new cluster's log object has nothing to forget, but its first call is what places it.
    if (policyVersion > 0 || locationHint) await this.#logsOf(name).forgetCallers()
    clusters.markTold(name, policy.version)
  }

  #objectOf(name: string): DurableObjectStub<ClusterObject> {
    return this.#stubOf(this.#env.CLUSTERS, name)
  }

  #logsOf(name: string): DurableObjectStub<LogObject> {
    return this.#stubOf(this.#env.LOGS, name)
  }

  #stubOf<T extends Rpc.DurableObjectBranded>(
    objects: DurableObjectNamespace<T>,
    name: string,
  ): DurableObjectStub<T> {
    const { clusters, record } = this.#tenant
    const locationHint = clusters.get(name)?.locationHint
    return objects.getByName(objectName(record.id, name), locationHint ? { locationHint } : {})
  }
}
