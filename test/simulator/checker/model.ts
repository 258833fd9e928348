import type { AppRecord, Fact, HoldKind, NodeRecord } from '../../../src/core/state/facts.ts'
import type { AskTerms } from '../../../src/protocol/asks.ts'
import type { ClusterConfig } from '../../../src/protocol/config.ts'
import { type Amounts, fail, GPU, ms, none, read } from './amounts.ts'
import type { Scope } from './books.ts'

/** A node's free amounts, and the free thousandths of each of its GPUs. */
export interface Room {
  free: Amounts
  gpus: number[]
}

export interface Node extends Room {
  record: NodeRecord
  capacity: Amounts
  /** Each GPU when nothing is on it: 0 for a faulty one. */
  emptyGpus: number[]
  pool: string
  takesWork: boolean
  containers: Container[]
  holds: Hold[]
}

export interface App {
  record: AppRecord
  asks: Ask[]
  /** By pool; the books fill it in. */
  scopes: Map<string, Scope>
}

export interface Ask {
  number: number
  id: string
  app: App
  size: Amounts
  terms: AskTerms
  runtimeMs: number
  count: number
  granted: number
  priority: number
  grows: Container | undefined
  sinceMs: number
  passed: { depth: number; atMs: number } | undefined
  holds: Hold[]
}

export interface Container {
  id: number
  ask: Ask
  node: Node
  size: Amounts
  devices: number[]
  grantedAtMs: number
  state: 'granted' | 'launched' | 'stopping'
  isStuck: boolean
  warning: { cause: string; deadlineMs: number; isSignalled: boolean } | undefined
  gang: number | undefined
  confirmed: Amounts
  rollbackAtMs: number
}

export interface Hold {
  ask: Ask
  node: Node
  kind: HoldKind
  count: number
}

export function pendingOf(ask: Ask): number {
  return ask.app.record.state === 'running' ? Math.max(0, ask.count - ask.granted) : 0
}

export function membersOf(ask: Ask): number {
  return ask.terms.gang ? pendingOf(ask) : 1
}

export function heldBy(ask: Ask, kind: HoldKind): number {
  return ask.holds.reduce((count, hold) => count + (hold.kind === kind ? hold.count : 0), 0)
}

export function isLeaving({ state, isStuck, warning }: Container): boolean {
  return state === 'stopping' ? !isStuck : warning?.cause === 'preemption'
}

export function nameOf(ask: Ask): string {
  return `ask ${ask.number} (${ask.id} of app-${ask.app.record.number})`
}

function remove<T>(items: T[], item: T): void {
  items.splice(items.indexOf(item), 1)
}

/** What exists, as told by the stored facts alone. It keeps no totals. */
export class Model {
  config: ClusterConfig = {}
  nowMs = 0
  resumedAtMs = 0
  readonly nodes: Node[] = []
  readonly apps: App[] = []
  readonly containers: Container[] = []
  readonly #asks = new Map<number, Ask>()
  /** Rises with every change, and `treeVersion` with those to queues or to the apps in them. */
  version = 0
  treeVersion = 0

  node(number: number): Node {
    return (
      this.nodes.find(({ record }) => record.number === number) ?? fail('unknown node', `${number}`)
    )
  }

  app(number: number): App {
    return (
      this.apps.find(({ record }) => record.number === number) ?? fail('unknown app', `${number}`)
    )
  }

  ask(number: number): Ask {
    return this.#asks.get(number) ?? fail('unknown ask', `${number}`)
  }

  container(id: number): Container {
    return (
      this.containers.find((each) => each.id === id) ?? fail('refunded once', `c${id} is not live`)
    )
  }

  gangOf(member: Container): Container[] {
    return member.gang ? this.containers.filter(({ gang }) => gang === member.gang) : [member]
  }

  apply(fact: Fact): void {
    if (this.#applyToCluster(fact) || this.#applyToAsk(fact) || this.#applyToContainer(fact))
      this.version++
  }

  #describe(node: Node): void {
    const { registration, faults, lostAtMs, drain, isConnected, owesFullReport, strays } =
      node.record
    const pool = registration.labels?.pool ?? ''
    node.pool = this.config.pools?.[pool] ? pool : ''
    node.capacity = read(registration.resources)
    node.emptyGpus = Array.from({ length: node.capacity[GPU] / 1000 }, (_, i) =>
      faults?.devices?.some(({ id }) => id === `${i}`) ? 0 : 1000,
    )
    const isHealthy = faults?.node === undefined && isConnected && !owesFullReport && !strays.length
    node.takesWork = lostAtMs === null && drain === null && isHealthy
  }

