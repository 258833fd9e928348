import type { AllocateReply, AllocateRequest, AppEvent } from '../../src/protocol/apps.ts'
import { Refusal } from '../../src/protocol/problems.ts'
import type { Resources } from '../../src/protocol/scalars.ts'
import { fail } from './checker/amounts.ts'
import { LAUNCH, someNode, someSize, someTerms } from './generate.ts'
import type { Machine } from './machine.ts'
import type { Network } from './network.ts'
import type { Random } from './random.ts'

const MOST_PENDING_ASKS = 3

interface Held {
  id: string
  ask: string
  node: string
  resources: Resources
  version: number
  isLaunched: boolean
  tokens: string[]
}

/** Knows only what its replies have told it, and checks that they make one story. */
export class AppMaster {
  readonly id: string
  hasEnded = false
  silentUntilMs = 0
  readonly #network: Network
  readonly #machines: Machine[]
  readonly #asks: {
    id: string
    count: number
    granted: number
    most: number
    launches: boolean
  }[] = []
  #held: Held[] = []
  #seq = 0
  #cursor = 0
  #unanswered: AllocateRequest | undefined
  /** Asks that have lost a container to preemption. */
  #preempted: string[] = []

  constructor(id: string, network: Network, machines: Machine[]) {
    this.id = id
    this.#network = network
    this.#machines = machines
  }

  get hasNews(): boolean {
    return (
      this.#unanswered !== undefined ||
      this.#preempted.length > 0 ||
      this.#held.some(({ isLaunched }) => !isLaunched)
    )
  }

  act(random: Random): void {
    if (this.#network.service.nowMs < this.silentUntilMs) return
    if (this.#unanswered === undefined) {
      const changes = { ...this.#upkeep(random), ...this.#wish(random) }
      if (Object.keys(changes).length > 0) this.#unanswered = { seq: ++this.#seq, ...changes }
    }
    this.#call(random)
  }

  /** Launches what it has and replaces what was preempted, so its demand does not change. */
  keepUp(): void {
    const changes = this.#unanswered ? {} : this.#upkeep(undefined)
    if (Object.keys(changes).length > 0) this.#unanswered = { seq: ++this.#seq, ...changes }
    this.#call(undefined)
  }

  #upkeep(random: Random | undefined): AllocateRequest {
    const changes: AllocateRequest = {}
    for (const held of this.#held) {
      if (held.isLaunched || random?.percent(25)) continue
      held.isLaunched = true
      if (random?.percent(10))
        this.#machines.find(({ id }) => id === held.node).start(held.id, held.resources)
      else changes.launch = [...(changes.launch ?? []), { container: held.id, ...LAUNCH }]
    }
    if (random === undefined && this.#preempted.length > 0) {
      for (const id of this.#preempted) this.#setCount(id, this.#askOf(id).count + 1)
      changes.asks = [...new Set(this.#preempted)].map((id) => ({
        id,
        count: this.#askOf(id).count,
      }))
    }
    this.#preempted = []
    return changes
  }

  #askOf(id: string) {
    return this.#asks.find((ask) => ask.id === id)
  }

  #setCount(id: string, count: number): { id: string; count: number } {
    const ask = this.#askOf(id)
    ask.count = count
    ask.most = Math.max(ask.most, count)
    return { id, count }
  }

  #wish(random: Random): AllocateRequest | undefined {
    const roll = this.#asks.length === 0 ? 0 : random.below(100)
    const held = random.pick(this.#held)
    const pending = this.#asks.filter(({ count, granted }) => count > granted)
    const ask = random.pick(pending.length < MOST_PENDING_ASKS ? this.#asks : pending)
    const priority = random.uses('priorities', 50) ? random.below(4) : 0
    if (roll < 16 && pending.length < MOST_PENDING_ASKS) {
      const [id, launches] = [`k${this.#asks.length}`, random.percent(40)]
      const count = random.pick([1, 1, 2, 3, 4, 8])
      this.#asks.push({ id, count, granted: 0, most: count, launches })
      const terms = someTerms(random)
      return {
        asks: [
          {
            id,
            count,
            priority,
            resources: someSize(random),
            ...terms,
            ...(launches && { launch: LAUNCH }),
          },
        ],
      }
    }
    if (roll < 28)
      return {
        asks: [{ ...this.#setCount(ask.id, ask.granted + random.pick([0, 0, 1, 2, 4])), priority }],
      }
    if (roll < 31)
      return random.maybe('avoid', 100, (r) => ({ avoidNodes: r.percent(50) ? [someNode(r)] : [] }))
    if (held === undefined) return undefined
    if (roll < 39) return { release: [held.id] }
    if (roll < 70)
      return random.maybe('resize', 100, (r) =>
        this.#resize(
          r,
          r.percent(50) ? held : (this.#held.find(({ tokens }) => tokens.length > 0) ?? held),
        ),
      )
    return undefined
  }

  #resize(random: Random, { id, version, resources, tokens }: Held): AllocateRequest {
    if (tokens.length > 0 && random.percent(50))
      return { redeem: [random.percent(70) ? tokens.at(-1) : random.pick([...tokens, 'c1.v1'])] }
    const { cpu = 0, memory = 0 } = resources
    const wanted = random.pick<Resources>([
      { cpu: cpu + 1 },
      { cpu: cpu + 2, memory: memory + 1024 },
      { memory: memory + 2048 },
      { cpu: Math.max(0, cpu - 0.5) },
      { cpu: 0.5, memory: 512 },
      { memory: Math.ceil(memory / 2) },
    ])
    return { resize: [{ container: id, version, resources: wanted }] }
  }

  #call(random: Random | undefined): void {
    const ack = random?.uses('smallLimits', 40) ? undefined : this.#cursor
    const reply = this.#network.send(
      { type: 'allocate', app: this.id, request: { ...this.#unanswered, ack } },
      random,
    )
    if (reply === undefined) return
    if (!(reply instanceof Refusal)) this.#hear(reply)
    else if (reply.code === 'appEnded') this.hasEnded = true
    else if (reply.code === 'malformed') this.#forget()
    else fail('a sound call is taken', reply.message)
    this.#unanswered = undefined
  }

  /** A refusal does not use up its `seq`. */
  #forget(): void {
    this.#seq--
    for (const { container } of this.#unanswered.launch ?? []) {
      for (const held of this.#held) if (held.id === container) held.isLaunched = false
    }
    if (this.#unanswered.asks[0].resources) this.#asks.pop()
  }

  #hear(reply: AllocateReply): void {
    if (reply.seq !== this.#seq)
      fail('one story', `${this.id} sent ${this.#seq} and hears ${reply.seq}`)
    for (const event of reply.events) {
      if (event.cursor <= this.#cursor) continue
      if (event.cursor !== ++this.#cursor)
        fail('one story', `${this.id} missed event ${this.#cursor}`)
      this.#take(event)
    }
  }

  #take(event: AppEvent): void {
    if (event.type === 'rejected') {
      if (event.code === 'tooLarge' && event.ask) this.#setCount(event.ask, 0)
      return
    }
    const held = this.#held.find(({ id }) => id === event.container)
    if ((event.type === 'granted') !== (held === undefined))
      fail('refunded once', `${this.id} hears ${JSON.stringify(event)}`)
    if (event.type === 'granted') {
      const ask = this.#askOf(event.ask)
      if (++ask.granted > ask.most) fail('wanted', `${this.id} got too many of ${ask.id}`)
      const { container: id, node, resources } = event
      this.#held.push({
        id,
        ask: ask.id,
        node,
        resources,
        version: 0,
        isLaunched: ask.launches,
        tokens: [],
      })
    } else if (event.type === 'resized' || event.type === 'rolledBack') {
      if (event.version !== ++held.version) fail('one story', `${held.id} skips a version`)
      held.resources = event.resources
      if (event.type === 'resized' && event.token) held.tokens.push(event.token)
    } else if (event.type === 'finished') {
      this.#held = this.#held.filter((other) => other !== held)
      if (event.reason === 'preempted') this.#preempted.push(held.ask)
    }
  }
}
