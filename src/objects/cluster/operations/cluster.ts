import * as core from '../../../core/index.ts'
import { changesBetween, describeChanges } from '../../../protocol/changes.ts'
import type { ClusterView } from '../../../protocol/cluster.ts'
import type { ClusterConfig } from '../../../protocol/config.ts'
import { Refusal } from '../../../protocol/problems.ts'
import type { List } from '../../../protocol/scalars.ts'
import type { Caller } from '../../../protocol/tokens.ts'
import type {
  CheckReport,
  ClusterSummary,
  ContainerQuery,
  ContainerView,
  Demand,
  QueueQuery,
  QueueView,
} from '../../../protocol/views.ts'
import { audit } from '../audit.ts'
import type { Host } from '../host.ts'
import { appIn } from '../target.ts'

export function configure(
  host: Host,
  caller: Caller,
  { config, isBodyEmpty }: { config: ClusterConfig; isBodyEmpty: boolean },
  requestId: string,
): ClusterView {
  const before = core.configOf(host.cluster)
  if (isBodyEmpty && Object.keys(before).length > 0) {
    throw new Refusal('malformed', 'the body is empty: send the configuration, or {} to clear it')
  }
  host.run({ type: 'configure', config })
  const detail = describeChanges(changesBetween(before, config))
  audit(host, caller, { action: 'configure', detail, requestId })
  return getCluster(host)
}

export function getCluster({ cluster, access }: Host): ClusterView {
  return {
    name: access.membership.cluster,
    config: core.configOf(cluster),
    summary: core.summary(cluster),
  }
}

export function getSummary({ cluster }: Host): ClusterSummary {
  return core.summary(cluster)
}

export function getDemand({ cluster }: Host): Demand {
  return core.demand(cluster, Date.now())
}

export function check(host: Host): Promise<CheckReport> {
  return host.inTurns(core.checkInSteps(host.cluster))
}

export function listQueues({ cluster }: Host, _: Caller, query: QueueQuery): List<QueueView> {
  return core.listQueues(cluster, query)
}

export function getQueue(
  { cluster }: Host,
  _: Caller,
  { path, pool }: { path: string; pool?: string | undefined },
): QueueView {
  return core.queueView(cluster, path, pool)
}

export function listContainers(
  { cluster, history }: Host,
  _: Caller,
  query: ContainerQuery,
): List<ContainerView> {
  const { app } = query
  if (app && !appIn(cluster, app) && history.endedApp(app)) return { items: [], next: null }
  return core.listContainers(cluster, query)
}
