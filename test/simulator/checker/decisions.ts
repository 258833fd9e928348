import type { Command, Fact } from '../../../src/core/index.ts'
import { add, build, fail, GPU, ms, read, sum, timesIn } from './amounts.ts'
import type { Books } from './books.ts'
import { checkClaim, checkVictimsNeeded, hasClaimant } from './evictions.ts'
import { allows, allowsMasters, SLACK } from './limits.ts'
import {
  type Ask,
  type Container,
  type Hold,
  heldBy,
  membersOf,
  type Node,
  nameOf,
  pendingOf,
} from './model.ts'
import { checkTurn } from './order.ts'
import { affinityAllows, metByMs, suits, timesInRoom } from './places.ts'
import { isHeldUp, mayStart } from './waiting.ts'

type FactOf<T> = Extract<Fact, { 0: T }>

/** Judges each of one command's facts against the state just before it, and then applies it. */
export class Decisions {
  readonly #books: Books
  readonly #command: Command
  readonly #facts: Fact[]
  readonly #note: (what: string) => void
  #index = 0
  /** The facts before this index are part of a decision that has been judged. */
  #judgedUpTo = 0

  constructor(books: Books, command: Command, facts: Fact[], note: (what: string) => void) {
    this.#books = books
    this.#command = command
    this.#facts = facts
    this.#note = note
  }

  judgeAll(): void {
    const { model } = this.#books
    for (; this.#index < this.#facts.length; this.#index++) {
      const fact = this.#facts[this.#index]
      if (fact[0] === 'granted') this.#grant(fact)
      else {
        this.#judge(fact)
        model.apply(fact)
      }
      if (
        (fact[0] === 'submitted' || fact[0] === 'appChanged') &&
        (fact.at(-1) as { state?: string }).state === 'running'
      ) {
        const number = fact[0] === 'submitted' ? fact[1].number : fact[1]
        this.#books.refresh()
        if (!mayStart(model.app(number))) fail('running apps', `app-${number} may not start`)
      }
    }
  }

