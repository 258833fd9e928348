import {
  type Command,
  demand,
  dryRun,
  hasAppEvents,
  hasNodeEvents,
  hearFromApp,
  hearFromNode,
} from '../../src/core/index.ts'
import { Refusal } from '../../src/protocol/problems.ts'
import { AppMaster } from './app-master.ts'
import { fail } from './checker/amounts.ts'
import { someConfig, someJob, someQueue, someRegistration, USERS } from './generate.ts'
import { Machine } from './machine.ts'
import { Network } from './network.ts'
import type { Feature, Random } from './random.ts'
import { Service, type Watcher } from './service.ts'

const ADMIN = { user: 'admin', groups: [], isAdmin: true }
/** Longer than any wait, grace and minimum run time that a configuration has, added up. */
const QUIET_MS = 20_000
const MOST_EVICTIONS_TO_REST = 200
const MOST_ROUNDS_TO_EMPTY = 600

/** One cluster, with its machines, app masters and operator. */
export class World {
  readonly service: Service
  readonly #network: Network
  readonly #machines: Machine[] = []
  /** Each slot holds one app at a time; a job has no master here. */
  readonly #apps: ({ id: string; master: AppMaster | undefined } | undefined)[]
  readonly #exitPercent: number

  constructor(watcher: Watcher, random: Random) {
    this.service = new Service(watcher)
    this.#network = new Network(this.service, watcher.note)
    this.#apps = Array(random.between(2, 7)).fill(undefined)
    this.#exitPercent = random.pick([1, 4, 10])
    for (let count = random.pick([1, 2, 3, 3, 4, 5, 8]); count > 0; count--) {
      this.#machines.push(
        new Machine(`n${this.#machines.length}`, someRegistration(random), this.#network),
      )
    }
  }

