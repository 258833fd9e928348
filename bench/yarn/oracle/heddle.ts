import * as core from '../../../src/core/index.ts'
import type { ClusterConfig } from '../../../src/protocol/config.ts'
import { Refusal } from '../../../src/protocol/problems.ts'
import type { Outcome, QueueBounds, Trial, TrialApp } from './trials.ts'

type Cluster = ReturnType<typeof core.createCluster>

function clusterWith(config: ClusterConfig): Cluster {
  const cluster = core.createCluster()
  core.handle(cluster, { type: 'configure', config }, 0)
  return cluster
}

function addNodes(cluster: Cluster, trial: Pick<Trial, 'nodes'>): void {
  const nodes = trial.nodes.map(({ pool, ...resources }, index) => {
    return { id: `n${index}`, resources, labels: pool ? { pool } : ({} as Record<string, string>) }
  })
  core.handle(cluster, { type: 'registerNodes', nodes }, 0)
  while (core.nextDeadlineMs(cluster) <= 0) core.handle(cluster, { type: 'tick' }, 0)
}

function boundsOf(config: ClusterConfig, trial: Pick<Trial, 'nodes'>): QueueBounds {
  const cluster = clusterWith(config)
  addNodes(cluster, trial)
  const queues: QueueBounds = {}
  for (const pool of new Set(trial.nodes.map((node) => node.pool))) {
    let cursor: string | undefined
    do {
      const page = core.listQueues(cluster, { pool, cursor, limit: 1000 })
      for (const { path, guarantee, max } of page.items) {
        queues[path] = { ...queues[path], [pool ?? '']: { guarantee, max } }
      }
      cursor = page.next ?? undefined
    } while (cursor)
  }
  return queues
}

function submit(cluster: Cluster, app: TrialApp, isAdmin: boolean): string | undefined {
  const { user, groups, queue, count, memory, cpu } = app
  try {
    const request = { name: 'trial', queue }
    const { id } = core.handle(
      cluster,
      { type: 'submit', request, owner: { user, groups, isAdmin } },
      0,
    ).reply
    const asks = [{ id: 'work', count, resources: { memory, cpu } }]
    core.handle(cluster, { type: 'allocate', app: id, request: { seq: 1, asks } }, 0)
    return id
  } catch (error) {
    if (error instanceof Refusal) return undefined
    throw error
  }
}

/** As in YARN's run, every app asks before any node offers room. */
export function runOnHeddle(
  config: ClusterConfig,
  trial: Pick<Trial, 'nodes' | 'apps' | 'site'>,
): Outcome {
  const cluster = clusterWith(config)
  const ignoresAcls = trial.site['yarn.acl.enable'] !== 'true'
  const ids = trial.apps.map((app) => submit(cluster, app, ignoresAcls))
  addNodes(cluster, trial)
  const apps = ids.map((id) => {
    const view = id === undefined ? undefined : core.appView(cluster, id)
    return view ? { queue: view.queue, containers: view.containers } : { containers: 0 }
  })
  return { queues: boundsOf(config, trial), apps }
}
