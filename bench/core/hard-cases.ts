import * as core from '../../src/core/index.ts'
import type { QueueConfig } from '../../src/protocol/config.ts'
import { containerOf, equalQueues, NODE_CPUS, times } from '../workload.ts'
import { type Master, Rig } from './rig.ts'

/** A cluster that is set up, and one operation on it. */
export interface Scene {
  rig: Rig
  operate(turn: number): void
  turns: number
  /** For an operation that reads the whole cluster: how many things it reads. */
  things?: number
}

/** Scale 10 is the largest size, and scale 1 a tenth of it. */
type Case = (scale: number) => Scene

const TURNS = 15_000
const SMALL = { memory: 1024, cpu: 1 }
const PATIENT = { timeouts: { node: '1d', app: '1d', launch: '1d' } }

function pick<T>(items: T[], turn: number): T {
  return items[(turn * 7919) % items.length] as T
}

/** Each turn releases one container of an app with a backlog, whose room is then granted again. */
function churning(rig: Rig, masters: Master[], turns = TURNS): Scene {
  rig.advance(5000)
  rig.collect(masters)
  const operate = (turn: number): void => {
    const master = pick(masters, turn)
    rig.advance(1)
    if (master.held.length === 0) rig.call(master)
    rig.call(master, { release: master.held.splice(-1) })
  }
  return { rig, operate, turns }
}

/** The largest cluster that is promised: 20 containers for each node, and an app for each. */
function busy(scale: number): { rig: Rig; masters: Master[] } {
  const rig = new Rig({ ...equalQueues(100, { guarantee: '1%' }), timeouts: { app: '1d' } })
  rig.addNodes(1000 * scale)
  const masters = times(1000 * scale, (i) =>
    rig.ask(rig.submit(`q${i % 100}`, `u${i % 500}`), { count: 20, resources: containerOf(i) }),
  )
  rig.collect(masters)
  return { rig, masters }
}

function viewing(view: (rig: Rig, master: Master) => unknown, thingsPerNode = 0): Case {
  return (scale) => {
    const { rig, masters } = busy(scale)
    const waiting = rig.ask(
      masters[0] as Master,
      { count: 1, resources: { memory: '1Ti' } },
      'huge',
    )
    const things = thingsPerNode * rig.cluster.nodes.size
    return { rig, operate: () => view(rig, waiting), turns: things ? 30 : 300, things }
  }
}

function deepQueues(count: number): { config: QueueConfig; leaves: string[] } {
  const leaves: string[] = []
  const grow = (path: string, depth: number, budget: number): QueueConfig => {
    const width = depth === 10 ? 0 : Math.min(3, Math.max(1, Math.floor(budget / (10 - depth))))
    if (width === 0) leaves.push(path)
    const each = (budget - width) / width
    return {
      queues: Object.fromEntries(
        times(width, (i) => [`q${i}`, grow(`${path}.q${i}`, depth + 1, each)]),
      ),
    }
  }
  return { config: grow('root', 0, count), leaves }
}

function preempting(scale: number): Scene {
  const queues = { borrower: {}, owner: { guarantee: '90%' } }
  const rig = new Rig({ ...PATIENT, queues, preemption: { after: '0s', grace: '0s' } })
  rig.addNodes(1000 * scale)
  const size = { memory: 8192, cpu: 2 }
  rig.collect(
    times(10 * scale, () => rig.ask(rig.submit('borrower'), { count: 1700, resources: size })),
  )
  const owner = rig.submit('owner')
  const operate = (turn: number): void => {
    rig.ask(owner, { count: turn + 1, resources: { memory: 32_768, cpu: 8 } })
    rig.advance(100)
    if (rig.call(owner) && owner.held.length !== turn + 1) throw new Error('nothing was preempted')
  }
  return { rig, operate, turns: 400 }
}

