import { pageOf } from '../../protocol/page.ts'
import type { List } from '../../protocol/scalars.ts'
import type { ContainerQuery, ContainerView } from '../../protocol/views.ts'
import { findApp } from '../calls/lookup.ts'
import { type Container, containerId, containerNumber } from '../state/app.ts'
import type { Cluster } from '../state/cluster.ts'
import { readCursor } from './cursor.ts'

function describeContainer(container: Container): ContainerView {
  const { ask, devices } = container
  const { version = 0, ports, task, warning } = container.detail ?? {}
  return {
    id: containerId(container.id),
    app: ask.app.id,
    ask: ask.id,
    node: container.node.id,
    resources: container.size.resources,
    version,
    state: container.state,
    grantedAt: container.grantedAtMs,
    devices: devices && [...devices],
    ports: ports ?? undefined,
    task: task ? { index: task.index, attempt: task.attempt } : undefined,
    warning: warning ? { deadline: warning.deadlineMs, cause: warning.cause } : undefined,
  }
}

/** Undefined unless it is live. */
export function containerView(cluster: Cluster, id: string): ContainerView | undefined {
  const container = cluster.containers.get(containerNumber(id))
  return container && describeContainer(container)
}

/** Live containers, oldest first. */
export function listContainers(cluster: Cluster, query: ContainerQuery): List<ContainerView> {
  const { app, node } = query
  const after = readCursor(query, containerNumber) ?? 0
  const owner = node !== undefined ? cluster.nodesById.get(node) : findApp(cluster, app ?? '')
  const isAll = app === undefined && node === undefined
  return pageOf(
    isAll
      ? cluster.containers.values(after)
      : (owner?.containers.toSorted((a, b) => a.id - b.id) ?? []),
    query,
    describeContainer,
    ({ id }) => containerId(id),
    ({ id, ask }) => id > after && (app === undefined || ask.app.id === app),
  )
}