  open(random: Random): void {
    while (this.service.call({ type: 'configure', config: someConfig(random) }) instanceof Refusal);
    for (const machine of this.#machines) if (random.percent(85)) machine.act()
  }

  turn(random: Random): void {
    const { service } = this
    const roll = random.below(1000)
    if (roll < 380) this.#appTurn(random)
    else if (roll < 720) random.pick(this.#machines).act(random, this.#exitPercent)
    else if (roll < 860) service.wait(random.pick([1, 100, 250, 500, 1000]))
    // An alarm may be late.
    else if (roll < 880) service.nowMs += random.below(1500)
    else if (roll < 910) this.#network.deliverLate(random)
    else if (roll < 935) this.#look(random)
    else if (roll < 945) service.commit()
    else if (roll < 951) random.maybe('restarts', 100, (r) => this.#interrupt(r))
    else this.#disturb(random)
  }

  #isLive(id: string): boolean {
    return this.service.checker.model.apps.some(
      ({ record }) => `app-${record.number}` === id && record.endedAtMs === null,
    )
  }

  #appTurn(random: Random): void {
    const slot = random.below(this.#apps.length)
    const app = this.#apps[slot]
    if (app?.master && !app.master.hasEnded) app.master.act(random)
    else if (app === undefined || !this.#isLive(app.id)) this.#submit(slot, random)
  }

  #submit(slot: number, random: Random): void {
    const job = random.maybe('jobs', 45, (r) => {
      const earlier = r.percent(15) ? r.pick(this.#apps) : undefined
      return { ...someJob(r), ...(earlier && { after: [earlier.id] }) }
    })
    const request = {
      name: random.percent(10) ? 'routed' : 'app',
      queue: someQueue(random),
      priority: random.uses('priorities', 30) ? random.between(-1, 2) : 0,
      askOrder: random.maybe('askOrders', 60, (r) => r.pick(['strict', 'weighted'])),
      job,
    }
    const reply = this.service.call({
      type: 'submit',
      request,
      owner: { user: random.pick(USERS), groups: [], isAdmin: false },
    })
    if (reply instanceof Refusal) return
    this.#apps[slot] = {
      id: reply.id,
      master: job ? undefined : new AppMaster(reply.id, this.#network, this.#machines),
    }
  }

  /** Reads. They must not disturb the core either. */
  #look(random: Random): void {
    const { service } = this
    service.wait(0)
    const app = random.pick(service.checker.model.apps)
    if (app) service.checker.checkExplanation(service.cluster, app)
    if (!random.uses('jobs', 10)) return
    try {
      demand(service.cluster, service.nowMs)
      dryRun(
        service.cluster,
        { name: 'dry', queue: someQueue(random), job: someJob(random) },
        ADMIN,
        service.nowMs,
      )
      this.#network.note('dry run')
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
    }
    service.checker.distrust()
  }

  #interrupt(random: Random): void {
    const { service } = this
    if (random.percent(55)) service.compact(random.percent(15))
    if (random.percent(30)) return
    service.restart()
    if (random.percent(70)) return
    service.nowMs += random.pick([0, 3000, 100_000])
    service.resume()
  }

  #disturb(random: Random): void {
    const { service } = this
    const machine = random.pick(this.#machines)
    const { id: app = 'app-1', master } = random.pick(this.#apps) ?? {}
    const node = machine.id
    const send = (command: Command) => void service.call(command)
    const silence = () => service.nowMs + random.pick([5000, 25_000, 70_000])
    const disturbances: [Feature | undefined, string, () => void][] = [
      [
        undefined,
        'app finishes',
        () => send({ type: 'finishApp', app, status: random.pick(['succeeded', 'failed']) }),
      ],
      [undefined, 'app killed', () => send({ type: 'killApp', app, by: ADMIN })],
      [undefined, 'bad call', () => this.#sendBadCall(random, app, node)],
      ['reconfiguration', 'reconfiguration', () => this.#reconfigure(random)],
      [
        'moves',
        'app moved',
        () => send({ type: 'changeApp', app, change: { queue: someQueue(random) }, by: ADMIN }),
      ],
      [
        'priorities',
        'app reprioritised',
        () => send({ type: 'changeApp', app, change: { priority: random.below(3) }, by: ADMIN }),
      ],
      [
        'drains',
        'node drained',
        () =>
          random.percent(40) &&
          send({ type: 'drainNode', node, timeout: random.pick([undefined, '0s', '8s']) }),
      ],
      ['drains', 'node restored', () => send({ type: 'restoreNode', node })],
      ['nodeChanges', 'node changed', () => this.#changeMachine(random, machine)],
      ['deaths', 'agent restarted', () => machine.restart(random.percent(30))],
      ['deaths', 'socket closed', () => send({ type: 'disconnectNode', node })],
      [
        'deaths',
        'silence',
        () => {
          if (random.percent(40))
            Object.assign(random.pick([machine, master ?? machine]), { silentUntilMs: silence() })
        },
      ],
    ]
    const [feature, name, act] = random.pick(disturbances)
    if (feature !== undefined && !random.uses(feature)) return
    this.#network.note(name)
    act()
  }

  #reconfigure(random: Random): void {
    const { model } = this.service.checker
    if (model.containers.some(({ warning }) => warning?.cause === 'preemption'))
      this.#network.note('reconfiguration in mid-preemption')
    const config = someConfig(random)
    const { a } = config.queues
    this.service.call({
      type: 'configure',
      config: random.percent(50)
        ? config
        : { ...model.config, queues: { ...model.config.queues, a } },
    })
  }

  #changeMachine(random: Random, machine: Machine): void {
    const node = machine.id
    const roll = random.below(10)
    const registration = someRegistration(random)
    if (roll < 2)
      this.service.call({ type: 'changeNode', node, change: { resources: registration.resources } })
    else if (roll < 4)
      this.service.call({ type: 'changeNode', node, change: { labels: registration.labels } })
    else if (roll < 5) {
      machine.registration = registration
      machine.restart(false)
    } else if (roll < 6) {
      this.service.call({ type: 'removeNode', node })
      this.#network.dropCallsOf(node)
      machine.forget()
    } else
      machine.faults = random.pick([
        {},
        {},
        { node: 'disk full' },
        { devices: [{ id: '0', reason: 'too hot' }] },
      ])
  }

  #sendBadCall(random: Random, app: string, node: string): void {
    if (!random.percent(25)) return
    const seq = (this.service.cluster.apps.get(Number(app.slice(4)))?.seq ?? 0) + 1
    const asks = [
      { id: 'sound', resources: { cpu: 1 } },
      { id: 'empty', resources: { cpu: 0 } },
    ]
    const nodes = [
      { id: 'new', resources: { cpu: 1 } },
      { id: node, resources: { gpu: 0.5 } },
    ]
    this.service.callInVain(
      random.pick<Command>([
        { type: 'allocate', app, request: { seq, asks, release: ['c1'] } },
        { type: 'allocate', app, request: { seq: seq + 1, asks: asks.slice(0, 1) } },
        { type: 'sync', node, request: { ack: 1e9, full: true } },
        { type: 'registerNodes', nodes },
        {
          type: 'configure',
          config: { queues: { a: { guarantee: '70%' }, b: { guarantee: '70%' } } },
        },
        {
          type: 'submit',
          request: {
            name: 'late',
            queue: 'home.dee',
            job: { ...someJob(random), after: ['app-9999'] },
          },
          owner: ADMIN,
        },
        { type: 'changeApp', app, change: { priority: 9, queue: 'c' }, by: ADMIN },
      ]),
    )
  }

  /** The faults stop. With demand unchanged, preemption must end; as work ends, all must be served. */
  settle(): void {
    const { service } = this
    const { checker } = service
    for (const machine of this.#machines) {
      Object.assign(machine, { silentUntilMs: 0, faults: {} })
      machine.restart(false)
      service.call({ type: 'restoreNode', node: machine.id })
    }
    const evictions = () => service.cluster.counters.totals.preemptions
    const before = evictions()
    const startMs = service.nowMs
    for (let quietSinceMs = startMs; service.nowMs < quietSinceMs + QUIET_MS; ) {
      const { version } = checker.model
      this.#round(2500)
      if (checker.model.version !== version) quietSinceMs = service.nowMs
      if (evictions() - before > MOST_EVICTIONS_TO_REST)
        fail('preemption rests', 'it goes on with demand unchanged')
      if (service.nowMs > startMs + 3_600_000)
        fail('preemption rests', 'the cluster never goes quiet')
    }
    const idle = checker.model.nodes.find(({ takesWork }) => !takesWork)
    if (idle) fail('every feasible ask served', `${idle.record.id} is sound but gets no work`)
    checker.checkNothingOwed()
    for (let [round, quiet] = [0, 0]; quiet < 4; round++) {
      if (round > MOST_ROUNDS_TO_EMPTY)
        fail('every feasible ask served', 'the cluster never empties')
      for (const machine of this.#machines)
        for (const id of machine.running.keys()) machine.exit(id, 0)
      const { version } = checker.model
      this.#round(2500)
      quiet =
        checker.model.containers.length === 0 && checker.model.version === version ? quiet + 1 : 0
    }
    checker.checkAllServed(service.cluster)
    this.#network.note('run settled')
  }

  /** Everyone does as asked, and those with nothing to say are heard by their sockets' pings. */
  #round(spanMs: number): void {
    const { service } = this
    for (const { master } of this.#apps.filter(Boolean)) {
      if (master === undefined || master.hasEnded) continue
      if (master.hasNews || hasAppEvents(service.cluster, master.id)) master.keepUp()
      else hearFromApp(service.cluster, master.id, service.nowMs)
    }
    for (const machine of this.#machines) {
      if (machine.hasNews || hasNodeEvents(service.cluster, machine.id)) machine.act()
      else hearFromNode(service.cluster, machine.id, service.nowMs)
    }
    service.wait(spanMs)
  }
}
