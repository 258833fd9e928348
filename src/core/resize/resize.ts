import type { RejectionCode } from '../../protocol/apps.ts'
import type { ResourcesInput } from '../../protocol/scalars.ts'
import { newAskRecord } from '../calls/asks.ts'
import { roundUp, tooLargeFor } from '../calls/sizing.ts'
import { dropHolds } from '../reservations/holds.ts'
import { type App, type Ask, type Container, containerId, containerNumber } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { rollbackAtMs } from '../state/deadlines.ts'
import type { Rejection } from '../state/facts.ts'
import { at, combine, fits, GPU, isEqual, isZero, plus, type Vector } from '../state/vector.ts'

function versionOf(container: Container): number {
  return container.detail?.version ?? 0
}

/** Forgets the container's increase that has not been granted yet. */
export function cancelIncrease(cluster: Cluster, { increase }: Container): void {
  if (increase === undefined) return
  dropHolds(cluster, increase.holds)
  record(cluster, ['increaseEnded', increase.number])
}

/** Shrinks the container at once, or puts the growth in line. The newest wish replaces the last. */
export function resize(
  cluster: Cluster,
  container: Container,
  version: number,
  resources: ResourcesInput,
): Omit<Rejection, 'container'> | undefined {
  const { amounts } = container.size
  const target = roundUp(cluster, cluster.resources.toVector(resources, amounts), amounts)
  const rejection = whyNot(cluster, container, version, target)
  if (rejection !== undefined) return { code: rejection[0], detail: rejection[1] }
  cancelIncrease(cluster, container)
  if (isEqual(target, amounts)) return undefined
  if (fits(target, amounts)) {
    record(cluster, ['decreased', container.id, cluster.resources.toResources(target)])
    return undefined
  }
  const { ask } = container
  const increase = {
    id: ask.id,
    count: 1,
    granted: 0,
    priority: ask.priority,
    resources: cluster.resources.toResources(plus(target, amounts, -1)),
    terms: ask.terms.master ? { master: true } : {},
    launch: null,
  }
  record(cluster, ['asked', newAskRecord(cluster, ask.app, increase, container)])
  return undefined
}

function whyNot(
  cluster: Cluster,
  container: Container,
  version: number,
  target: Vector,
): [RejectionCode, string] | undefined {
  const { amounts } = container.size
  const current = versionOf(container)
  if (version !== current) {
    return ['staleVersion', `version is ${version}, but the container is at version ${current}`]
  }
  if (container.state === 'stopping') return ['containerEnding', 'the container is stopping']
  if (at(target, GPU) !== at(amounts, GPU)) return ['invalidResize', 'GPUs cannot be changed']
  if (isZero(target)) return ['invalidResize', 'it would have nothing; release it instead']
  if (fits(target, amounts)) return undefined
  if (!fits(amounts, target)) {
    return ['invalidResize', 'it grows in one resource and shrinks in another; use two resizes']
  }
  if (container.detail?.warning) return ['containerEnding', 'the container has been warned to stop']
  const { capacity, id } = container.node
  if (!fits(target, capacity.amounts)) {
    const has = cluster.resources.describe(capacity.amounts)
    return ['invalidResize', `its node ${id} has only ${has} in all`]
  }
  const tooLarge = tooLargeFor(cluster, container.ask.app.queue.settings, target)
  return tooLarge === undefined ? undefined : ['tooLarge', tooLarge]
}

export function grantIncrease(cluster: Cluster, increase: Ask, container: Container): void {
  const resources = cluster.resources.toResources(
    plus(container.size.amounts, increase.size.amounts),
  )
  record(cluster, ['increaseEnded', increase.number])
  record(cluster, [
    'increased',
    container.id,
    resources,
    cluster.nowMs + cluster.settings.resizeTimeoutMs,
  ])
}

/** Has the node told of the size that a token stands for. */
export function redeem(cluster: Cluster, app: App, token: string): Rejection | undefined {
  const [, id = '', digits] = /^(c\d+)\.v([1-9]\d*)$/.exec(token) ?? []
  const container = cluster.containers.get(containerNumber(id))
  const version = Number(digits)
  if (container?.ask.app !== app || version > versionOf(container)) {
    return { code: 'tokenUnknown', detail: 'no live container of this app was given that token' }
  }
  const issued = container.detail?.tokens.find((each) => each.version === version)
  const reject = (code: RejectionCode, detail: string): Rejection => ({
    code,
    detail,
    container: id,
  })
  if (issued?.isRedeemed) return reject('tokenUsed', 'the token has been redeemed already')
  // After an outage the newest token lasts as long as its rollback is put off.
  const isNewest = issued !== undefined && issued.expiresAtMs === container.detail?.rollback?.atMs
  const expiresAtMs = isNewest ? rollbackAtMs(cluster, container) : (issued?.expiresAtMs ?? 0)
  if (expiresAtMs <= cluster.nowMs) {
    return reject('tokenExpired', 'the token has expired; ask for the increase again')
  }
  if (container.state === 'stopping') return reject('containerEnding', 'the container is stopping')
  record(cluster, ['redeemed', container.id, version])
  return undefined
}

/** A report confirms, in each resource, the lesser of what it says and what is charged. */
export function confirm(cluster: Cluster, container: Container, report: ResourcesInput): void {
  const { resources: table } = cluster
  const charged = container.size.amounts
  const known = Object.entries(report).filter(([name]) => table.names.includes(name))
  const reported = table.toVector(Object.fromEntries(known))
  const rollback = container.detail?.rollback
  if (rollback) {
    const before = table.toVector(rollback.resources)
    const confirmed = combine(before, combine(reported, charged, Math.min), Math.max)
    if (!isEqual(confirmed, before)) {
      record(cluster, ['confirmed', container.id, table.toResources(confirmed)])
    }
  }
  if (fits(reported, charged)) return
  const id = containerId(container.id)
  const isTold = container.node.outbox.events.some((e) => e.type === 'resize' && e.container === id)
  if (!isTold) record(cluster, ['toldSize', container.id, container.size.resources])
}

/** Goes back to the last confirmed size, which a decrease has kept at or below the charge. */
export function rollBack(cluster: Cluster, container: Container): void {
  const rollback = container.detail?.rollback
  if (!rollback) return
  cancelIncrease(cluster, container)
  record(cluster, ['rolledBack', container.id, rollback.resources])
}
