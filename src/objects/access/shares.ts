import { Refusal } from '../../protocol/problems.ts'
import type { Quotas } from '../../protocol/tenants.ts'

/** The quotas that are totals over a tenant's clusters. */
export type SharedQuota = 'nodes' | 'apps' | 'pendingAsks' | 'logBytes'
export type Amounts = Partial<Record<SharedQuota, number>>

const MENDS: Record<SharedQuota | 'clusters', string> = {
  clusters: 'delete a cluster',
  nodes: 'remove a node',
  apps: 'wait for an app to end',
  pendingAsks: 'ask for fewer containers at a time',
  logBytes: 'delete old logs and uploads',
}

export function quotaExceeded(quota: keyof typeof MENDS, limit: number): Refusal {
  const detail = `this would pass the tenant's ${quota} quota of ${limit}: ${MENDS[quota]}, or ask the operator for more`
  return new Refusal('quotaExceeded', detail, { quota, limit })
}

/** How long the tenant's "no" stands, so that a caller who insists does not reach it. */
const REFUSAL_STANDS_MS = 1000

interface Holder {
  usageOf(quota: SharedQuota): number
  /** Asks the tenant for a share of `needed`. It answers by calling `set`, if it has the room. */
  claim(quota: SharedQuota, needed: number): Promise<boolean>
}

/**
 * One object's shares of its tenant's quotas. Within its share it decides alone. The tenant keeps
 * the books, so an object that has lost its memory has only to claim again.
 */
export class Shares {
  readonly #holder: Holder
  readonly #held = new Map<SharedQuota, number>()
  readonly #refused = new Map<SharedQuota, { needed: number; untilMs: number }>()

  constructor(holder: Holder) {
    this.#holder = holder
  }

  /** Runs `work`, with no wait between it and the check that what it adds is covered. */
  within<T>(quotas: Quotas, added: Amounts, work: () => T): T | Promise<T> {
    for (const [quota, amount] of Object.entries(added) as [SharedQuota, number][]) {
      const limit = quotas[quota]
      if (limit === undefined || amount <= 0) continue
      const needed = this.#holder.usageOf(quota) + amount
      if (needed > limit) throw quotaExceeded(quota, limit)
      if (needed <= (this.#held.get(quota) ?? 0)) continue
      return this.#claim(quota, needed, limit).then(() => this.within(quotas, added, work))
    }
    return work()
  }

  /** Returns what the tenant must count for this object: its share, or its use if that is more. */
  set(quota: SharedQuota, share: number): number {
    this.#held.set(quota, share)
    return Math.max(share, this.#holder.usageOf(quota))
  }

  clear(): void {
    this.#held.clear()
    this.#refused.clear()
  }

  async #claim(quota: SharedQuota, needed: number, limit: number): Promise<void> {
    const refused = this.#refused.get(quota)
    if (!refused || needed < refused.needed || Date.now() >= refused.untilMs) {
      if (await this.#holder.claim(quota, needed)) return
      this.#refused.set(quota, { needed, untilMs: Date.now() + REFUSAL_STANDS_MS })
    }
    throw quotaExceeded(quota, limit)
  }
}
