import type { QueueConfig } from '../../../src/protocol/config.ts'
import {
  type Amounts,
  add,
  amountOf,
  build,
  clear,
  GPU,
  isNothing,
  NAMES,
  none,
  sum,
  whole,
} from './amounts.ts'
import { type App, type Ask, isLeaving, type Model, pendingOf } from './model.ts'

/** A queue, a user of a leaf, or an app, in one pool. */
export class Scope {
  readonly kind: 'queue' | 'user' | 'app'
  readonly name: string
  readonly pool: string
  readonly parent: Scope | undefined
  readonly children: Scope[] = []
  /** Itself and all above it. */
  readonly path: Scope[]
  /** Its queue's own configuration, and that with what it inherits. */
  readonly config: QueueConfig
  readonly rules: QueueConfig
  app: App | undefined = undefined
  readonly used = none()
  readonly reserved = none()
  readonly claimed = none()
  readonly leaving = none()
  readonly pending = none()
  readonly masters = none()
  /** The pool's capacity, shared by all its scopes. */
  readonly capacity: Amounts
  guarantee = none()
  max = build(() => Infinity)
  /** Its own maximum where that is enforced. */
  limit: Amounts | undefined = undefined
  /** Undefined until asked for. */
  share: Amounts | undefined = undefined

  constructor(
    kind: Scope['kind'],
    name: string,
    parent: Scope | undefined,
    config: QueueConfig,
    pool = parent.pool,
  ) {
    this.kind = kind
    this.name = name
    this.pool = pool
    this.parent = parent
    this.path = [this, ...(parent?.path ?? [])]
    this.config = config
    this.rules = kind === 'queue' ? inherit(config, parent?.rules ?? {}) : parent.rules
    this.capacity = parent?.capacity ?? none()
    parent?.children.push(this)
    for (const [child, childConfig] of Object.entries(
      kind === 'queue' ? (config.queues ?? {}) : {},
    )) {
      new Scope('queue', child, this, childConfig)
    }
  }

  child(kind: Scope['kind'], name: string): Scope {
    const config = kind === 'queue' ? this.config.template : this.config
    return this.children.find((child) => child.name === name) ?? new Scope(kind, name, this, config)
  }

  toString(): string {
    return `${this.path
      .map(({ name }) => name)
      .reverse()
      .join('/')} in pool "${this.pool}"`
  }
}

function inherit(own: QueueConfig, above: QueueConfig): QueueConfig {
  const preemptible =
    own.preemption?.preemptible !== false && above.preemption?.preemptible !== false
  return {
    order: own.order ?? above.order,
    pool: own.pool ?? above.pool,
    userLimit: own.userLimit ?? above.userLimit,
    maxMasterPercent: own.maxMasterPercent ?? above.maxMasterPercent,
    preemption: { ...above.preemption, ...own.preemption, preemptible },
  }
}

function partOf(scope: Scope, bound: 'guarantee' | 'max', index: number): unknown {
  const portion = (scope.pool === '' ? scope.config : scope.config.pools?.[scope.pool])?.[bound]
  return typeof portion === 'object' ? portion[NAMES[index]] : portion
}

function queuesUnder(scope: Scope): Scope[] {
  return scope.children[0]?.kind === 'queue' ? scope.children : []
}

/** Guarantees as written. `plain` is the base of one percentage, and `named` of one by resource. */
function declare(scope: Scope, plain: Amounts, named: Amounts): void {
  const portion = (scope.pool === '' ? scope.config : scope.config.pools?.[scope.pool])?.guarantee
  const base = typeof portion === 'string' ? plain : named
  const written = build((i) => {
    const part = partOf(scope, 'guarantee', i) ?? 0
    return typeof part === 'string' ? (Number.parseFloat(part) / 100) * base[i] : amountOf(i, part)
  })
  const limit = build(() => Infinity)
  scope.max = build((i) => {
    const part = partOf(scope, 'max', i) ?? Infinity
    const above = scope.parent?.max[i] ?? Infinity
    const all = above === Infinity ? scope.capacity[i] : above
    const own =
      typeof part === 'string' ? whole((Number.parseFloat(part) / 100) * all) : amountOf(i, part)
    if (typeof part !== 'string' || own < all) limit[i] = own
    return Math.min(above, typeof part === 'string' && all === 0 ? Infinity : own)
  })
  scope.limit = limit.some(Number.isFinite) ? limit : undefined
  const namedBelow = build((i) =>
    partOf(scope, 'guarantee', i) === undefined ? named[i] : written[i],
  )
  const below = none()
  for (const child of queuesUnder(scope)) {
    declare(child, portion ? written : plain, namedBelow)
    add(below, child.guarantee)
  }
  scope.guarantee = isNothing(written) ? below : written
}

