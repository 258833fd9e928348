import type { Blocker } from '../../protocol/views.ts'
import { holdsBackFor, limitsInTheWay } from '../placement/headroom.ts'
import type { Entry } from '../placement/line.ts'
import {
  allowanceOver,
  limitOf,
  masterAllowance,
  masterLimit,
  takenBy,
  userLimitParts,
} from '../queues/limits.ts'
import { type Account, leafOf } from '../state/account.ts'
import type { Cluster } from '../state/cluster.ts'
import { type Amounts, at, limitAt, NOTHING, plus, timesWithin } from '../state/vector.ts'

/** The numbers of a limit, in the resources in which the ask would pass it. */
function numbers({ ask, account }: Entry, taken: Amounts, limit: Amounts | undefined): string {
  const table = account.pool.resources
  const wanted = plus(NOTHING, ask.size.amounts, ask.members)
  const only = (amountAt: (i: number) => number): string =>
    table.describe(
      wanted.map((amount, i) =>
        amount > 0 && at(taken, i) + amount > limitAt(limit, i) ? amountAt(i) : -1,
      ),
      -1,
    )
  const [has, most] = [only((i) => at(taken, i)), only((i) => limitAt(limit, i))]
  return `has ${has} of at most ${most}, and this needs ${only((i) => at(wanted, i))} more`
}

function userBlocker(entry: Entry, user: Account): Blocker {
  const { path } = user.queue
  const taken = takenBy(user)
  const { max, byFactor } = userLimitParts(user)
  const binds = (limit: Amounts | undefined): boolean =>
    timesWithin(entry.ask.size.amounts, taken, limit) < entry.ask.members
  const setting = binds(max) ? 'max' : binds(byFactor) ? 'factor' : 'minPercent'
  return {
    code: 'userLimit',
    detail: `user ${user.name} in ${path} ${numbers(entry, taken, limitOf(user))}`,
    remedy: `wait for ${user.name}'s other work to end, or raise userLimit.${setting} of ${path}`,
  }
}

function blockersAt(cluster: Cluster, entry: Entry, account: Account): Blocker[] {
  const { ask } = entry
  const { path } = account.queue
  const blockers: Blocker[] = []
  const taken = takenBy(account)
  if (allowanceOver(account, taken, ask.size.amounts, !!ask.terms.gang) < ask.members) {
    const inPool = account.pool.name && ` in pool ${account.pool.name}`
    const queueBlocker = {
      code: 'queueMax',
      detail: `queue ${path}${inPool} ${numbers(entry, taken, limitOf(account))}`,
      remedy: `wait for work in ${path} to end, or raise its max`,
    }
    blockers.push(account.kind === 'user' ? userBlocker(entry, account) : queueBlocker)
  }
  if (account === leafOf(entry.account) && masterAllowance(entry.account, ask) < ask.members) {
    blockers.push({
      code: 'masterShare',
      detail: `for app masters, ${path} ${numbers(entry, account.masters, masterLimit(account, ask))}`,
      remedy: `wait for an app master to end, or raise maxMasterPercent of ${path}`,
    })
  }
  const large = blockers.length === 0 ? holdsBackFor(cluster, account, ask) : undefined
  if (large !== undefined) {
    const whose = account.kind === 'user' ? `user ${account.name} in ${path}` : `queue ${path}`
    const size = cluster.resources.describe(large.size.amounts)
    blockers.push({
      code: 'heldBack',
      detail: `the headroom of ${whose} is kept for a larger ask of ${large.app.id} (${size}), which has waited longer`,
      remedy: 'wait for that ask to be granted, or give this one a higher priority',
    })
  }
  return blockers
}

/** The limits in the entry's way, found by the allocator's own check. */
export function limitBlockers(cluster: Cluster, entry: Entry): Blocker[] {
  return (limitsInTheWay(cluster, entry) ?? []).flatMap((account) =>
    blockersAt(cluster, entry, account),
  )
}
