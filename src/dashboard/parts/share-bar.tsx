import type { JSX } from 'preact'
import type { ClusterSummary, QueueView, Resources } from '../../client/index.ts'
import { amountOf, quantity } from '../format.ts'
import { Legend } from './basics.tsx'

/** Of one resource, for a queue or a user. */
export interface Share {
  used: number
  reserved: number
  pending: number
  guarantee?: number | undefined
  max?: number | undefined
}

type Holder = Pick<QueueView, 'used' | 'reserved' | 'pending' | 'guarantee' | 'max'>

export function shareOf(holder: Holder, resource: string): Share {
  return {
    used: amountOf(holder.used, resource) ?? 0,
    reserved: amountOf(holder.reserved, resource) ?? 0,
    pending: amountOf(holder.pending, resource) ?? 0,
    guarantee: amountOf(holder.guarantee, resource) || undefined,
    max: amountOf(holder.max, resource),
  }
}

/** Of a named pool, or else of the default pool, which is what queues' views speak of. */
export function capacityOf({ capacity, pools }: ClusterSummary, pool?: string): Resources {
  if (pool) return pools.find(({ name }) => name === pool)?.capacity ?? {}
  const inPools = (name: string): number =>
    pools.reduce((sum, each) => sum + (amountOf(each.capacity, name) ?? 0), 0)
  const rest = Object.entries(capacity).map(([name, all]) => [name, all - inPools(name)] as const)
  return Object.fromEntries(rest.filter(([, amount]) => amount > 0))
}

export function borrowedOf({ used, guarantee }: Share): number {
  return guarantee === undefined ? 0 : Math.max(0, used - guarantee)
}

/** Every bar spans the whole `capacity`, so that queues compare at a glance. */
export function ShareBar(props: { share: Share; resource: string; capacity: number }): JSX.Element {
  const { share, resource, capacity } = props
  const { used, reserved, pending, guarantee, max } = share
  const at = (amount: number): string => `${Math.min(100, (100 * amount) / (capacity || 1))}%`
  const borrowed = borrowedOf(share)
  const text = Object.entries({ used, borrowed, reserved, pending, guarantee, maximum: max })
    .filter(([name, amount]) => amount || name === 'used')
    .map(([name, amount = 0]) => `${name} ${quantity(resource, amount)}`)
    .join(', ')
  // What is reserved is also still pending.
  const parts = { used: used - borrowed, borrowed, reserved, pending: pending - reserved }
  return (
    <div class="share" role="img" aria-label={text} title={text}>
      <div class="track">
        {max !== undefined && max < capacity && <span class="beyond" style={{ left: at(max) }} />}
        {Object.entries(parts).map(([name, amount]) => (
          <i key={name} class={name} style={{ width: at(Math.max(0, amount)) }} />
        ))}
      </div>
      {pending > 0 && used + pending > capacity && <span class="overflow" />}
      {guarantee !== undefined && guarantee < capacity && (
        <b class="guarantee" style={{ left: at(guarantee) }} />
      )}
      {max !== undefined && max < capacity && <b class="max" style={{ left: at(max) }} />}
    </div>
  )
}

export function ShareLegend(): JSX.Element {
  return (
    <Legend
      of={[
        ['used', 'Used'],
        ['borrowed', 'Borrowed'],
        ['reserved', 'Reserved'],
        ['pending', 'Pending'],
        ['guarantee', 'Guarantee'],
        ['max', 'Maximum'],
      ]}
    />
  )
}
