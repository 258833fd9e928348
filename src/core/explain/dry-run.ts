import type { SubmitRequest } from '../../protocol/apps.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { DryRun } from '../../protocol/views.ts'
import { draftApp } from '../calls/apps.ts'
import { newAskRecord } from '../calls/asks.ts'
import { findApp } from '../calls/lookup.ts'
import type { Person } from '../commands.ts'
import { poolsOf } from '../placement/entries.ts'
import { Entry } from '../placement/line.ts'
import { findLayout, findNode, type Layout } from '../placement/search.ts'
import { Shape } from '../placement/shapes.ts'
import { planFor } from '../preemption/review.ts'
import { admissionBlockers } from '../queues/admission.ts'
import { ensureQueue, pruneQueue } from '../queues/tree.ts'
import { appAccount, closeAccount } from '../state/account.ts'
import { App, Ask, JOB_ASK } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { shiftPending } from '../state/ledger.ts'
import type { Pool } from '../state/pool.ts'
import { describeVictims, entryBlockers } from './explain.ts'

type Prospect = Pick<DryRun, 'nodes' | 'blockers' | 'wouldPreempt'>

function nodesOf(layout: Layout | undefined): string[] {
  return [...(layout ?? [])].flatMap(([node, count]) => Array<string>(count).fill(node.id))
}

/** The ask's demand is in the ledger meanwhile, since it moves fair shares and user limits. */
function prospectIn(cluster: Cluster, pool: Pool, ask: Ask, isLoan: boolean): Prospect {
  const account = appAccount(ask.app, pool)
  const shape = new Shape(cluster, pool, ask, 'any')
  const entry = new Entry(ask, account, shape, isLoan)
  shiftPending(account, ask.size.amounts, ask.pending)
  try {
    const blockers = entryBlockers(cluster, entry)
    if (blockers.length === 0) {
      const nodes = shape.terms.gang
        ? nodesOf(findLayout(shape))
        : [findNode(shape)?.id ?? []].flat()
      return { nodes, blockers, wouldPreempt: [] }
    }
    const plan = isLoan ? undefined : planFor(cluster, entry)
    return { nodes: nodesOf(plan?.layout), blockers, wouldPreempt: describeVictims(plan) }
  } finally {
    shiftPending(account, ask.size.amounts, -ask.pending)
    closeAccount(account)
  }
}

/** Where a job's first task, or its gang, would land and whom it would preempt. Nothing changes. */
export function dryRun(
  cluster: Cluster,
  request: SubmitRequest,
  owner: Person,
  nowMs: number,
): DryRun {
  cluster.nowMs = Math.max(cluster.nowMs, nowMs)
  const { app: record, ask: draft } = draftApp(cluster, request, owner)
  if (record.job === null || draft?.size === undefined) {
    throw new Refusal('malformed', 'job: a dry run needs one, to know what to place')
  }
  const { size, terms } = draft
  const after = record.job.after.filter(
    (id) => (findApp(cluster, id)?.state ?? 'succeeded') !== 'succeeded',
  )
  const queue = ensureQueue(cluster, record.queuePath)
  try {
    const app = new App({ ...record, job: { ...record.job, after } }, queue)
    const { resources } = size
    const count = record.job.members
    const wanted = { id: JOB_ASK, count, granted: 0, priority: 0, resources, terms, launch: null }
    const ask = new Ask(newAskRecord(cluster, app, wanted), app, size, undefined)
    const prospects = poolsOf(cluster, ask).map((pool, i) => prospectIn(cluster, pool, ask, i > 0))
    const best =
      prospects.find(({ blockers }) => blockers.length === 0) ?? (prospects[0] as Prospect)
    const blockers = [...admissionBlockers(cluster, app), ...best.blockers]
    return { queue: queue.path, resources, ...best, blockers }
  } finally {
    pruneQueue(cluster, queue)
  }
}