  #judge(fact: Fact): void {
    const { model } = this.#books
    switch (fact[0]) {
      case 'held':
        if (this.#index >= this.#judgedUpTo) this.#hold(fact)
        break
      case 'increaseEnded':
        if (this.#facts[this.#index + 1]?.[0] === 'increased') this.#increase(model.ask(fact[1]))
        break
      case 'increased':
        if (this.#facts[this.#index - 1][0] !== 'increaseEnded')
          fail('wanted', `c${fact[1]} grew unasked`)
        break
      case 'decreased':
      case 'rolledBack':
        this.#shrink(model.container(fact[1]), fact)
        break
      case 'confirmed':
        this.#confirm(model.container(fact[1]), read(fact[2]))
        break
      case 'warned':
        if (fact[2] === 'preemption' && this.#index >= this.#judgedUpTo)
          fail('claimant fits', `c${fact[1]} is warned for nobody`)
        break
      case 'stopped':
        this.#end(model.container(fact[1]), fact[2])
        break
      case 'finished':
        for (const id of fact[1]) this.#refund(model.container(id), fact[2].reason)
    }
  }

  /** The node of each container in the run of grants or holds that makes up one decision. */
  #nodesOfDecision(ask: Ask): Node[] {
    const nodes: Node[] = []
    const [type] = this.#facts[this.#index]
    let next = this.#index
    do {
      const fact = this.#facts[next++] as FactOf<'granted' | 'held'>
      for (let i = 0; i < fact[4]; i++) nodes.push(this.#books.model.node(fact[2]))
    } while (
      nodes.length < membersOf(ask) &&
      this.#facts[next]?.[0] === type &&
      this.#facts[next][1] === ask.number
    )
    this.#judgedUpTo = next
    return nodes
  }

  /** The rules that grants, increases, reservations and claims all keep. */
  #checkPlaces(ask: Ask, nodes: Node[]): void {
    const books = this.#books.refresh()
    const place = ask.app.scopes.get(nodes[0].pool)
    const rackOf = ({ record }: Node) => record.registration.rack
    if (nodes.length > pendingOf(ask)) fail('wanted', nameOf(ask))
    if (ask.terms.gang && nodes.length < pendingOf(ask)) fail('gang whole', nameOf(ask))
    if (!books.placesOf(ask).includes(place)) fail('pool', nameOf(ask))
    nodes.forEach((node, index) => {
      const where = () => `${nameOf(ask)} on ${node.record.id}`
      if (node.pool !== place.pool || !suits(books.model, ask, node)) fail('node suits', where())
      if (affinityAllows(books.model, ask, node, nodes.slice(0, index)) < 1)
        fail('affinity', where())
      if (ask.terms.sameRack && rackOf(node) !== rackOf(nodes[0])) fail('one rack', where())
    })
  }

  #checkLimits(ask: Ask, pool: string, count: number): void {
    const place = ask.app.scopes.get(pool)
    for (const scope of place.path) {
      const taken = sum(scope.used, scope.reserved)
      if (allows(scope, taken, ask, count, SLACK)) continue
      fail(
        scope.kind === 'user' ? 'user limit' : 'queue maximum',
        `${scope} has [${taken}], and takes ${count} for ${nameOf(ask)}`,
      )
    }
    // A hold was counted among the masters' share when it was made.
    const isTrade = this.#dropped(ask).length > 0
    if (!isTrade && !allowsMasters(place.path[2], place.path[2].masters, ask, count))
      fail("masters' share", nameOf(ask))
  }

  /** The ask's holds that were dropped just before the fact in hand. */
  #dropped(ask: Ask): FactOf<'holdDropped'>[] {
    const before = this.#facts.slice(0, this.#index)
    const from =
      before.findLastIndex((fact) => fact[0] !== 'holdDropped' && fact[0] !== 'granted') + 1
    return before
      .slice(from)
      .filter(
        (fact): fact is FactOf<'holdDropped'> =>
          fact[0] === 'holdDropped' && fact[1] === ask.number,
      )
  }

