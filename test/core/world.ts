import { expect } from 'vitest'
import * as core from '../../src/core/index.ts'
import { AllocateRequest, SubmitRequest } from '../../src/protocol/apps.ts'
import { ClusterConfig } from '../../src/protocol/config.ts'
import { toMs } from '../../src/protocol/units.ts'

const FOREVER = { node: '1000d', app: '1000d', launch: '1000d' }
export const ADMIN = { user: 'admin', groups: [], isAdmin: true }

/** A bare number is that many GB of memory, as in YARN's tests. */
export const size = (given) => (typeof given === 'number' ? { memory: given * 1024 } : given)
const stored = (value) => JSON.parse(JSON.stringify(value))
export const gb = (resources) => (resources.memory ?? 0) / 1024

/**
 * A cluster in virtual time, for scenarios. Every command is followed by the invariant check.
 * Nothing times out unless the configuration says so.
 */
export class World {
  cluster = core.createCluster()
  nowMs = Date.UTC(2030, 0, 1)
  log = []
  #nodeAcks = new Map()
  #nodeCount = 0

  constructor(config = {}) {
    this.configure(config)
  }

  run(command) {
    const { reply, facts } = core.handle(this.cluster, command, this.nowMs)
    this.log.push([this.nowMs, facts])
    expect(core.check(this.cluster).violations).toEqual([])
    return reply
  }

  configure(config) {
    const timeouts = { ...FOREVER, ...config.timeouts }
    this.run({ type: 'configure', config: ClusterConfig.parse({ ...config, timeouts }) })
  }

  /** Adds nodes n0, n1 … and returns the world. */
  nodes(count, resources, more = {}) {
    const nodes = Array.from({ length: count }, () => ({
      id: `n${this.#nodeCount++}`,
      resources: size(resources),
      ...more,
    }))
    this.run({ type: 'registerNodes', nodes })
    return this
  }

  app(queue?, { user = 'alice', groups = [], ...more } = {}) {
    const request = SubmitRequest.parse({ name: 'app', queue, ...more })
    const owner = { user, groups, isAdmin: false }
    return new Master(this, this.run({ type: 'submit', request, owner }).id)
  }

  job(job, queue?, more = {}) {
    return this.app(queue, { job: { launch: { command: ['work'] }, ...job }, ...more })
  }

  /** Lets time pass, ringing each deadline at its own time. */
  after(duration) {
    const endMs = this.nowMs + toMs(duration)
    for (let ticks = 0; core.nextDeadlineMs(this.cluster) <= endMs; ticks++) {
      expect(ticks).toBeLessThan(10_000)
      this.nowMs = Math.max(this.nowMs, core.nextDeadlineMs(this.cluster))
      this.run({ type: 'tick' })
    }
    this.nowMs = endMs
    return this
  }

  /** A node's call. Returns the events that it had not heard. */
  sync(node, containers = [], more = {}) {
    const request = { ack: this.#nodeAcks.get(node), containers, ...more }
    const reply = this.run({ type: 'sync', node, request })
    this.#nodeAcks.set(node, reply.cursor)
    return reply.events
  }

  report(id, report) {
    const { node } = core.containerView(this.cluster, id)
    return this.sync(node, [{ id, ...report }])
  }

  running(id, resources?) {
    return this.report(id, { state: 'running', resources: size(resources) })
  }

  exits(id, exitCode = 0) {
    return this.report(id, { state: 'exited', exitCode })
  }

  queue(path, pool?) {
    return core.queueView(this.cluster, path, pool)
  }

  node(id) {
    return core.nodeView(this.cluster, id)
  }

  /** All that a snapshot would store. */
  get state() {
    return stored([...core.snapshot(this.cluster)])
  }

  /** Forgets memory, and recovers from the facts as stored or from a snapshot. */
  restart(from = 'log') {
    const before = this.state
    this.cluster = core.createCluster()
    const commits = from === 'log' ? stored(this.log) : before.map((chunk) => [0, chunk])
    for (const [atMs, facts] of commits) core.replay(this.cluster, facts, atMs)
    core.finishRecovery(this.cluster)
    expect(this.state).toEqual(before)
    return this.after('0s')
  }

  /** The refusal that the action meets, having changed nothing. */
  refusal(action) {
    const before = JSON.stringify(this.state)
    try {
      action()
    } catch (error) {
      expect(JSON.stringify(this.state)).toBe(before)
      return { code: error.code, detail: error.message }
    }
    throw new Error('It was not refused')
  }
}

/** An app master that keeps its sequence numbers and acknowledges what it hears. */
export class Master {
  seq = 0
  ack = 0
  events = []
  headroom = {}
  world
  id
  #askCount = 0

  constructor(world, id) {
    this.world = world
    this.id = id
  }

  /** Returns the events that it had not heard. */
  call(changes?) {
    const request = AllocateRequest.parse({
      ack: this.ack,
      ...(changes && { seq: this.seq + 1, ...changes }),
    })
    const reply = this.world.run({ type: 'allocate', app: this.id, request })
    this.seq = reply.seq
    this.ack = reply.cursor
    this.headroom = reply.headroom
    this.events.push(...reply.events)
    return reply.events
  }

  ask(count, resources, more = {}) {
    this.call({
      asks: [{ id: `k${this.#askCount++}`, count, resources: size(resources), ...more }],
    })
    return this
  }

  /** Puts containers on a chosen node, to set a scene. */
  put(node, count, resources, more = {}) {
    return this.ask(count, resources, { locality: { nodes: [node], required: true }, ...more })
  }

  release(...containers) {
    this.call({ release: containers.flat().map((container) => container.id ?? container) })
    return this
  }

  resize(container, version, resources) {
    return this.call({ resize: [{ container, version, resources: size(resources) }] })
  }

  heard(type) {
    this.call()
    return this.events.filter((event) => event.type === type)
  }

  get containers() {
    return core.listContainers(this.world.cluster, { app: this.id, limit: 100_000 }).items
  }

  get ids() {
    return this.containers.map(({ id }) => id)
  }

  get count() {
    return this.containers.length
  }

  get nodes() {
    return this.containers.map(({ node }) => node)
  }

  on(node) {
    return this.containers.filter((container) => container.node === node)
  }

  get view() {
    return core.appView(this.world.cluster, this.id)
  }

  get explanation() {
    return core.explain(this.world.cluster, this.id, this.world.nowMs).asks
  }

  get blockers() {
    return this.explanation.flatMap(({ blockers }) => blockers.map(({ code }) => code))
  }
}
