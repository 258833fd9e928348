import type { Resources } from '../../protocol/scalars.ts'
import { mustGet } from '../structures/support.ts'
import { type Container, containerId } from './app.ts'
import { noteChanged, tellApp } from './apply-apps.ts'
import { changeDetail, changeSize, NO_DETAIL, noteRoom } from './apply-containers.ts'
import { tellNode } from './apply-nodes.ts'
import type { Cluster } from './cluster.ts'
import type { ContainerDetail, IncreaseToken, ResizeFact } from './facts.ts'
import { combine, isEqual } from './vector.ts'

const KEPT_TOKENS = 16

export function applyResizeFact(cluster: Cluster, fact: ResizeFact): void {
  const container = mustGet(cluster.containers, fact[1])
  noteChanged(cluster, container.ask.app)
  const { version, rollback, tokens } = container.detail ?? NO_DETAIL
  const id = containerId(container.id)
  const tellSize = (resources: Resources): void =>
    tellNode(cluster, container.node, { type: 'resize', cursor: 0, container: id, resources })
  const merge = (a: Resources, b: Resources, pick: (a: number, b: number) => number): Resources =>
    cluster.resources.toResources(
      combine(cluster.resources.toVector(a), cluster.resources.toVector(b), pick),
    )
  const rollbackTo = (resources: Resources): ContainerDetail['rollback'] => {
    const isConfirmed = isEqual(cluster.resources.toVector(resources), container.size.amounts)
    return rollback === null || isConfirmed ? null : { resources, atMs: rollback.atMs }
  }
  if (fact[0] === 'toldSize') tellSize(fact[2])
  else if (fact[0] === 'confirmed')
    changeDetail(cluster, container, { rollback: rollbackTo(fact[2]) })
  else if (fact[0] === 'redeemed') {
    const redeemed = tokens.map((t) => (t.version === fact[2] ? { ...t, isRedeemed: true } : t))
    changeDetail(cluster, container, { tokens: redeemed })
    // An older token never takes back what a newer one gave.
    const sizes = redeemed.filter((t) => t.isRedeemed).map((t) => t.resources)
    const least = rollback?.resources ?? container.size.resources
    tellSize(sizes.reduce((a, b) => merge(a, b, Math.max), least))
  } else if (fact[0] === 'increased') applyIncreased(cluster, container, fact[2], fact[3])
  else {
    const [type, , resources] = fact
    const event = { cursor: 0, container: id, resources, version: version + 1 }
    tellApp(
      cluster,
      container.ask.app,
      { type: type === 'decreased' ? 'resized' : type, ...event },
      container,
    )
    changeSize(cluster, container, resources)
    const left = rollback && rollbackTo(merge(rollback.resources, resources, Math.min))
    const clip = (token: IncreaseToken): IncreaseToken => ({
      ...token,
      resources: merge(token.resources, resources, Math.min),
      expiresAtMs: left === null ? 0 : token.expiresAtMs,
    })
    changeDetail(cluster, container, {
      version: version + 1,
      rollback: left,
      tokens: tokens.map(clip),
    })
    tellSize(resources)
    noteRoom(cluster, container.node)
    if (type === 'rolledBack') cluster.counters.totals.rollbacks++
  }
}

function applyIncreased(
  cluster: Cluster,
  container: Container,
  resources: Resources,
  expiresAt: number,
): void {
  const before = container.detail ?? NO_DETAIL
  const version = before.version + 1
  const id = containerId(container.id)
  // Only the container's own app can redeem a token, so it need not be secret.
  const event = {
    cursor: 0,
    container: id,
    resources,
    version,
    token: `${id}.v${version}`,
    expiresAt,
  }
  tellApp(cluster, container.ask.app, { type: 'resized', ...event }, container)
  const rollback = {
    resources: before.rollback?.resources ?? container.size.resources,
    atMs: expiresAt,
  }
  const token = { version, resources, expiresAtMs: expiresAt, isRedeemed: false }
  changeSize(cluster, container, resources)
  changeDetail(cluster, container, {
    version,
    rollback,
    tokens: [...before.tokens, token].slice(-KEPT_TOKENS),
  })
}
