import { type Cluster, type Command, check, explain, type Fact } from '../../../src/core/index.ts'
import type { Account } from '../../../src/core/state/account.ts'
import { LIMITS } from '../../../src/protocol/limits.ts'
import { type Amounts, add, fail, isNothing, ms, sum, WIDTH } from './amounts.ts'
import { Books, type Scope } from './books.ts'
import { Decisions } from './decisions.ts'
import { checkClaimsOn, checkNothingOwed } from './evictions.ts'
import { allows, SLACK } from './limits.ts'
import {
  type App,
  type Ask,
  heldBy,
  Model,
  membersOf,
  type Node,
  nameOf,
  pendingOf,
} from './model.ts'
import { endOf } from './places.ts'
import { hasRoom, isHeldUp, isPlaceable, limitInTheWay, mayStart } from './waiting.ts'

const LIMIT_CODES = ['userLimit', 'queueMax', 'masterShare', 'heldBack']
const APP_CODES = ['unacknowledged', 'askOrder']

function isSame(ours: Amounts, theirs: readonly number[]): boolean {
  return (
    ours[0] === theirs[0] &&
    ours[1] === theirs[1] &&
    ours[2] === theirs[2] &&
    ours[WIDTH - 1] === (theirs.length < WIDTH ? 0 : theirs[3])
  )
}

function compareLedgers(scope: Scope, account: Account | undefined): void {
  if (account === undefined) {
    if (isNothing(scope.used) && isNothing(scope.pending)) return
    fail('totals', `${scope} has no account`)
  }
  const { used, reserved, claimed, leaving, pending } = account
  const isRight =
    isSame(scope.used, used) &&
    isSame(scope.reserved, reserved) &&
    isSame(scope.claimed, claimed) &&
    isSame(scope.leaving, leaving) &&
    isSame(scope.pending, pending)
  if (!isRight) {
    const column = ['used', 'reserved', 'claimed', 'leaving', 'pending'].find(
      (each) => !isSame(scope[each], account[each]),
    )
    fail(
      'totals',
      `${column} of ${scope} is [${account[column]}], but adds up to [${scope[column]}]`,
    )
  }
  for (const child of scope.children) compareLedgers(child, account.children?.get(child.name))
}

/** Holds the core to the rules of sharing, knowing only its commands and the facts it stores. */
export class Checker {
  readonly model = new Model()
  readonly #books = new Books(this.model)
  readonly #note: (what: string) => void
  #comparedVersion = -1
  #restedVersion = -1
  #restedAtMs = -1

  constructor(note: (what: string) => void) {
    this.#note = note
  }