/** Guarantees that exceed what is there shrink in proportion. */
function shrink(scope: Scope, room: Amounts): void {
  const promised = queuesUnder(scope).reduce((all, child) => add(all, child.guarantee), none())
  for (const child of queuesUnder(scope)) {
    const scaled = build((i) => child.guarantee[i] * Math.min(1, room[i] / promised[i] || 0))
    const exact = build((i) => Math.min(scaled[i], child.max[i]))
    child.guarantee = build((i) => (exact[i] > 0 ? Math.max(1, whole(exact[i])) : 0))
    shrink(
      child,
      build((i) => exact[i] || Math.min(room[i], child.max[i])),
    )
  }
}

/** Every total, added up afresh from the model's containers, asks and holds. */
export class Books {
  readonly model: Model
  roots: Scope[] = []
  /** Children come after their parents. */
  scopes: Scope[] = []
  #version = -1
  #treeVersion = -1

  constructor(model: Model) {
    this.model = model
  }

  /** The ask's place in its own pool. */
  homeOf({ app, grows, terms }: Ask): Scope {
    const named = grows?.node.pool ?? (terms.labels?.pool as string | undefined)
    return app.scopes.get(named) ?? app.scopes.get(app.scopes.get('').rules.pool ?? '')
  }

  /** Its own pool, then those that lend to it. */
  placesOf(ask: Ask): Scope[] {
    const home = this.homeOf(ask)
    if (home.pool !== '' || ask.grows || ask.terms.master || this.roots.length === 1) return [home]
    const lent = this.roots.filter(({ pool }) => this.model.config.pools[pool]?.shared)
    return [home, ...lent.map(({ pool }) => ask.app.scopes.get(pool))]
  }

  refresh(): this {
    const { model } = this
    if (this.#version === model.version) return this
    this.#version = model.version
    const isNewTree = this.#treeVersion !== model.treeVersion
    if (isNewTree) this.#plant()
    for (const root of this.roots) this.#measure(root, isNewTree)
    for (const scope of this.scopes) {
      for (const column of [
        scope.used,
        scope.reserved,
        scope.claimed,
        scope.leaving,
        scope.pending,
        scope.masters,
      ])
        clear(column)
      scope.share = undefined
    }
    this.#addNodes()
    for (const app of model.apps) {
      for (const ask of app.asks) {
        const pending = pendingOf(ask)
        if (pending > 0)
          for (const scope of this.homeOf(ask).path) add(scope.pending, ask.size, pending)
      }
    }
    return this
  }

  #plant(): void {
    const { config, apps, treeVersion } = this.model
    this.#treeVersion = treeVersion
    const { pools = {}, ...root } = config
    const top = root.queues ? root : { queues: { default: {} } }
    this.roots = ['', ...Object.keys(pools)].map(
      (pool) => new Scope('queue', 'root', undefined, top, pool),
    )
    for (const app of apps) {
      const { queuePath, user, number } = app.record
      const names = queuePath.split('.').slice(1)
      app.scopes.clear()
      for (const root of this.roots) {
        const leaf = names.reduce((parent, name) => parent.child('queue', name), root)
        const scope = leaf.child('user', user).child('app', `app-${number}`)
        scope.app = app
        app.scopes.set(root.pool, scope)
      }
    }
    this.scopes = [...this.roots]
    for (const scope of this.scopes) this.scopes.push(...scope.children)
  }

  #measure(root: Scope, isNewTree: boolean): void {
    const capacity = none()
    for (const { record, pool, containers, capacity: size } of this.model.nodes) {
      const isDrained = record.drain !== null && containers.length === 0
      if (pool === root.pool && record.lostAtMs === null && !isDrained) add(capacity, size)
    }
    if (!isNewTree && isNothing(sum(capacity, root.capacity, -1))) return
    add(clear(root.capacity), capacity)
    declare(root, capacity, capacity)
    shrink(root, capacity)
  }

  #addNodes(): void {
    for (const node of this.model.nodes) {
      add(clear(node.free), node.capacity)
      node.gpus = node.emptyGpus.slice()
      for (const container of node.containers) {
        const { size, ask, devices } = container
        const { path } = ask.app.scopes.get(node.pool)
        add(node.free, size, -1)
        for (const device of devices)
          if (device < node.gpus.length) node.gpus[device] -= Math.min(size[GPU], 1000)
        for (const scope of path) add(scope.used, size)
        if (isLeaving(container)) for (const scope of path) add(scope.leaving, size)
        if (ask.terms.master) add(path[2].masters, size)
      }
      for (const { ask, kind, count } of node.holds) {
        const { path } = ask.app.scopes.get(node.pool)
        for (const scope of path)
          add(kind === 'claim' ? scope.claimed : scope.reserved, ask.size, count)
        if (ask.terms.master) add(path[2].masters, ask.size, count)
      }
    }
  }
}