  /** The other asks' holds on the node that `count` more of this ask would eat into. */
  #holdsEaten(ask: Ask, node: Node, count: number): Hold[] {
    if (timesInRoom(ask.size, node) < count)
      fail('node size', `${nameOf(ask)} on ${node.record.id}`)
    const others = node.holds.filter((hold) => hold.ask !== ask)
    const room = others.reduce(
      (left, hold) => add(left, hold.ask.size, -hold.count),
      node.free.slice(),
    )
    if (timesIn(ask.size, room) >= count) return []
    const wasClaimed = this.#dropped(ask).some(
      (fact) => fact[2] === node.record.number && fact[3] === 'claim',
    )
    if (!wasClaimed && others.some(({ kind }) => kind === 'claim'))
      fail('held room', `${nameOf(ask)} on ${node.record.id}`)
    return others.filter(({ kind }) => kind === 'reservation')
  }

  #grant(fact: FactOf<'granted'>): void {
    const books = this.#books.refresh()
    const [, number, nodeNumber, , count, devices = []] = fact
    const [ask, node] = [books.model.ask(number), books.model.node(nodeNumber)]
    if (this.#index >= this.#judgedUpTo) {
      const nodes = this.#nodesOfDecision(ask)
      this.#checkPlaces(ask, nodes)
      this.#checkLimits(ask, node.pool, nodes.length)
      if (isHeldUp(books, ask, ask.app.scopes.get(node.pool))) fail('strict order', nameOf(ask))
      if (this.#dropped(ask).length === 0) checkTurn(books, ask, node.pool)
      this.#noteGrant(ask, node)
    }
    const each = Math.min(1000, ask.size[GPU])
    const isWhole = new Set(devices).size * each === ask.size[GPU] * count
    if (!isWhole || devices.some((id) => !(node.gpus[Number(id)] >= each)))
      fail('device size', `${nameOf(ask)} takes GPUs [${devices}]`)
    const [reservation] = this.#holdsEaten(ask, node, count)
    const metBeforeMs = reservation && metByMs(reservation)
    books.model.apply(fact)
    if (reservation === undefined) return
    books.refresh()
    if (metBeforeMs === Infinity || metByMs(reservation) > metBeforeMs)
      fail('reserved room', `${nameOf(ask)} delays ${nameOf(reservation.ask)}`)
    this.#note('grant by backfill')
  }

  #noteGrant(ask: Ask, node: Node): void {
    const note = this.#note
    for (const term in ask.terms) note(`grant with ${term}`)
    if (ask.size[GPU] % 1000 > 0) note('grant of part of a GPU')
    if (ask.passed) note('grant after being passed at a limit')
    if (node.pool !== '')
      note(this.#books.homeOf(ask).pool === '' ? 'grant on loan' : 'grant in a pool')
    if (ask.app.record.queuePath.startsWith('root.home')) note('grant in a dynamic queue')
    if (this.#books.model.config.halfLife) note('grant under a half-life')
    note(`grant in ${ask.app.record.askOrder} order`)
    const last = this.#facts[this.#index - 1]
    if (last?.[0] !== 'holdDropped' || last[1] !== ask.number) return
    note(`grant ${last[2] === node.record.number ? 'meets' : 'swaps'} a ${last[3]}`)
  }

  #increase(ask: Ask): void {
    const { node, size } = ask.grows
    const next = this.#facts[this.#index + 1] as FactOf<'increased'>
    if (`${read(next[2])}` !== `${sum(size, ask.size)}`)
      fail('wanted', `${nameOf(ask)} grew by another amount`)
    this.#checkPlaces(ask, [node])
    this.#checkLimits(ask, node.pool, 1)
    if (this.#holdsEaten(ask, node, 1).length > 0) fail('reserved room', nameOf(ask))
  }

  #hold([, number, , kind]: FactOf<'held'>): void {
    const { model } = this.#books
    const ask = model.ask(number)
    const nodes = this.#nodesOfDecision(ask)
    this.#checkPlaces(ask, nodes)
    if (heldBy(ask, 'claim') + heldBy(ask, 'reservation') + nodes.length > pendingOf(ask))
      fail('wanted', `${nameOf(ask)} holds too much`)
    if (nodes[0].pool !== this.#books.homeOf(ask).pool)
      fail('pool', `${nameOf(ask)} holds lent room`)
    if (kind === 'claim') this.#claim(ask, nodes)
    else this.#reserve(ask, nodes)
  }

  #reserve(ask: Ask, nodes: Node[]): void {
    const { model } = this.#books
    this.#checkLimits(ask, nodes[0].pool, nodes.length)
    const reservations = model.nodes
      .flatMap(({ holds }) => holds)
      .filter((hold) => hold.kind === 'reservation')
    if (reservations.some(({ node }) => nodes.includes(node)))
      fail('one reservation a node', nameOf(ask))
    if (
      nodes.some(
        ({ capacity, emptyGpus }) =>
          timesInRoom(ask.size, { free: capacity, gpus: emptyGpus }) === 0,
      )
    )
      fail('node size', `${nameOf(ask)} reserves in vain`)
    const inPool = reservations.filter(({ node }) => node.pool === nodes[0].pool)
    if (ask.terms.gang && inPool.some((hold) => hold.ask.terms.gang))
      fail('one gang reserves', nameOf(ask))
    const isMove = this.#dropped(ask).length > 0
    const most = Math.max(
      1,
      Math.floor((model.nodes.length * model.config.reservations.maxNodesPercent) / 100),
    )
    const own = inPool.filter((hold) => hold.ask.app === ask.app && !hold.ask.terms.gang)
    if (!ask.terms.gang && !isMove && own.length >= most)
      fail('share of nodes reserved', nameOf(ask))
    this.#note(
      `reservation ${isMove ? 'moves' : ask.terms.gang ? 'for a gang' : ask.grows ? 'for an increase' : 'for a container'}`,
    )
  }

  #claim(ask: Ask, nodes: Node[]): void {
    const victims: Container[] = []
    for (let next = this.#judgedUpTo; next < this.#facts.length; next++) {
      const fact = this.#facts[next]
      if (fact[0] === 'warned' && fact[2] === 'preemption') {
        victims.push(this.#books.model.container(fact[1]))
        this.#judgedUpTo = next + 1
      } else if (fact[0] !== 'holdDropped' && fact[0] !== 'increaseEnded') break
    }
    // Room that the claim itself freed, by displacing a gang's reservation, was not there to choose.
    if (this.#facts[this.#index - 1]?.[0] !== 'holdDropped')
      checkVictimsNeeded(this.#books, ask, victims)
    for (const ground of checkClaim(this.#books, ask, nodes, victims))
      this.#note(`victim for ${ground}`)
    this.#note(`claim for ${ask.terms.gang ? 'a gang' : ask.grows ? 'an increase' : 'a container'}`)
  }

  #shrink(container: Container, [type, id, resources]: FactOf<'decreased' | 'rolledBack'>): void {
    const size = read(resources)
    if (size.some((amount, i) => amount > container.size[i]))
      fail('never grows', `c${id} is ${type} from [${container.size}] to [${size}]`)
    if (type === 'decreased') return
    if (`${size}` !== `${container.confirmed}`)
      fail('last confirmed size', `c${id} goes back to [${size}], not [${container.confirmed}]`)
    if (this.#books.model.nowMs < container.rollbackAtMs)
      fail('token lasts', `c${id} is rolled back early`)
  }

  /** The node's report of this container in the command in hand. */
  #reportOf({ id, node }: Container) {
    const command = this.#command
    const isOwn = command.type === 'sync' && command.node === node.record.id
    return isOwn ? command.request.containers?.find((report) => report.id === `c${id}`) : undefined
  }

  #confirm(container: Container, size: number[]): void {
    const reported = read(this.#reportOf(container)?.resources ?? {})
    const due = build((i) =>
      Math.max(container.confirmed[i], Math.min(reported[i], container.size[i])),
    )
    if (`${size}` !== `${due}`)
      fail('confirmed by the node', `c${container.id} is confirmed at [${size}], not [${due}]`)
  }

  #end(container: Container, reason: string): void {
    const { model } = this.#books
    if (reason !== 'preempted' || container.state === 'stopping') return
    const gang = model.gangOf(container)
    // The first of a gang to go answers for the rest.
    const isFollower =
      gang.some(({ state }) => state === 'stopping') ||
      (container.gang &&
        this.#facts
          .slice(0, this.#index)
          .some((fact) => fact[0] === 'finished' && fact[2].reason === reason))
    if (isFollower || gang.some(({ warning }) => warning?.isSignalled)) return
    if (!(container.warning?.deadlineMs <= model.nowMs))
      fail('grace', `c${container.id} is evicted early`)
    if (!hasClaimant(this.#books, container))
      fail('claimant fits', `c${container.id} is evicted for nobody`)
  }

  #refund(container: Container, reason: string): void {
    const { model } = this.#books
    const command = this.#command
    const { id, state, node, grantedAtMs } = container
    this.#end(container, reason)
    const launchMs = ms(model.config.timeouts?.launch, 600_000)
    if (reason === 'expired' && model.nowMs < grantedAtMs + launchMs)
      fail('launch timeout', `c${id} expires early`)
    if (state === 'granted' || node.record.lostAtMs !== null) return
    const report = this.#reportOf(container)
    const isOwn = 'node' in command && command.node === node.record.id
    const isOmitted =
      command.type === 'sync' ? command.request.full && !report : command.type === 'removeNode'
    if (report?.state !== 'exited' && !(isOwn && isOmitted))
      fail('room is free when it is free', `c${id} may still run`)
  }
}