  follow(command: Command, facts: Fact[], nowMs: number): void {
    this.model.nowMs = nowMs
    new Decisions(this.#books, command, facts, this.#note).judgeAll()
  }

  /** Has the next checks run even if no fact has changed anything. */
  distrust(): void {
    this.#comparedVersion = this.#restedVersion = -1
  }

  /** True after any command, even while a pass is cut. */
  checkTotals(cluster: Cluster): void {
    if (this.#comparedVersion === this.model.version) return
    this.#comparedVersion = this.model.version
    for (const root of this.#books.refresh().roots)
      compareLedgers(root, cluster.pools.get(root.pool)?.root)
    for (const node of this.model.nodes) {
      const { free, gpus } = cluster.nodes.get(node.record.number)
      const isRight =
        isSame(node.free, free) &&
        node.gpus.every((left, i) => left === gpus[i] || node.emptyGpus[i] === 0)
      if (!isRight)
        fail(
          'totals',
          `${node.record.id} has [${free}] and [${gpus}] free, not [${node.free}] and [${node.gpus}]`,
        )
      if (!node.takesWork && node.holds.length > 0)
        fail('node suits', `${node.record.id} is held but takes no work`)
    }
    if (cluster.containers.size !== this.model.containers.length)
      fail('totals', 'containers are missing')
  }

  /** True whenever the core says that it has nothing to do for now. */
  checkRest(cluster: Cluster): void {
    const { model } = this
    if (this.#restedVersion === model.version && this.#restedAtMs === model.nowMs) return
    this.#restedVersion = model.version
    this.#restedAtMs = model.nowMs
    const books = this.#books.refresh()
    for (const node of model.nodes) {
      checkClaimsOn(books, node)
      this.#checkReservations(node)
    }
    this.#checkDeadlines()
    for (const app of model.apps) {
      if (app.record.state === 'waiting' && mayStart(app))
        fail('no needless wait', `app-${app.record.number} could start`)
      for (const ask of app.asks) {
        if (pendingOf(ask) === 0 && ask.holds.length > 0)
          fail('wanted', `${nameOf(ask)} holds room`)
        if (pendingOf(ask) === 0) continue
        const place = books.placesOf(ask).find((each) => isPlaceable(books, ask, each))
        if (place && !isThrottled(cluster, app))
          fail('no needless wait', `${nameOf(ask)} could be placed in ${place}`)
      }
    }
  }

  #checkReservations(node: Node): void {
    for (const { ask, kind } of node.holds) {
      if (kind === 'claim') continue
      const count = ask.terms.gang ? heldBy(ask, kind) : 1
      if (count !== membersOf(ask)) fail('gang whole', `${nameOf(ask)} reserves for ${count}`)
      for (const scope of ask.app.scopes.get(node.pool).path) {
        if (
          allows(scope, add(sum(scope.used, scope.reserved), ask.size, -count), ask, count, SLACK)
        )
          continue
        fail('reservation covered', `${scope} no longer covers ${nameOf(ask)}`)
      }
    }
  }

  #checkDeadlines(): void {
    const { containers, config, nowMs, resumedAtMs } = this.model
    const launchMs = ms(config.timeouts?.launch, 600_000)
    const isRecovering = nowMs < resumedAtMs + 40_000
    for (const container of containers) {
      const { id, state, warning, node, rollbackAtMs, grantedAtMs } = container
      if (state === 'stopping') continue
      const stopAtMs = Math.min(
        endOf(container),
        node.record.drain?.deadlineMs ?? Infinity,
        warning?.cause === 'timeLimit' ? Infinity : (warning?.deadlineMs ?? Infinity),
      )
      const expiresAtMs = state === 'granted' ? grantedAtMs + launchMs * 1.01 : Infinity
      const dueMs = isRecovering ? stopAtMs : Math.min(stopAtMs, rollbackAtMs, expiresAtMs)
      if (dueMs <= nowMs) fail('deadlines fire', `c${id} was due at ${dueMs}`)
    }
  }

  /** An ask waits exactly when explain names a blocker, and each blocker is a true one. */
  checkExplanation(cluster: Cluster, app: App): void {
    const { number, state } = app.record
    const { asks } = explain(cluster, `app-${number}`, this.model.nowMs)
    const waiting = app.asks.filter(
      (ask) => ask.count > ask.granted && ['waiting', 'running'].includes(state),
    )
    const idsOf = (list: { id: string }[]) => `${list.map(({ id }) => id).sort()}`
    if (idsOf(asks) !== idsOf(waiting))
      fail('explained', `app-${number} waits for ${idsOf(waiting)}, not ${idsOf(asks)}`)
    this.#books.refresh()
    for (const { id, blockers } of asks) {
      if (blockers.length === 0) fail('explained', `${id} of app-${number} waits with no blocker`)
      const [ask, increase] = waiting.filter((each) => each.id === id)
      const isPlain = state === 'running' && !increase && ask.holds.length === 0
      const limit = isPlain && limitInTheWay(this.#books, ask, this.#books.homeOf(ask), SLACK)
      if (limit && limit !== 'heldBack' && !blockers.some(({ code }) => code === limit))
        fail('explained', `${nameOf(ask)} is not told of ${limit}`)
      for (const { code } of blockers) {
        this.#note(`blocker ${code}`)
        if (state === 'running' && !increase && !this.#isTrue(cluster, code, ask))
          fail('blocker true', `${nameOf(ask)} is not held by ${code}`)
      }
    }
  }

  #isTrue(cluster: Cluster, code: string, ask: Ask): boolean {
    const home = this.#books.homeOf(ask)
    if (LIMIT_CODES.includes(code)) return limitInTheWay(this.#books, ask, home) !== undefined
    if (APP_CODES.includes(code))
      return isThrottled(cluster, ask.app) || isHeldUp(this.#books, ask, home)
    return ask.holds.length > 0 || !hasRoom(this.model, ask, home.pool)
  }

  checkNothingOwed(): void {
    for (const ask of this.model.apps.flatMap(({ asks }) => asks))
      checkNothingOwed(this.#books.refresh(), ask)
  }

  /** With nothing running, a hold or a held-back ask could only be a deadlock. */
  checkAllServed(cluster: Cluster): void {
    const books = this.#books.refresh()
    for (const ask of this.model.apps.flatMap(({ asks }) => asks)) {
      if (pendingOf(ask) === 0) continue
      const home = books.homeOf(ask)
      const isHeldBack =
        limitInTheWay(books, ask, home) === 'heldBack' &&
        explain(cluster, home.name, this.model.nowMs).asks.some(({ blockers }) =>
          blockers.some(({ code }) => code === 'heldBack'),
        )
      if (ask.holds.length > 0 || isHeldBack)
        fail('every feasible ask served', `${nameOf(ask)} is stuck in an empty cluster`)
    }
    const [violation] = check(cluster).violations
    if (violation) fail("the core's own check", violation)
  }
}

function isThrottled(cluster: Cluster, { record }: App): boolean {
  return cluster.apps.get(record.number).outbox.events.length >= LIMITS.unacknowledgedEvents
}
