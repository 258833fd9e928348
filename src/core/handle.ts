import { LIMITS } from '../protocol/limits.ts'
import { allocate } from './calls/allocate.ts'
import { attach, changeApp, finishApp, killApp, submit } from './calls/apps.ts'
import { configure } from './calls/configure.ts'
import { requireNode } from './calls/lookup.ts'
import {
  changeNode,
  disconnectNode,
  drainNode,
  registerNodes,
  removeNode,
  restoreNode,
} from './calls/nodes.ts'
import { sync } from './calls/sync.ts'
import { tick } from './calls/tick.ts'
import type { Command, CommandType, Reply, Result } from './commands.ts'
import { hasWorkLeft, schedule } from './placement/pass.ts'
import type { App } from './state/app.ts'
import { record } from './state/apply.ts'
import type { Cluster } from './state/cluster.ts'
import type { Node } from './state/node.ts'
import { describeApp } from './views/apps.ts'
import { describeNode } from './views/nodes.ts'

type Handlers = { [T in CommandType]: (cluster: Cluster, command: Command<T>) => Reply<T> }

function thenSchedule<T>(cluster: Cluster, reply: T): T {
  schedule(cluster)
  return reply
}

const showApp = (cluster: Cluster, app: App): Reply<'killApp'> =>
  describeApp(cluster, thenSchedule(cluster, app))
const showNode = (cluster: Cluster, node: Node): Reply<'drainNode'> =>
  describeNode(cluster, thenSchedule(cluster, node))
const done = (cluster: Cluster, _: unknown): undefined => thenSchedule(cluster, undefined)

const HANDLERS: Handlers = {
  allocate: (cluster, { app, request, shelved }) => allocate(cluster, app, request, shelved),
  sync: (cluster, { node, request }) => sync(cluster, node, request),
  submit: (cluster, command) => thenSchedule(cluster, submit(cluster, command)),
  attach: (cluster, { app }) => thenSchedule(cluster, attach(cluster, app)),
  changeApp: (cluster, { app, change, by }) =>
    showApp(cluster, changeApp(cluster, app, change, by)),
  finishApp: (cluster, command) => showApp(cluster, finishApp(cluster, command)),
  killApp: (cluster, command) => showApp(cluster, killApp(cluster, command)),
  registerNodes: (cluster, batch) => thenSchedule(cluster, registerNodes(cluster, batch)),
  changeNode: (cluster, { node, change }) => showNode(cluster, changeNode(cluster, node, change)),
  drainNode: (cluster, { node, timeout }) => showNode(cluster, drainNode(cluster, node, timeout)),
  restoreNode: (cluster, { node }) => showNode(cluster, restoreNode(cluster, node)),
  removeNode: (cluster, { node }) => done(cluster, removeNode(cluster, requireNode(cluster, node))),
  disconnectNode: (cluster, { node }) => done(cluster, disconnectNode(cluster, node)),
  configure: (cluster, { config }) => done(cluster, configure(cluster, config)),
  tick: (cluster, { isBeforeCall }) => {
    tick(cluster)
    if (isBeforeCall && cluster.isPassCut) cluster.stepsLeft = 0
    schedule(cluster)
  },
  // No pass yet: the tick that follows must first ring the timers that fell due meanwhile.
  resume: (cluster) => void record(cluster, ['resumed']),
  skipIds: (cluster) => done(cluster, skipIds(cluster)),
}

/** No cluster makes an app every 100 µs or a container every microsecond for long. */
function skipIds(cluster: Cluster): void {
  const { nextApp, nextContainer, createdAtMs } = cluster.counters
  const ageMs = cluster.nowMs - createdAtMs + 1000
  const beyond = (next: number, perMs: number): number => Math.max(next, Math.ceil(ageMs * perMs))
  record(cluster, [
    'counters',
    { nextApp: beyond(nextApp, 10), nextContainer: beyond(nextContainer, 1000) },
  ])
}

/**
 * Carries out one command at the given time, with no clock, randomness or I/O of its own.
 * A `Refusal` means that nothing changed. After any other throw the cluster must be discarded.
 *
 * @example
 * const { reply, facts } = handle(cluster, { type: 'allocate', app: 'app-1', request }, nowMs)
 */
export function handle<T extends CommandType>(
  cluster: Cluster,
  command: Command<T> & { type: T },
  nowMs: number,
): Result<Reply<T>> {
  cluster.nowMs = Math.max(cluster.nowMs, nowMs)
  // Only ticks carry a cut pass on. If calls did, those behind them would wait for all of it.
  cluster.stepsLeft = cluster.isPassCut && command.type !== 'tick' ? 0 : LIMITS.passSteps
  const handler: Handlers[T] = HANDLERS[command.type]
  const reply = handler(cluster, command)
  cluster.isPassCut = cluster.stepsLeft <= 0 && hasWorkLeft(cluster)
  const { facts, launches } = cluster
  cluster.facts = []
  cluster.launches = []
  return { reply, facts, launches }
}