export const HARD_CASES: Record<string, Case> = {
  'Churn beside 100,000 asks of 1,000 shapes that fit nowhere': (scale) => {
    const rig = new Rig({ ...PATIENT, ...equalQueues(10) })
    rig.addNodes(100)
    const masters = times(10, (i) => rig.ask(rig.submit(`q${i}`), { count: 1e6, resources: SMALL }))
    for (let app = 0; app < 100 * scale; app++) {
      const asks = times(100, (i) => {
        const shape = (app * 100 + i) % (100 * scale)
        const resources =
          shape % 2 ? { memory: 200_000 + shape, cpu: 1 } : { memory: shape + 1, cpu: 33 }
        return { id: `a${i}`, count: 1, resources }
      })
      rig.call(rig.submit(`q${app % 10}`), { asks })
    }
    return churning(rig, masters)
  },
  'An ask among 10,000 nodes with memory free on some, CPUs on others': (scale) => {
    const rig = new Rig(PATIENT)
    rig.addNodes(1000 * scale)
    const master = rig.submit('default')
    const asks = times(1000 * scale - 1, (i) => ({
      id: `a${i}`,
      resources:
        i % 2 ? { memory: 130_000 + (i % 999), cpu: 1 } : { memory: 1 + (i % 999), cpu: 31.5 },
      locality: { nodes: [`n${i}`], required: true },
    }))
    rig.call(master, { asks })
    rig.collect([master])
    const app = rig.submit('default')
    const operate = (turn: number): void => {
      const ask = {
        id: `k${turn % 50}`,
        count: 1 + Math.floor(turn / 50),
        resources: { memory: 4096 + (turn % 50), cpu: 2 },
      }
      rig.call(app, { release: app.held.splice(0), asks: [ask] })
      if (app.held.length !== 1) throw new Error('the one node with room was not found')
    }
    return { rig, operate, turns: TURNS }
  },
  'Churn in 5,000 queues, ten deep': (scale) => {
    const { config, leaves } = deepQueues(500 * scale)
    const rig = new Rig({ ...PATIENT, queues: config.queues })
    const masters = leaves.map((path) =>
      rig.ask(rig.submit(path), { count: 1e5, resources: SMALL }),
    )
    rig.addNodes(100 * scale)
    return churning(rig, masters)
  },
  'Churn among 5,000 users of one queue, all at their limit': (scale) => {
    const rig = new Rig({ ...PATIENT, ...equalQueues(1, { userLimit: { max: { cpu: 4 } } }) })
    rig.addNodes(100 * scale)
    const masters = times(500 * scale, (i) =>
      rig.ask(rig.submit('q0', `u${i}`), { count: 1e4, resources: SMALL }),
    )
    return churning(rig, masters)
  },
  'Churn among 5,000 apps of one queue at its maximum': (scale) => {
    const rig = new Rig({ ...PATIENT, ...equalQueues(1, { max: '50%' }) })
    const masters = times(500 * scale, (i) =>
      rig.ask(rig.submit('q0'), { count: 1e4, resources: containerOf(i) }),
    )
    rig.addNodes(100 * scale)
    return churning(rig, masters)
  },
  'Churn under one ask with a count of a million': (scale) => {
    const rig = new Rig(PATIENT)
    rig.addNodes(1000)
    return churning(rig, [
      rig.ask(rig.submit('default'), { count: 100_000 * scale, resources: SMALL }),
    ])
  },
  'A preemption on 10,000 full nodes': preempting,
  'Churn with reservations on 10,000 full nodes': (scale) => {
    const rig = new Rig({ ...PATIENT, ...equalQueues(2) })
    rig.addNodes(1000 * scale)
    const size = { memory: 8192, cpu: 2 }
    const masters = times(10 * scale, () =>
      rig.ask(rig.submit('q0'), { count: 1600, resources: size }),
    )
    for (const master of masters) rig.ask(master, { count: 1e5 })
    times(100 * scale, () => rig.ask(rig.submit('q1'), { count: 100, resources: { cpu: 6 } }))
    return churning(rig, masters)
  },
  'A resize on 10,000 full nodes': (scale) => {
    const rig = new Rig(PATIENT)
    rig.addNodes(1000 * scale)
    const masters = times(10 * scale, () =>
      rig.ask(rig.submit('default'), {
        count: 1600,
        resources: { memory: 8192, cpu: NODE_CPUS / 16 },
      }),
    )
    rig.collect(masters)
    const operate = (turn: number): void => {
      const master = pick(masters, turn)
      const container = master.held.pop() as string
      rig.call(master, { resize: [{ container, version: 0, resources: { cpu: 1 } }] })
      const { events } = rig.call(master, {
        resize: [{ container, version: 1, resources: { cpu: 2 } }],
      })
      if (events[0]?.type !== 'resized') throw new Error('the increase was not granted')
    }
    return { rig, operate, turns: TURNS }
  },
  'A thousand of 10,000 nodes lost at once': (scale) => {
    const { rig } = busy(scale)
    const operate = (): void => {
      rig.nowMs += 120_000
      for (let i = 1000; i < 1000 * scale; i++) core.hearFromNode(rig.cluster, `n${i}`, rig.nowMs)
      rig.advance()
    }
    return { rig, operate, turns: 1 }
  },
  'One node of 10,000 registering again and reporting in full': (scale) => {
    const { rig } = busy(scale)
    const operate = (turn: number): void => {
      const id = `n${turn}`
      const { resources } = core.nodeView(rig.cluster, id)
      const containers = core.listContainers(rig.cluster, { node: id }).items
      rig.run({ type: 'disconnectNode', node: id })
      rig.run({ type: 'registerNodes', nodes: [{ id, resources }] })
      const reports = containers.map(({ id }) => ({ id, state: 'running' as const }))
      rig.run({ type: 'sync', node: id, request: { full: true, containers: reports } })
    }
    return { rig, operate, turns: 900 }
  },
  Reconfiguration: viewing((rig) =>
    rig.run({ type: 'configure', config: core.configOf(rig.cluster) }),
  ),
  'The last page of 1,000 nodes': viewing(({ cluster }) =>
    core.listNodes(cluster, { limit: 1000, cursor: `${cluster.nodes.size - 999}` }),
  ),
  'The last page of 1,000 apps': viewing(({ cluster }) =>
    core.listApps(cluster, { limit: 1000, cursor: 'app-1001' }),
  ),
  'The last page of 1,000 containers': viewing(({ cluster }) =>
    core.listContainers(cluster, { limit: 1000, cursor: `c${cluster.containers.size - 1000}` }),
  ),
  'The queues': viewing(({ cluster }) => core.listQueues(cluster, { limit: 1000 })),
  Explain: viewing(({ cluster, nowMs }, { id }) => core.explain(cluster, id, nowMs)),
  'Demand, for each node': viewing(({ cluster, nowMs }) => core.demand(cluster, nowMs), 1),
  'The map of all nodes, for each node': viewing(({ cluster }) => core.nodeMap(cluster), 1),
  'The check, for each container': viewing(({ cluster }) => core.check(cluster), 20),
  'A snapshot, for each container': viewing(({ cluster }) => {
    for (const chunk of core.snapshot(cluster)) JSON.stringify(chunk)
  }, 20),
}