  #applyToCluster(fact: Fact): boolean {
    switch (fact[0]) {
      case 'configured':
        this.config = fact[1]
        for (const node of this.nodes) this.#describe(node)
        for (const ask of this.#asks.values()) ask.passed = undefined
        break
      case 'resumed':
        this.resumedAtMs = this.nowMs
        return true
      case 'nodeJoined': {
        const room = { free: none(), gpus: [], capacity: none(), emptyGpus: [] }
        this.nodes.push({
          record: { ...fact[1] },
          ...room,
          pool: '',
          takesWork: false,
          containers: [],
          holds: [],
        })
        this.#describe(this.nodes.at(-1))
        return true
      }
      case 'nodeChanged':
        Object.assign(this.node(fact[1]).record, fact[2])
        this.#describe(this.node(fact[1]))
        return true
      case 'nodeRemoved':
        remove(this.nodes, this.node(fact[1]))
        return true
      case 'submitted':
        this.apps.push({ record: { ...fact[1] }, asks: [], scopes: new Map() })
        break
      case 'appChanged': {
        const app = this.app(fact[1])
        Object.assign(app.record, fact[2])
        if (fact[2].queuePath === undefined) return true
        for (const ask of app.asks) ask.passed = undefined
        break
      }
      case 'jobChanged': {
        const { record } = this.app(fact[1])
        record.job = { ...record.job, ...fact[2] }
        return true
      }
      case 'appRemoved':
        for (const ask of this.app(fact[1]).asks) this.#asks.delete(ask.number)
        remove(this.apps, this.app(fact[1]))
        break
      default:
        return false
    }
    this.treeVersion++
    return true
  }

  #applyToAsk(fact: Fact): boolean {
    switch (fact[0]) {
      case 'asked': {
        const { number, id, terms, count, granted, priority, grows, resources } = fact[1]
        const ask: Ask = {
          number,
          id,
          terms,
          count,
          granted,
          priority,
          app: this.app(fact[1].app),
          size: read(resources),
          runtimeMs: ms(terms.maxRuntime, Infinity),
          grows: grows === null ? undefined : this.container(grows),
          sinceMs: this.nowMs,
          passed: undefined,
          holds: [],
        }
        this.#asks.set(number, ask)
        ask.app.asks.push(ask)
        break
      }
      case 'askChanged': {
        const ask = this.ask(fact[1])
        if (ask.count <= ask.granted) ask.sinceMs = this.nowMs
        ask.count = fact[2]
        if (ask.count <= ask.granted) ask.passed = undefined
        for (const each of ask.app.asks)
          if (each === ask || each.grows?.ask === ask) each.priority = fact[3]
        break
      }
      case 'askShelved':
      case 'increaseEnded':
        remove(this.ask(fact[1]).app.asks, this.ask(fact[1]))
        this.#asks.delete(fact[1])
        break
      case 'passed':
        this.ask(fact[1]).passed = { depth: fact[2], atMs: fact[3] }
        break
      case 'held':
        this.ask(fact[1]).passed = undefined
        this.#changeHold(this.ask(fact[1]), this.node(fact[2]), fact[3], fact[4])
        break
      case 'holdDropped':
        this.#changeHold(this.ask(fact[1]), this.node(fact[2]), fact[3], -fact[4])
        break
      default:
        return false
    }
    return true
  }

  #changeHold(ask: Ask, node: Node, kind: HoldKind, count: number): void {
    let hold = ask.holds.find((each) => each.node === node && each.kind === kind)
    if (hold === undefined) {
      hold = { ask, node, kind, count: 0 }
      ask.holds.push(hold)
      node.holds.push(hold)
    }
    hold.count += count
    if (hold.count < 0) fail('dropped once', `${nameOf(ask)} on ${node.record.id}`)
    if (hold.count > 0) return
    remove(ask.holds, hold)
    remove(node.holds, hold)
  }

  #grant(ask: Ask, node: Node, id: number, devices: string[] = []): void {
    const container: Container = {
      id,
      ask,
      node,
      size: ask.size,
      devices: devices.map(Number),
      grantedAtMs: this.nowMs,
      state: 'granted',
      isStuck: false,
      warning: undefined,
      gang: undefined,
      confirmed: ask.size,
      rollbackAtMs: Infinity,
    }
    this.containers.push(container)
    node.containers.push(container)
    ask.granted++
    ask.passed = undefined
  }

  #applyToContainer(fact: Fact): boolean {
    switch (fact[0]) {
      case 'granted':
        for (let i = 0; i < fact[4]; i++)
          this.#grant(this.ask(fact[1]), this.node(fact[2]), fact[3] + i, fact[5])
        break
      case 'ganged':
        for (const rank of fact[2].keys()) this.container(fact[1] + rank).gang = fact[1]
        break
      case 'finished':
        for (const id of fact[1]) {
          const container = this.container(id)
          remove(this.containers, container)
          remove(container.node.containers, container)
        }
        break
      case 'launched':
      case 'started':
        this.container(fact[1]).state = 'launched'
        return false
      case 'stopped':
        this.container(fact[1]).state = 'stopping'
        break
      case 'stuck':
        this.container(fact[1]).isStuck = true
        break
      case 'warned': {
        const container = this.container(fact[1])
        const isSignalled =
          container.warning?.isSignalled ||
          (container.state !== 'granted' && !!container.ask.terms.signal)
        container.warning = { cause: fact[2], deadlineMs: fact[3], isSignalled }
        break
      }
      case 'spared':
        this.container(fact[1]).warning = undefined
        break
      case 'increased':
      case 'decreased':
      case 'rolledBack':
      case 'confirmed': {
        const container = this.container(fact[1])
        if (fact[0] === 'confirmed') container.confirmed = read(fact[2])
        else container.size = read(fact[2])
        if (fact[0] === 'increased') container.rollbackAtMs = fact[3]
        container.confirmed = container.confirmed.map((amount, i) =>
          Math.min(amount, container.size[i]),
        )
        if (`${container.confirmed}` === `${container.size}`) container.rollbackAtMs = Infinity
        break
      }
      default:
        return false
    }
    return true
  }
}
